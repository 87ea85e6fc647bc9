"""Columns as whole numbers, which group and sort several times faster than their values."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

Ids = npt.NDArray[np.int64]

_HASHED = (
    pl.String, pl.Boolean, pl.Float32, pl.Float64, pl.Date, pl.Datetime, pl.Duration, pl.Time,
    pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64,
)  # fmt: skip


def distinct(column: pl.Series) -> tuple[pl.DataFrame, Ids]:
    """The distinct cells, in order of first appearance, and each row's place among them.

    Equal cells may be listed apart, as 0.0 and -0.0 are, or all cells of an unusual dtype.
    """
    if not isinstance(column.dtype, _HASHED) or column.is_empty():
        return column.to_frame(), np.arange(len(column))
    # Arrow encodes Polars' own form of text without a copy, but makes empty text of a null.
    form = pl.CompatLevel.oldest() if column.has_nulls() else pl.CompatLevel.newest()
    cells = column.to_physical().to_arrow(compat_level=form)
    encoded = cells.dictionary_encode(null_encoding="encode")
    values = pl.Series(column.name, encoded.dictionary).cast(column.dtype)
    return values.to_frame(), encoded.indices.to_numpy()


def stable_argsort(numbers: npt.NDArray[np.integer[Any]]) -> Ids:
    """NumPy sorts values far faster than it sorts indices, so each value carries its index."""
    bits = len(numbers).bit_length()
    least, most = int(numbers.min(initial=0)), int(numbers.max(initial=0))
    if (most - least).bit_length() + bits > 63:
        return np.argsort(numbers, kind="stable")
    carriers: Ids = np.subtract(numbers, least, dtype=np.int64)
    carriers <<= bits
    carriers |= np.arange(len(numbers))
    carriers.sort()
    carriers &= (1 << bits) - 1
    return carriers
