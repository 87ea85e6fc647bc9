"""Turn runs of steps into jobs that make their batches."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from colds.errors import DataError
from colds.loader.decoding import Decoding, Transform
from colds.loader.layout import Arrays, Layout, pad_rows
from colds.loader.order import Order
from colds.loader.schedule import Run, Schedule
from colds.loader.store import RowStore
from colds.loader.workers import Job
from colds.schema.kinds.base import Values

if TYPE_CHECKING:
    from colds.loader.media import MediaColumns

_SLAB_ROWS = 16_384
_SLAB_BYTES = 2 << 20
_SLAB_VIEWS = 8_192
_PART_SECONDS = 0.1  # long enough to be cheap to hand out, short enough to stop promptly

NOTHING = object()  # in place of a batch all of whose rows were skipped


class Made(NamedTuple):
    batches: list[Any]
    errors: dict[int, DataError]  # by row of the table


@dataclass
class Pace:
    """What the batches so far have cost. It steers threads and memory, never the result."""

    row_bytes: float = 0
    row_seconds: float = 0
    arrays: int = 1


@dataclass(frozen=True)
class Batches:
    store: RowStore
    order: Order
    schedule: Schedule
    layout: Layout
    media: MediaColumns | None
    transform: Transform | None
    batch_transform: Callable[[Any], Any] | None
    max_errors: int
    pace: Pace = field(default_factory=Pace)

    @cached_property
    def remote(self) -> bool:
        """Whether files come over a network, going by the first row."""
        first = self.store.take(np.arange(1))
        return any("://" in str(pl.Series(first[name]).to_list()) for name in self.layout.files)

    @property
    def _row_by_row(self) -> bool:
        return self.media is not None or self.transform is not None

    def steps_per_job(self) -> int:
        """Plain tables are gathered a slab at a time, and batches are views of the slab."""
        if self._row_by_row or self.batch_transform or not self.pace.row_bytes:
            return 1
        rows = min(_SLAB_ROWS, int(_SLAB_BYTES / self.pace.row_bytes))
        return max(1, min(rows // self.schedule.batch_size, _SLAB_VIEWS // self.pace.arrays))

    def job(
        self, run: Run, convert: Callable[[Any], Any], spread: int, stopped: threading.Event
    ) -> Job[Made]:
        """`spread` is the least number of parts that is wanted, for a batch that is awaited."""
        # A rank with nothing but padding decodes one row, for the shapes.
        positions = run.positions() if run.size else np.array([run.start])
        rows = self.order.rows(run.epoch, positions)
        if not self._row_by_row:
            return Job([], partial(self._slab, run, rows, convert))
        decoding = Decoding(self, run.epoch, positions, rows, stopped)
        by_time = round(len(rows) * self.pace.row_seconds / _PART_SECONDS)
        count = max(1, min(len(rows), max(spread, by_time)))
        bounds = [len(rows) * index // count for index in range(count + 1)]
        parts = [partial(decoding.fill, bounds[i], bounds[i + 1]) for i in range(count)]
        return Job(parts, partial(self._decoded, run, decoding, convert))

    def _slab(self, run: Run, rows: Values, convert: Callable[[Any], Any]) -> Made:
        arrays = self.layout.tabular(self.store.take(rows))
        self._measure(arrays, len(rows))
        if run.steps == 1:
            return Made([self._finish(arrays, run.size, convert)], {})
        if self.schedule.last == "pad":
            arrays = pad_rows(arrays, len(rows), len(rows))
        return Made(_cut(convert(self.layout.split_target(arrays)), run.steps, run.size), {})

    def _decoded(self, run: Run, decoding: Decoding, convert: Callable[[Any], Any]) -> Made:
        errors = decoding.errors() if run.size else {}
        if len(errors) > self.max_errors:
            return Made([NOTHING], errors)
        real = decoding.good if run.size else 0
        stand_ins = self._stand_ins(run.epoch, int(decoding.positions[-1]), decoding.stopped)
        while not decoding.good:
            if self.schedule.world_size == 1 or len(errors) > self.max_errors:
                return Made([NOTHING], errors)
            # Other ranks take this step, so this one must: with the next row that is good.
            if (stand_in := next(stand_ins, None)) is None:
                raise next(iter(decoding.errors().values()))
            decoding = stand_in
            errors |= decoding.errors()
        arrays = decoding.arrays()
        self._measure(arrays, decoding.good)
        return Made([self._finish(arrays, real, convert)], errors)

    def _stand_ins(self, epoch: int, after: int, stopped: threading.Event) -> Iterator[Decoding]:
        for position in range(after + 1, after + 1 + self.store.height):
            positions = np.array([position % self.store.height])
            decoding = Decoding(self, epoch, positions, self.order.rows(epoch, positions), stopped)
            decoding.fill(0, 1)
            yield decoding

    def _finish(self, arrays: Arrays, real: int, convert: Callable[[Any], Any]) -> Any:
        if self.schedule.last == "pad":
            arrays = pad_rows(arrays, real, self.schedule.batch_size)
        batch = self.layout.split_target(arrays)
        return convert(self.batch_transform(batch) if self.batch_transform else batch)

    def _measure(self, arrays: Arrays, rows: int) -> None:
        size = sum(array.nbytes for array in arrays.values())
        self.pace.row_bytes = max(
            self.pace.row_bytes, size / rows, self.store.size / self.store.height
        )
        self.pace.arrays = len(arrays) or 1


def _cut(slab: Any, steps: int, size: int) -> list[Any]:
    """Batches of the slab's own structure, made of views."""
    if isinstance(slab, tuple):
        return list(zip(*(_cut(part, steps, size) for part in slab), strict=True))
    if isinstance(slab, dict):
        batches: list[Any] = [{} for _ in range(steps)]
        for key, array in slab.items():
            for batch, view in zip(batches, _cut(array, steps, size), strict=True):
                batch[key] = view
        return batches
    if isinstance(slab, np.ndarray):
        return list(slab.reshape(steps, size, *slab.shape[1:]))
    return [slab[start : start + size] for start in range(0, steps * size, size)]
