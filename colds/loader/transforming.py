"""One batch of rows that pass, one by one, through the user's `transform`."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from colds.errors import ColdsError, DataError, SchemaError
from colds.loader.decoding import Rows
from colds.loader.layout import Arrays, Layout
from colds.loader.order import Order

if TYPE_CHECKING:
    from colds.loader.media import MediaColumns
    from colds.loader.media.batch import MediaBatch

Transform = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any]]


class Transforming:
    """Threads `fill` the spans between `bounds`; `arrays` then gives the good rows."""

    def __init__(
        self,
        transform: Transform,
        order: Order,
        layout: Layout,
        media: MediaColumns | None,
        rows: Rows,
        bounds: Sequence[int],
        stopped: threading.Event,
    ) -> None:
        self._transform, self._order, self._layout, self._media = transform, order, layout, media
        self._rows, self._stopped = rows, stopped
        self.bad: dict[int, DataError] = {}  # by place in the batch
        self._results: dict[int, Mapping[str, Any]] = {}
        # A transform may get rows of unequal size, each of which is then a batch of its own.
        if media is not None and not media.gives_one_shape(rows.columns):
            bounds = range(len(rows.numbers) + 1)
        self._spans = {
            start: (stop, _started(media, rows.part(start, stop)) if media else None)
            for start, stop in itertools.pairwise(bounds)
        }

    def fill(self, start: int, stop: int) -> None:
        while start < stop:
            end, media = self._spans.pop(start)
            arrays = self._layout.tabular(self._rows.part(start, end).columns)
            if media is not None:
                media.fill(0, end - start)
                self.bad.update({start + place: error for place, error in media.errors.items()})
                arrays = self._layout.with_media(arrays, media.arrays())
            for place in range(start, end):
                if place not in self.bad:
                    self._apply(place, {key: array[place - start] for key, array in arrays.items()})
            start = end

    def _apply(self, place: int, row: dict[str, Any]) -> None:
        if self._stopped.is_set():
            raise ColdsError("The Loader was closed.")
        for name in self._layout.media:
            if self._rows.columns[name][place] is None:
                row |= self._blanks(name, place, row)
        rng = self._order.generator(self._rows.epoch, int(self._rows.positions[place]))
        try:
            self._results[place] = self._transform(row, rng)
        except DataError as error:
            self.bad[place] = error
        except Exception as error:
            error.add_note(f"Raised by transform for row {self._rows.numbers[place]} of the table.")
            raise

    def _blanks(self, name: str, place: int, own: Arrays) -> Arrays:
        """A missing cell takes the shape of the batch's first, as it does without a transform."""
        assert self._media is not None
        draws = self._rows.draws[place : place + 1]
        for other, cell in enumerate(self._rows.columns[name]):
            if cell is None:
                continue
            model = _started(self._media, self._rows.part(other, other + 1)._replace(draws=draws))
            model.fill(0, 1)
            with suppress(DataError):
                if not model.errors:
                    arrays, keys = model.arrays(), own.keys() & {name, f"{name}_valid"}
                    return {key: np.full_like(arrays[key][0], own[key].flat[0])[()] for key in keys}
        return {}

    def arrays(self) -> Arrays:
        return _stack([self._results[place] for place in sorted(self._results)])


def _started(media: MediaColumns, rows: Rows) -> MediaBatch:
    return media.start(rows.columns, rows.numbers, rows.draws)


def _stack(rows: Sequence[Mapping[str, Any]]) -> Arrays:
    for row in rows:
        if not isinstance(row, Mapping) or row.keys() != rows[0].keys():
            raise SchemaError("transform must return a dict, with the same keys for every row.")
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    for key in columns:
        if f"{key}_valid" in columns:
            _pad(columns[key], columns[f"{key}_valid"])
    arrays = {}
    for key, values in columns.items():
        is_text = np.asarray(values[0]).dtype.kind in "OSU"
        try:
            arrays[key] = np.array(values, dtype=object) if is_text else np.array(values)
            ragged = is_text and arrays[key].shape[1:] != np.shape(values[0])
        except ValueError:
            ragged = True
        if ragged:
            shapes = sorted({np.shape(value) for value in values})
            raise SchemaError(
                f"transform gave {key!r} several shapes in one batch: {shapes}. To have its first "
                f"axis padded, also return {key}_valid, with a flag for each step."
            )
    return arrays


def _pad(values: list[Any], valid: list[Any]) -> None:
    """Values with a flag for each step, as sounds have, are padded with zeros to the longest."""
    lengths = [np.shape(flags) for flags in valid]
    if len(set(lengths)) == 1 or lengths != [np.shape(value)[:1] for value in values]:
        return
    for column in (values, valid):
        for place, value in enumerate(column):
            after = [(0, max(lengths)[0] - len(value))] + [(0, 0)] * (np.ndim(value) - 1)
            column[place] = np.pad(value, after)
