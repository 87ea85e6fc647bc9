"""A column of few distinct cells is converted and encoded once for each spelling."""

from __future__ import annotations

import threading

import numpy as np
import polars as pl

from colds.schema.kinds.base import Kind, Origin, Values
from colds.schema.lookup import FEW_CELLS, Lookup

_MOST_SPELLINGS = 20_000
_SAMPLE = 2 * _MOST_SPELLINGS


class Spellings:
    def __init__(self, kind: Kind, target: bool, origin: Origin) -> None:
        self._kind, self._target, self._origin = kind, target, origin
        self._lock = threading.Lock()
        self._known: Lookup | None = None  # replaced and never changed, since other threads read it
        self._given_up = False

    def look_up(self, cells: pl.Series) -> Values | None:
        """None if any cell is unfit or the column does not repeat; the general path then runs."""
        if self._given_up or cells.dtype != pl.String or not len(cells):
            return None
        if self._known is None and not self._learn(cells.head(_SAMPLE)):
            return None
        assert self._known is not None
        codes, unknown = self._known.find(cells)
        if len(unknown):
            rest = cells.gather(unknown)
            if not self._learn(rest):
                return None
            codes[unknown] = self._known.find(rest)[0]
        return codes

    def _learn(self, cells: pl.Series) -> bool:
        """Whether all these cells are now known."""
        with self._lock:
            known = self._known
            if self._given_up:
                return False
            if len(cells) <= FEW_CELLS:
                spelled = [*dict.fromkeys(cells.to_list())]
                fresh = pl.Series(spelled, dtype=pl.String)
                trimmed = all(cell is None or cell == cell.strip() != "" for cell in spelled)
            else:
                fresh, trimmed = cells.unique().alias(""), False
            if known is not None:
                fresh = fresh.gather(known.find(fresh)[1])
            if len(fresh) + (len(known.texts) if known else 0) > _MOST_SPELLINGS:
                self._given_up = True
                return False
            values, unfit = self._kind.read(fresh, self._origin, trimmed)
            encoded = self._kind.encode(values, self._target)
            self._given_up = encoded.dtype.is_nested()
            if unfit or encoded.has_nulls() or self._given_up:
                return False
            codes = encoded.to_numpy()
            if known is not None:
                fresh, codes = pl.concat([known.texts, fresh]), np.concatenate([known.codes, codes])
            # Its own copy of the texts, which would otherwise keep a block's bytes alive.
            self._known = Lookup(pl.Series(fresh.to_list(), dtype=pl.String), codes)
            return True
