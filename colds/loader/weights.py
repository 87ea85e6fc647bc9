"""How likely each row is to be drawn."""

from __future__ import annotations

import numpy as np
import polars as pl

from colds.errors import DataError, SchemaError, show
from colds.loader.store import RowStore
from colds.schema.kinds.base import Values
from colds.schema.schema import Schema
from colds.table.encode import unencoded

_MOST_STEPS = 6


class WeightedRows:
    """Each row has a stretch of [0, 1) as long as its weight. Takes `weights` over."""

    def __init__(self, weights: Values) -> None:
        self._ends = np.cumsum(weights, out=weights)
        # A binary search misses the CPU's cache at every step, so a table says where to start.
        # With a power of two of slots, rounding cannot put a start past the row that is sought.
        slots = 1 << max(0, len(weights).bit_length() - 2)
        starts = self._ends.searchsorted(np.arange(slots) / slots * self._ends[-1], side="right")
        self._starts = starts.astype(np.min_scalar_type(len(weights)))

    def rows(self, chance: Values) -> Values:
        points = chance * self._ends[-1]
        rows: Values = self._starts[(chance * len(self._starts)).astype(np.intp)].astype(np.int64)
        behind = np.flatnonzero(self._ends[rows] <= points)
        for _ in range(_MOST_STEPS):
            rows[behind] += 1
            behind = behind[self._ends[rows[behind]] <= points[behind]]
        rows[behind] = self._ends.searchsorted(points[behind], side="right")
        return rows


def column_weights(store: RowStore, name: str) -> Values:
    cells = pl.concat([pl.Series(columns[unencoded(name)]) for columns in store.chunks()])
    weights = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1].tolist():
        raise DataError(
            f"{show(cells[row])} is not a weight: a finite number, 0 or more.", row=row, column=name
        )
    if not weights.any():
        raise DataError("all weights are 0, so no row can be drawn.", column=name)
    weights /= weights.max()
    return weights


def balanced_weights(store: RowStore, schema: Schema) -> Values:
    """Each class of the target is drawn equally often. Missing targets count as one more."""
    name = schema.targets[0] if len(schema.targets) == 1 else None
    classes = store.take(np.arange(1))[name] if name else None
    if (
        not name
        or not isinstance(classes, np.ndarray)
        or classes.ndim > 1
        or classes.dtype.kind not in "biu"
    ):
        raise SchemaError(
            'weights="balanced" needs one target with one class a row: a Label, Bool or integer. '
            "Otherwise name a column of weights."
        )

    def whole(key: str) -> Values:
        return np.concatenate([np.array(columns[key]) for columns in store.chunks()])

    classes = whole(name)
    if not 0 <= classes.min() <= classes.max() < len(classes):
        classes = np.unique(classes, return_inverse=True)[1]
    index = classes.astype(np.intp)
    if schema[name].valid:
        index[~whole(f"{name}_valid")] = len(index)
    weights: Values = 1 / np.bincount(index)[index]
    return weights
