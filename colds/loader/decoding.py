"""One batch of rows whose media are decoded straight into its arrays."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from colds.errors import DataError
from colds.loader.layout import Arrays, Layout
from colds.schema.kinds.base import Values

if TYPE_CHECKING:
    from colds.loader.media import MediaColumns
    from colds.loader.media.buffers import Allocate


class Loop(NamedTuple):
    """What one `for` over a Loader brings to its batches."""

    convert: Callable[[Any], Any]
    allocate: Allocate | None  # memory that `convert` takes without a copy
    stopped: threading.Event


class Rows(NamedTuple):
    """Rows that were gathered from the table, in the order's sequence."""

    epoch: int
    positions: Values  # in the order
    numbers: Values  # in the table
    draws: Values  # for augmentations
    columns: Mapping[str, Any]

    def part(self, start: int, stop: int) -> Rows:
        some = slice(start, stop)
        columns = {key: column[some] for key, column in self.columns.items()}
        return Rows(self.epoch, self.positions[some], self.numbers[some], self.draws[some], columns)


class Decoding:
    """Threads `fill` spans of the rows; `arrays` then gives the good ones."""

    def __init__(self, layout: Layout, media: MediaColumns, rows: Rows, loop: Loop) -> None:
        self._layout, self._rows = layout, rows
        self._media = media.start(rows.columns, rows.numbers, rows.draws, loop.allocate)
        self.fill = self._media.fill
        self.bad: Mapping[int, DataError] = self._media.errors  # by place in the batch

    def arrays(self) -> Arrays:
        tabular = self._layout.tabular(self._rows.columns)
        arrays = self._layout.with_media(tabular, self._media.arrays())
        if self.bad:
            return {key: np.delete(array, list(self.bad), axis=0) for key, array in arrays.items()}
        return arrays
