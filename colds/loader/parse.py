"""`parse`: a few rows to one batch, by the code that the Loader uses."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np
import polars as pl

from colds import files
from colds.errors import DataError, SchemaError, show
from colds.forks import refuse_forked
from colds.loader.layout import Arrays, Layout
from colds.loader.media import MediaColumns
from colds.loader.request import Cells, Form, cells_of, matched
from colds.schema.kinds.base import Kind, Origin
from colds.schema.kinds.media import Media
from colds.schema.schema import Location, Schema
from colds.table.convert import Converter
from colds.table.encode import Columns, Encoder
from colds.table.formats.base import Block
from colds.table.io_source import frame_of
from colds.table.sources import Part, Table
from colds.table.stream import errors_by_row

Rows = str | bytes | Mapping[str, Any] | Sequence[str | bytes] | Sequence[Mapping[str, Any]]


def parse(rows: Rows, schema: Schema, *, root: Location | None = None) -> Any:
    """One batch from CSV lines or dicts, equal to the Loader's. Safe to call from many threads.

    Lines hold the schema's columns in its order, unless the first is a header. The target may be
    left out. In a dict, media may be paths, bytes or arrays.
    """
    refuse_forked()
    if not isinstance(schema, Schema):
        raise SchemaError(f"schema must be a Schema, not {type(schema).__name__}; see Schema.load.")
    if hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "columns"):
        rows = pl.DataFrame(rows).to_dicts()
    if not isinstance(rows, Iterable):
        raise SchemaError(f"rows are lines, dicts or a table in memory, not {type(rows).__name__}.")
    items: list[Any] = [rows] if isinstance(rows, str | bytes | Mapping) else list(rows)
    if not items:
        raise DataError("there are no rows to parse.")
    form, cells, height = cells_of(items, schema)
    return _plan(schema, form, files.absolute(root or ".")).run(cells, height)


@dataclass(frozen=True)
class _Plan:
    """All that can be prepared for one schema and one set of fields."""

    converter: Converter
    encoder: Encoder
    layout: Layout
    media: MediaColumns | None

    def run(self, cells: Cells, height: int) -> Any:
        given = self._take_contents(cells)
        series = [
            self._series(name, cells.get(name, [None] * height)) for name in self.converter.wanted
        ]
        block = Block(frame_of(series, height), lambda row: {"row": row}, trimmed=True)
        encoded, problems = self.encoder.encode(self.converter, block)
        if problems:
            raise next(errors_by_row(block, problems))[0]
        arrays = self.layout.tabular(encoded.columns)
        arrays = {
            key: array if array.flags.writeable else array.copy() for key, array in arrays.items()
        }
        if self.media is not None:
            decoded = self._decode(self.media, encoded.columns, given, height)
            arrays = self.layout.with_media(arrays, decoded)
        return self.layout.split_target(arrays)

    def _take_contents(self, cells: Cells) -> dict[str, dict[int, Any]]:
        """Files given as bytes or arrays bypass the table; a name stands in for them there."""
        given: dict[str, dict[int, Any]] = {}
        for name, kind in self.layout.media.items():
            field = self.converter.part.match.fields.get(name, ("",))[0]
            for row, cell in enumerate(cells.get(field, ()) if kind.stored is kind else ()):
                first = cell[0] if isinstance(cell, list | tuple) and cell else cell
                if isinstance(first, bytes | bytearray | memoryview | np.ndarray):
                    given.setdefault(name, {})[row] = cell
                    cells[field][row] = "given" if first is cell else ["given"]
        return given

    def _series(self, name: str, cells: list[Any]) -> pl.Series:
        cells = [_plain(cell) for cell in cells]
        types = {type(cell) for cell in cells if cell is not None}
        if types <= {str}:
            return pl.Series(name, cells, dtype=pl.String)
        try:
            if len(types) > 1 and _would_blend(cells, types) and (kind := self._kind_of(name)):
                return _read_by_type(name, cells, kind, self.converter.part.origin)
            return pl.Series(name, cells, strict=len(types) == 1 and list not in types)
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            raise DataError(
                f"{show(cells)} cannot be the cells of one column.", column=name
            ) from None

    def _kind_of(self, field: str) -> Kind | None:
        found, schema = self.converter.part.match, self.converter.table.schema
        name = next((name for name, fields in found.fields.items() if field in fields), None)
        if name is None:
            return None
        return schema[name].stored.element if name in found.spread else schema[name].stored

    def _decode(
        self, media: MediaColumns, columns: Columns, given: dict[str, dict[int, Any]], height: int
    ) -> Arrays:
        cells: dict[str, Any] = {name: columns[name] for name in self.layout.media}
        for name, contents in given.items():
            cells[name] = [
                contents.get(row, cell) for row, cell in enumerate(cells[name].to_list())
            ]
        batch = media.start(cells, np.arange(height), np.empty((height, 0)))
        batch.fill(0, height)
        for row in sorted(batch.errors):
            raise batch.errors[row].at(row=row)
        return batch.arrays()


def _plain(cell: Any) -> Any:
    if isinstance(cell, str | os.PathLike):
        return str(os.fspath(cell)).strip() or None
    if isinstance(cell, list | tuple):
        return [_plain(item) for item in cell]
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]")  # nanoseconds would become an int
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _would_blend(cells: list[Any], types: set[type]) -> bool:
    """Whether one dtype for all these cells could change some: 1.234 to text, True to 1."""
    if types == {int, float}:
        return any(type(cell) is int and abs(cell) > 2**53 for cell in cells)
    return all(kind.__module__ in ("builtins", "datetime", "decimal") for kind in types)


def _read_by_type(name: str, cells: list[Any], kind: Kind, origin: Origin) -> pl.Series:
    """Table values, as each cell would give alone. Reading them again changes nothing."""
    rows_of = defaultdict(list)
    for row, cell in enumerate(cells):
        rows_of[type(cell)].append(row)
    parts = []
    for of_type, rows in rows_of.items():
        alike = pl.Series([cells[row] for row in rows], strict=of_type is not list)
        values, unfit = kind.read(alike, origin)
        for at in unfit[:1]:
            raise DataError(kind.explain(alike[at : at + 1], origin), row=rows[at], column=name)
        parts.append(values)
    places = np.argsort([row for rows in rows_of.values() for row in rows])
    return pl.concat(parts).gather(places).alias(name)


@lru_cache(maxsize=64)
def _plan(schema: Schema, form: Form, root: str) -> _Plan:
    schema, reader, found = matched(schema, form)
    part = Part(reader, Origin(schema.csv, root), found)
    table = Table(schema, [part], dict.fromkeys(found.undeclared, pl.String()))
    encoder, layout, media = Encoder(schema), Layout(schema), None
    if layout.media:
        # The schema's own kinds: no call may depend on an earlier one.
        media = MediaColumns({name: cast(Media, schema[name]) for name in layout.media})
    return _Plan(Converter(table, part, encoder.names), encoder, layout, media)
