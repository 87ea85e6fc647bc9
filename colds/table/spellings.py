"""A column of few distinct cells is converted and encoded once for each spelling."""

from __future__ import annotations

import threading
from functools import cached_property

import numpy as np
import polars as pl

from colds.schema.kinds.base import Kind, Origin, Values

_MOST_SPELLINGS = 20_000
_FEW_CELLS = 1000  # Python is quicker than a Polars query up to here


class _Codes:
    """Never changed, since other threads read it."""

    def __init__(self, by_cell: dict[str | None, np.generic]) -> None:
        self.by_cell = by_cell

    @cached_property
    def _table(self) -> tuple[pl.Enum, Values]:
        """The last code is that of an empty cell, if one has been seen."""
        spelled = [cell for cell in self.by_cell if cell is not None]
        cells = [*spelled, None] if None in self.by_cell else spelled
        return pl.Enum(spelled), np.array([self.by_cell[cell] for cell in cells])

    def look_up(self, cells: pl.Series) -> Values | None:
        if not self.by_cell or (cells.has_nulls() and None not in self.by_cell):
            return None
        if len(cells) <= _FEW_CELLS:
            try:
                return np.array([self.by_cell[cell] for cell in cells.to_list()])
            except KeyError:
                return None
        spellings, codes = self._table
        indices = cells.cast(spellings, strict=False)
        if indices.null_count() > cells.null_count():
            return None
        indices = indices.to_physical()
        if indices.has_nulls():
            indices = indices.cast(pl.Int32).fill_null(len(codes) - 1)
        return codes.take(indices.to_numpy().astype(np.intp), mode="wrap")


class Spellings:
    def __init__(self, kind: Kind, target: bool, origin: Origin) -> None:
        self._kind, self._target, self._origin = kind, target, origin
        self._lock = threading.Lock()
        self._codes = _Codes({})
        self._given_up = False

    def look_up(self, cells: pl.Series) -> Values | None:
        """None if any cell is unfit or the column does not repeat; the general path then runs."""
        if self._given_up or cells.dtype != pl.String or not len(cells):
            return None
        found = self._codes.look_up(cells)
        if found is None:
            self._learn(cells)
            found = self._codes.look_up(cells)
        return found

    def _learn(self, cells: pl.Series) -> None:
        fresh = set((cells if len(cells) <= _FEW_CELLS else cells.unique()).to_list())
        fresh -= self._codes.by_cell.keys()
        if len(self._codes.by_cell) + len(fresh) > _MOST_SPELLINGS:
            self._given_up = True
            return
        spelled = list(fresh)
        trimmed = all(cell is None or cell == cell.strip() != "" for cell in spelled)
        values, unfit = self._kind.read(pl.Series(spelled, dtype=pl.String), self._origin, trimmed)
        encoded = self._kind.encode(values, self._target)
        self._given_up = encoded.dtype.is_nested()
        if not (unfit or encoded.has_nulls() or self._given_up):
            learned = dict(zip(spelled, encoded.to_numpy(), strict=True))
            with self._lock:
                self._codes = _Codes(self._codes.by_cell | learned)
