"""Bring the media cells of one batch, from files, the cache or the table, to its arrays."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from colds import files
from colds.errors import DataError
from colds.loader.media_row import Row, RowDecoder, frames_of, name_of
from colds.loader.outputs import RasterOutput, collate
from colds.media.augment import Choices
from colds.schema.kinds.base import Values

if TYPE_CHECKING:
    from colds.loader.media import MediaColumns

Cells = pl.Series | Values | Sequence[Any]

# Sized pixels are written to the batch this many bytes at a time: enough to make Python's share
# small, and few enough to stay in the CPU's cache.
_GROUP_BYTES = 1 << 20
_DECODED_BYTES = 3 << 20  # the same after decoding, which leaves nothing in that cache anyway
_GROUP_PIXELS = 1 << 23  # of files that are read before the first of them is decoded
_GROUP_ROWS = 256
# Threads that read small files at once spend their time passing the GIL, so they take turns. The
# wait is short, since on slow storage they must overlap.
_SMALL_PIXELS = 1 << 14
_TURN_SECONDS = 0.01
_SMALL_BYTES = 1 << 15  # NumPy would give up the GIL for each copy, which takes longer than it


class MediaBatch:
    errors: dict[int, DataError]  # by index in the batch; such a row's place in `arrays` is zeros

    def __init__(
        self, columns: MediaColumns, cells: Mapping[str, Cells], rows: Values, choices: Choices
    ) -> None:
        self.errors = {}
        self._columns, self._rows, self._choices = columns, rows, choices
        self._given = cells
        size = len(rows)
        self._outputs = {
            name: RasterOutput(name, kind, size, columns.buffers[name])
            for name, kind in columns.rasters.items()
        }
        self._whole_files: dict[str, list[Any]] = {
            name: [None] * size for name in columns.kinds if name not in columns.rasters
        }
        self._stacks: dict[str, Values] = {}  # pixels that need no work for each row
        self._cached: dict[str, Values] = {}  # which rows the cache holds
        self._cells: dict[str, Sequence[Any]] = {}  # columns with rows to decode
        for name in columns.kinds:
            self._sort_column(name, cells[name])
        if self._cells:
            read = files.start_reads(self._locations())
            cache, uncut = columns.picture_cache, columns.cut is not None
            self._decoder = RowDecoder(columns.kinds, choices, read, cache, uncut)

    def _sort_column(self, name: str, cells: Cells) -> None:
        is_stack = isinstance(cells, np.ndarray) and cells.ndim >= 3
        if name in self._outputs and is_stack and not np.ma.is_masked(cells):
            stack = np.asarray(cells)
            stack = stack[..., None] if stack.ndim == 3 else stack
            if self._columns.takes_stack(name, stack):
                self._stacks[name] = stack
                return
        if cache := self._columns.row_caches.get(name):
            held = cache.holds(self._rows)
            if held.any():
                self._cached[name] = held
                if held.all():
                    return
        self._cells[name] = _listed(cells)

    def _locations(self) -> Iterator[str]:
        kept = self._columns.picture_cache or ()
        for name, cells in self._cells.items():
            if name in self._cached:
                cells = [cells[place] for place in np.flatnonzero(~self._cached[name]).tolist()]
            for cell in cells:
                for file in [cell] if isinstance(cell, str) else frames_of(cell) or ():
                    if isinstance(file, str) and file not in kept:
                        yield file

    def fill(self, start: int, stop: int) -> None:
        """Decode rows. Threads call this at once on disjoint ranges; bad data never raises."""
        rasters = self._columns.rasters
        with next(iter(rasters.values())).renderer.working if rasters else nullcontext():
            places = np.arange(start, stop)
            if self._cells:
                self._decode_rows(start, stop)
                places = np.array([at for at in range(start, stop) if at not in self.errors], int)
            for name, held in self._cached.items():
                cached = places[held[places]]
                cache = self._columns.row_caches[name]
                for some, stack in cache.gather(self._rows[cached], _GROUP_BYTES):
                    self._write(name, cached[some], stack)
            for name, pixels in self._stacks.items():
                step = max(1, _GROUP_BYTES // pixels[0].nbytes)
                for first in range(0, len(places), step):
                    some = places[first : first + step]
                    self._write(name, some, rasters[name].renderer.whole_stack(pixels[some]))

    def arrays(self) -> dict[str, Values]:
        """After all rows are filled: each column's `(B, ...)` array, and its `<name>_valid`.

        Raises DataError, the same for any thread timing, if rows do not fit into one batch.
        """
        arrays: dict[str, Values] = {}
        for name, kind in self._columns.kinds.items():
            describe = partial(self._describe, name)
            if name in self._outputs:
                arrays |= self._outputs[name].arrays(self.errors, describe)
            else:
                arrays |= collate(name, kind, self._whole_files[name], describe)
        return arrays

    def _decode_rows(self, start: int, stop: int) -> None:
        columns = self._columns
        while start < stop:
            in_turn = columns.files_are_small and columns.turn.acquire(timeout=_TURN_SECONDS)
            try:
                opened, start = self._open_group(start, stop)
            finally:
                if in_turn:
                    columns.turn.release()
            if opened:
                columns.files_are_small = opened[0].pixels < _SMALL_PIXELS and not self._whole_files
                self._decode_group(opened)

    def _open_group(self, start: int, stop: int) -> tuple[deque[Row], int]:
        """Some rows from `start` on, and where the next group starts."""
        opened: deque[Row] = deque()
        pixels = 0
        for place, number in enumerate(self._rows[start:stop].tolist(), start):
            cells = {name: column[place] for name, column in self._cells.items()}
            for name, held in self._cached.items():
                if held[place]:
                    cells.pop(name, None)
            if not cells:
                continue
            try:
                opened.append(self._decoder.open(place, number, cells))
            except DataError as error:
                self.errors[place] = error
                continue
            pixels += opened[-1].pixels
            if pixels >= _GROUP_PIXELS or len(opened) == _GROUP_ROWS:
                break
        return opened, place + 1

    def _decode_group(self, opened: deque[Row]) -> None:
        """Empties `opened` row by row, which frees each row's full-size pixels."""
        self._decoder.decode_ahead(opened)
        decoded, size = [], 0
        while opened:
            place = opened[0].place
            try:
                decoded.append((place, self._decoder.decode(opened.popleft())))
            except DataError as error:
                self.errors[place] = error
            else:
                for values in decoded[-1][1].values():
                    size += values.nbytes
            if size >= _DECODED_BYTES or not opened:
                self._write_rows(decoded)
                decoded, size = [], 0

    def _write_rows(self, decoded: list[tuple[int, dict[str, Values]]]) -> None:
        groups: defaultdict[Any, dict[int, Values]] = defaultdict(dict)
        for place, row in decoded:
            for name, values in row.items():
                if name in self._whole_files:
                    self._whole_files[name][place] = values
                else:
                    groups[name, values.shape, values.dtype][place] = values
        for (name, shape, dtype), group in groups.items():
            places, parts = np.array(list(group)), list(group.values())
            if len(parts) == 1 and not self._choices.orientations[places[0]]:
                stack = np.ascontiguousarray(parts[0])
            elif parts[0].nbytes < _SMALL_BYTES:
                whole: Any = map(np.ascontiguousarray, parts)
                stack = np.frombuffer(bytearray().join(whole), dtype)
            else:
                stack = np.concatenate(parts)
            stack = stack.reshape(-1, *shape)
            if cache := self._columns.row_caches.get(name):
                cache.keep(self._rows[places], stack)
            self._write(name, places, stack)

    def _write(self, name: str, places: Values, stack: Values) -> None:
        if self._columns.cut is not None:
            size, margin = self._columns.cut
            room = np.subtract(stack.shape[-3:-1], size) + 2 * margin + 1
            corners = self._choices.corners(places, room)
            stack = self._columns.rasters[name].renderer.cut(stack, corners, size, margin)
        orientations = self._choices.orientations[places]
        self._outputs[name].write(places, stack, orientations if orientations.any() else None)

    def _describe(self, name: str, place: int) -> str:
        return name_of(_listed(self._given[name])[place]) or f"row {self._rows[place]}"


def _listed(cells: Cells) -> Sequence[Any]:
    if isinstance(cells, pl.Series):
        if not isinstance(cells.dtype, pl.Array) or cells.dtype.inner in (pl.String, pl.Binary):
            return cells.to_list()
        missing = cells.reshape((-1,)).is_null().to_numpy()
        numbers = cells.reshape((-1,)).fill_null(0).to_numpy()
        cells = np.ma.masked_array(numbers, missing).reshape(-1, *cells.dtype.shape)
    if isinstance(cells, np.ma.MaskedArray):
        return [None if np.ma.is_masked(cell) else cell.data for cell in cells]
    return list(cells)
