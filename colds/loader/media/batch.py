"""Bring the media cells of one batch, from files, the cache or the table, to its arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from colds import files
from colds.errors import DataError
from colds.loader.media.buffers import Allocate
from colds.loader.media.cells import Cells, frames_of, name_of
from colds.loader.media.group import Group
from colds.loader.media.outputs import RasterOutput, collate
from colds.media.arrange import cut_each, stacked
from colds.media.augment import Choices
from colds.media.opencv import one_thread
from colds.schema.kinds.base import Values

if TYPE_CHECKING:
    from colds.loader.media.columns import MediaColumns

# Ready pixels are written to the batch this many bytes at a time: enough to make Python's share
# small, and few enough to stay in the CPU's cache.
_STACK_BYTES = 1 << 20
_GROUP_PIXELS = 3_500_000  # 32 photos
_GROUP_ROWS = 256


class MediaBatch:
    errors: dict[int, DataError]  # by place in the batch; such a row is zeros in `arrays`

    def __init__(
        self,
        columns: MediaColumns,
        cells: Mapping[str, Cells],
        rows: Values,
        choices: Choices,
        allocate: Allocate | None,
    ) -> None:
        self.errors = {}
        self._columns, self._given, self._rows, self._choices = columns, cells, rows, choices
        self._outputs = {
            name: RasterOutput(name, kind, len(rows), allocate or columns.buffers[name].empty)
            for name, kind in columns.rasters.items()
        }
        self._whole_files: defaultdict[str, dict[int, Values]] = defaultdict(dict)
        self._stacks: dict[str, Values] = {}  # pixels that need no work for each row
        self._cached: dict[str, Values] = {}  # which rows the cache holds
        self._cells: dict[str, Cells] = {}  # columns with rows to decode
        for name in columns.kinds:
            self._sort_column(name, cells[name])
        self._read = files.start_reads(self._locations())

    def _sort_column(self, name: str, cells: Cells) -> None:
        if name in self._outputs and isinstance(cells, np.ndarray) and cells.ndim >= 3:
            stack = cells[..., None] if cells.ndim == 3 else cells
            if self._columns.takes_stack(name, stack):
                self._stacks[name] = stack
                return
        if cache := self._columns.row_caches.get(name):
            held = cache.holds(self._rows)
            if held.any():
                self._cached[name] = held
                if held.all():
                    return
        self._cells[name] = cells

    def _locations(self) -> Iterator[str]:
        kept = self._columns.picture_cache or ()
        for name, cells in self._cells.items():
            if name in self._cached:
                cells = [cells[place] for place in np.flatnonzero(~self._cached[name]).tolist()]
            for cell in cells:
                for file in (cell,) if isinstance(cell, str) else frames_of(cell) or ():
                    if isinstance(file, str) and file not in kept:
                        yield file

    def fill(self, start: int, stop: int) -> None:
        """Decode rows. Threads call this at once on disjoint ranges; bad data never raises."""
        with one_thread:
            place = start
            while self._cells and place < stop:
                group, place = self._open_group(place, stop)
                self._write_group(group)
            if self._cached or self._stacks:
                self._write_ready(start, stop)

    def arrays(self) -> dict[str, Values]:
        """After all rows are filled: each column's `(B, ...)` array, and its `<name>_valid`.

        Raises DataError, the same for any thread timing, if rows do not fit into one batch.
        """
        arrays: dict[str, Values] = {}
        for name, kind in self._columns.kinds.items():
            describe = partial(self._describe, name)
            if name in self._outputs:
                arrays |= self._outputs[name].arrays(self.errors, describe, self._columns.depths)
            else:
                rows = list(map(self._whole_files[name].get, range(len(self._rows))))
                arrays |= collate(name, kind, rows, describe)
        return arrays

    def _open_group(self, start: int, stop: int) -> tuple[Group, int]:
        """Some rows from `start` on, and where the next group starts."""
        stop = min(stop, start + _GROUP_ROWS)
        with self._columns.turns.taking(self._read) as read:
            group = Group(self._columns, self._choices, read)
            for place, number in enumerate(self._rows[start:stop].tolist(), start):
                cells = [
                    (name, column[place])
                    for name, column in self._cells.items()
                    if name not in self._cached or not self._cached[name][place]
                ]
                group.add(place, number, cells)
                if group.pixels >= _GROUP_PIXELS:
                    break
        return group, place + 1

    def _write_group(self, group: Group) -> None:
        for name, decoded in group.decode().items():
            if name not in self._outputs:
                self._whole_files[name].update(decoded)
                continue
            alike: defaultdict[Any, list[int]] = defaultdict(list)
            for place, values in decoded.items():
                alike[values.shape, values.dtype].append(place)
            for some in map(sorted, alike.values()):
                places, stack = np.array(some), stacked([decoded[place] for place in some])
                if cache := self._columns.row_caches.get(name):
                    cache.keep(self._rows[places], stack)
                self._write(name, places, stack)
        for place, error in group.errors.items():
            self.errors[place] = error if error.path else error.at(row=int(self._rows[place]))

    def _write_ready(self, start: int, stop: int) -> None:
        places = np.arange(start, stop)
        if self.errors:
            places = places[[place not in self.errors for place in range(start, stop)]]
        for name, held in self._cached.items():
            cached = places[held[places]]
            cache = self._columns.row_caches[name]
            for some, stack in cache.gather(self._rows[cached], _STACK_BYTES):
                self._write(name, cached[some], stack)
        for name, pixels in self._stacks.items():
            step = max(1, _STACK_BYTES // pixels[0].nbytes)
            for first in range(0, len(places), step):
                some = places[first : first + step]
                self._write(name, some, self._columns.renderers[name].whole_stack(pixels[some]))

    def _write(self, name: str, places: Values, stack: Values) -> None:
        if self._columns.cut is not None:
            size, margin = self._columns.cut
            room = np.subtract(stack.shape[-3:-1], size) + 2 * margin + 1
            stack = cut_each(stack, self._choices.corners(places, room), size, margin)
        self._outputs[name].write(places, stack, self._choices.turns(places))

    def _describe(self, name: str, place: int) -> str:
        return name_of(self._given[name][place]) or f"row {self._rows[place]}"
