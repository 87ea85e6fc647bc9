"""A column of few distinct cells is converted and encoded once for each spelling."""

from __future__ import annotations

import threading
from functools import cached_property

import numpy as np
import polars as pl

from colds.schema.kinds.base import Kind, Origin, Values

_MOST_SPELLINGS = 20_000
_SLOT_BITS = 14
_FEW_CELLS = 1000  # Python is quicker than a Polars query up to here


class _Codes:
    """Never changed, since other threads read it."""

    def __init__(self, by_cell: dict[str | None, np.generic]) -> None:
        self.by_cell = by_cell

    @cached_property
    def _table(self) -> tuple[Values, Values, Values]:
        """Sorted 64-bit hashes, their codes, and where the hashes of each slot start."""
        hashes = pl.Series(list(self.by_cell), dtype=pl.String).hash().to_numpy()
        order = hashes.argsort()
        starts = _slots(hashes[order]).searchsorted(np.arange(1 << _SLOT_BITS))
        return hashes[order], np.array(list(self.by_cell.values()))[order], starts

    def look_up(self, cells: pl.Series) -> Values | None:
        """By hash, which takes a third of the time of a cast to Enum. No hash is ever stored."""
        if not self.by_cell:
            return None
        if len(cells) <= _FEW_CELLS:
            try:
                return np.array([self.by_cell[cell] for cell in cells.to_list()])
            except KeyError:
                return None
        known, codes, starts = self._table
        hashes = cells.hash().to_numpy()
        found = starts.take(_slots(hashes), mode="clip")
        missed = np.flatnonzero(known.take(found, mode="clip") != hashes)
        if len(missed):
            found[missed] = known.searchsorted(hashes[missed])
            if (known.take(found[missed], mode="clip") != hashes[missed]).any():
                return None
        return codes.take(found, mode="clip")


def _slots(hashes: Values) -> Values:
    return (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.int64)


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
