"""The fields of the lines or dicts that `parse` is given, matched to a schema."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import polars as pl

from colds.errors import DataError, show
from colds.files.natural import in_natural_order
from colds.schema.schema import Schema
from colds.table.csv import header_key, read_lines
from colds.table.formats.base import Block, Wanted
from colds.table.match import Match, expected_of, match

Cells = dict[str, list[Any]]
# The keys of dicts, or the number of fields in a line.
Form = tuple[str, ...] | int


@dataclass(frozen=True)
class Fields:
    """A reader with a header and no rows."""

    fields: Mapping[str, pl.DataType]
    text: bool
    location: None = None

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        return iter(())


def cells_of(items: Sequence[Any], schema: Schema) -> tuple[Form, Cells, int]:
    """The form of the rows, their cells by field, and their number."""
    if all(isinstance(item, Mapping) for item in items):
        keys = tuple(dict.fromkeys(key for item in items for key in item))
        return keys, {key: [item.get(key) for item in items] for key in keys}, len(items)
    records = read_lines([_text(item, row, schema) for row, item in enumerate(items)], schema.csv)
    names, widths = _line_forms(schema)
    header = None
    if len(records) > 1 and 2 * len(names.intersection(map(header_key, records[0]))) > len(names):
        header = tuple(cell.strip() for cell in records.pop(0))
        widths = (len(header),)
    elif len(records[0]) in widths:
        if len(records[0]) < widths[0] and _padding_would_shift(schema):
            raise DataError(
                f"{show(items[0])} may lack the target or, under short_rows='pad', its last "
                "fields. For lines without the target, pass schema.drop(schema.targets); "
                "otherwise end the line with its empty fields.",
                row=0,
            )
        widths = (len(records[0]),)
    if header is None:
        schema.require_positions()
    for row, record in enumerate(records):
        if schema.csv.short_rows == "pad":
            record += [""] * (widths[0] - len(record))
        if len(record) == widths[0] + 1 and not record[-1].strip():
            record.pop()
        if len(record) != widths[0]:
            raise DataError(
                f"{show(items[row + bool(header)])} has {len(record)} fields, but there must be "
                f"{', or without the target '.join(map(str, widths))}.",
                row=row,
            )
    fields = header or _positions(widths[0])
    cells = dict(zip(fields, map(list, zip(*records, strict=True)), strict=True))
    return header or widths[0], cells, len(records)


def _text(line: Any, row: int, schema: Schema) -> str:
    if isinstance(line, str):
        return line
    if not isinstance(line, bytes):
        raise DataError(f"rows are all lines or all dicts; this is {show(line)}.", row=row)
    try:
        return line.decode(schema.csv.encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise DataError(f"{error}. Set the CSV option encoding.", row=row) from None


@lru_cache(maxsize=64)
def _positions(width: int) -> tuple[str, ...]:
    return tuple(f"column_{index}" for index in range(width))


@lru_cache(maxsize=64)
def _line_forms(schema: Schema) -> tuple[frozenset[str], tuple[int, ...]]:
    """The names that a header would have, and a line's widths with the target and without."""
    schema = schema.replace(header=False)
    forms = [expected_of(each) for each in (schema, _without_target(schema))]
    widths = dict.fromkeys(form.width or 0 for form in forms)
    return frozenset(map(header_key, forms[0].names)), tuple(widths)


@lru_cache(maxsize=64)
def _padding_would_shift(schema: Schema) -> bool:
    """Whether a line without its target is also a short row that means other values."""
    whole, rest = (
        [name for name in each if each[name].computed() is None]
        for each in (schema, _without_target(schema))
    )
    return schema.csv.short_rows == "pad" and whole[: len(rest)] != rest


def _with_inputs(schema: Schema, names: Sequence[str]) -> set[str]:
    found = list(names)
    for name in found:
        if name in schema and (expr := schema[name].computed()) is not None:
            found += [other for other in expr.meta.root_names() if other not in found]
    return set(found)


def _without_target(schema: Schema) -> Schema:
    """Also without what only the target is computed from."""
    needed = _with_inputs(schema, [name for name in schema.batched if name not in schema.targets])
    return schema.drop((_with_inputs(schema, schema.targets) - needed) & set(schema))


def matched(schema: Schema, form: Form) -> tuple[Schema, Fields, Match]:
    """The schema, without its target if the rows have none, and where each column comes from."""
    if isinstance(form, int):
        whole = form == _line_forms(schema)[1][0]
        schema = (schema if whole else _without_target(schema)).replace(header=False)
        reader = Fields(dict.fromkeys(_positions(form), pl.String()), text=True)
        return schema, reader, match(schema, reader)
    found = match(schema, _keyed(schema, form))
    _refuse_scrambled(schema, found)
    unread = [name for name in schema.targets if name not in found.fields]
    if found.absent.keys() & _with_inputs(schema, unread):
        schema = _without_target(schema)
    # An absent key is an empty cell, which may have a default. A misspelt one must not get it.
    absent = [name for name in found.absent if name in schema]
    for key in found.undeclared:
        for name in difflib.get_close_matches(key, absent, n=1, cutoff=0.75):
            raise DataError(f"it is absent, but there is a key {key!r}. Is that it?", column=name)
    reader = _keyed(schema, (*form, *absent))
    return schema, reader, match(schema, reader)


def _refuse_scrambled(schema: Schema, found: Match) -> None:
    """A client may sort its keys as text, which puts `pixel10` before `pixel2`."""
    for name in found.spread:
        keys = list(found.fields[name])
        counted = isinstance(schema[name].stored.fields, int)
        stems = {re.sub(r"\d+", "", key) for key in keys}
        if counted and len(stems) == 1 and in_natural_order(keys) not in (keys, keys[::-1]):
            raise DataError(
                f"its values are taken in the order of their keys, {show(keys)}, which is not that "
                "of their numbers. Order the keys, or name them in the Array's columns=.",
                column=name,
            )


def _keyed(schema: Schema, keys: Sequence[str]) -> Fields:
    """An Array under its own name is given whole."""
    spread = {name for name in schema if schema[name].stored.fields != 1}
    return Fields({key: pl.List(pl.Null) if key in spread else pl.String() for key in keys}, False)
