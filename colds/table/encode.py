"""Both stages for a block, down to the compact arrays from which batches are cut."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from colds.schema.kinds.base import Kind, Origin, Values
from colds.schema.kinds.media import Media
from colds.schema.schema import Schema
from colds.table.convert import Converter, Problem, refused
from colds.table.formats.base import Block
from colds.table.stream import good_rows

# Numbers of a fixed shape are arrays; text, lists and whatever may be null stay in Polars.
Columns = dict[str, Values | pl.Series]

_MOST_SPELLINGS = 20_000
_FEW_CELLS = 64  # a dict is quicker than Polars up to here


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
            name: _Spellings(kind, target, Origin(schema.csv))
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
        columns |= {unencoded(name): values[name] for name in self._plain}
        for name, (kind, target) in self._kinds.items():
            if name in columns:
                continue
            encoded = columns[name] = kind.encode(values[name], target)
            if isinstance(kind, Media) and kind.valid:
                stays.add(name)  # the decoder says what is valid
                continue
            if encoded.has_nulls():
                refused(name, kind, values[name], encoded.is_null(), problems)
            if kind.valid:
                columns[f"{name}_valid"] = kind.present(values[name])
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


class _Spellings:
    """The encoded value of each raw cell seen so far, so that a repeat costs one look-up."""

    def __init__(self, kind: Kind, target: bool, origin: Origin) -> None:
        self._kind, self._target, self._origin = kind, target, origin
        self._lock = threading.Lock()
        self._codes: dict[str | None, Values] = {}
        # Replaced as one, since other threads read it. The last code is that of an empty cell.
        self._table: tuple[pl.Enum, Values] | None = None
        self._given_up = False

    def look_up(self, cells: pl.Series) -> Values | None:
        """None if any cell is unfit or the column does not repeat; the general path then runs."""
        if self._given_up or cells.dtype != pl.String or not len(cells):
            return None
        found = self._known(cells)
        if found is None and self._learn(cells):
            found = self._known(cells)
        return found

    def _known(self, cells: pl.Series) -> Values | None:
        if self._table is None or (cells.has_nulls() and None not in self._codes):
            return None
        if len(cells) <= _FEW_CELLS:
            codes = [self._codes.get(cell) for cell in cells.to_list()]
            return None if any(code is None for code in codes) else np.array(codes)
        spellings, table = self._table
        indices = cells.cast(spellings, strict=False)
        if indices.null_count() > cells.null_count():
            return None
        indices = indices.to_physical()
        if indices.has_nulls():
            indices = indices.cast(pl.Int32).fill_null(-1)
        return table.take(indices.to_numpy())

    def _learn(self, cells: pl.Series) -> bool:
        fresh = cells.unique()
        if len(self._codes) + len(fresh) > _MOST_SPELLINGS:
            self._given_up = True
            return False
        values, unfit = self._kind.read(fresh, self._origin)
        encoded = self._kind.encode(values, self._target)
        if unfit or encoded.has_nulls():
            return False
        codes = _compact(encoded)
        if isinstance(codes, pl.Series):
            self._given_up = True
            return False
        with self._lock:
            known = self._codes | dict(zip(fresh.to_list(), codes, strict=True))
            spelled = [cell for cell in known if cell is not None]
            table = np.array([known[cell] for cell in spelled] + [known.get(None, codes[0])])
            self._table = pl.Enum(spelled), table
            self._codes = known
        return True
