"""How likely each row is to be drawn."""

from __future__ import annotations

import numpy as np
import polars as pl

from colds.errors import DataError, SchemaError, show
from colds.loader.store import RowStore
from colds.schema.kinds.base import Values
from colds.schema.schema import Schema
from colds.table.encode import unencoded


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
    """Each class of the target is drawn equally often."""
    name = schema.targets[0] if len(schema.targets) == 1 else None
    classes = store.take(np.arange(1))[name] if name else None
    if (
        not name
        or not isinstance(classes, np.ndarray)
        or classes.ndim > 1
        or classes.dtype.kind == "f"
    ):
        raise SchemaError(
            'weights="balanced" needs one target with one class a row: a Label, Bool or integer. '
            "Otherwise name a column of weights."
        )
    classes = np.concatenate([np.array(columns[name]) for columns in store.chunks()])
    _, index, counts = np.unique(classes, return_inverse=True, return_counts=True)
    weights: Values = (1 / counts)[index]
    return weights
