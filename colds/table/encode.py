"""Both stages for a block, down to the compact arrays from which batches are cut."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from colds.schema.kinds.base import Origin, Values
from colds.schema.kinds.media import Media
from colds.schema.schema import Schema
from colds.table.convert import Converter, Problem, refused
from colds.table.formats.base import Block
from colds.table.spellings import Spellings
from colds.table.stream import good_rows

# Numbers of a fixed shape are arrays; text, lists and whatever may be null stay in Polars.
Columns = dict[str, Values | pl.Series]


def unencoded(name: str) -> str:
    """The key of a column's plain table values."""
    return "\0" + name


@dataclass(frozen=True)
class Encoded:
    columns: Columns
    height: int


class Encoder:
    """Encodes a schema's batched columns, and passes on the `plain` ones as the table has them."""

    def __init__(self, schema: Schema, plain: Sequence[str] = ()) -> None:
        schema.require_fitted()
        self.names = list(dict.fromkeys([*schema.batched, *plain]))
        self._kinds = {name: (schema[name], name in schema.targets) for name in schema.batched}
        self._plain = plain
        self._spellings = {
            name: Spellings(kind, target, Origin(schema.csv))
            for name, (kind, target) in self._kinds.items()
            if kind.repetitive and not kind.valid and name not in plain
        }

    def encode(self, converter: Converter, block: Block) -> tuple[Encoded, list[Problem]]:
        columns: Columns = {}
        for name, spellings in self._spellings.items():
            fields = converter.part.match.fields.get(name)
            if fields and name not in converter.inputs:
                known = spellings.look_up(block.frame.get_column(fields[0]))
                if known is not None:
                    columns[name] = known
        values, problems = converter.convert(block, skip=columns)
        stays = {unencoded(name) for name in self._plain}
        columns |= {unencoded(name): values[name].alias("") for name in self._plain}
        for name, (kind, target) in self._kinds.items():
            if name in columns:
                continue
            column = values[name].alias("")  # Polars takes a name such as `^a$` for a pattern
            encoded = columns[name] = kind.encode(column, target)
            if isinstance(kind, Media) and (kind.valid or kind.nullable):
                stays.add(name)  # as an array, integer pixels with a gap would turn into floats
                if kind.shows_missing:
                    continue
            if encoded.has_nulls():
                refused(name, kind, column, encoded.is_null(), problems)
            if kind.valid:
                columns[f"{name}_valid"] = kind.present(column)
        height = block.frame.height
        if problems:
            good = good_rows(block, problems)
            height, columns = int(good.sum()), {k: _rows(v, good) for k, v in columns.items()}
        compact = {key: each if key in stays else _compact(each) for key, each in columns.items()}
        return Encoded(compact, height), problems


def _rows(column: Values | pl.Series, good: Values) -> Values | pl.Series:
    return column.filter(good) if isinstance(column, pl.Series) else column[good]


def _compact(column: Values | pl.Series) -> Values | pl.Series:
    if not isinstance(column, pl.Series):
        return column
    dtype = column.dtype
    fixed = dtype.is_numeric() or dtype.is_temporal() or isinstance(dtype, pl.Boolean | pl.Array)
    return column.to_numpy() if fixed and not _holds_text(dtype) else column


def _holds_text(dtype: object) -> bool:
    return _holds_text(dtype.inner) if isinstance(dtype, pl.Array) else dtype == pl.String
