"""The forms that a media cell has: a location, bytes, an array, a list of those, or None."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from colds import files
from colds.schema.kinds.base import Values

Cells = Sequence[Any] | Values


def listed(cells: pl.Series | Cells) -> Cells:
    """A column's cells as a list; pixels of which none is missing stay one array."""
    if isinstance(cells, pl.Series):
        if not isinstance(cells.dtype, pl.Array) or cells.dtype.inner in (pl.String, pl.Binary):
            return cells.to_list()
        numbers = cells.reshape((-1,))
        masked = np.ma.masked_array(numbers.fill_null(0).to_numpy(), numbers.is_null().to_numpy())
        cells = masked.reshape(-1, *cells.dtype.shape)
    if isinstance(cells, list) or type(cells) is np.ndarray:
        return cells
    if not isinstance(cells, np.ma.MaskedArray):
        return list(cells)
    if not np.ma.is_masked(cells):
        return cells.data
    return [None if np.ma.is_masked(cell) else cell.data for cell in cells]


def frames_of(cell: Any) -> list[Any] | None:
    """The files of a sequence; None for a single file."""
    if isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 4:
        return list(cell)
    return None


def name_of(cell: Any) -> str | None:
    first = next(iter(frames_of(cell) or [cell]))
    return files.display(first) if isinstance(first, str) else None
