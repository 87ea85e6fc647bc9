"""Turn runs of steps into jobs that make their batches."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from colds.errors import DataError
from colds.loader.decoding import Decoding, Loop, Rows
from colds.loader.layout import Arrays, Layout, pad_rows
from colds.loader.media import MediaColumns, listed
from colds.loader.order import Order
from colds.loader.schedule import Run, Schedule
from colds.loader.store import RowStore
from colds.loader.transforming import Transform, Transforming
from colds.loader.workers import Job
from colds.schema.kinds.base import Values

_SLAB_ROWS = 16_384
_SLAB_BYTES = 2 << 20
_SLAB_VIEWS = 8_192
_SMALL_TABLE_BYTES = 1 << 16
_GATHERED_ROWS = 2048
_PART_SECONDS = 0.1  # long enough to be cheap to hand out, short enough to stop promptly

NOTHING = object()  # in place of a batch all of whose rows were skipped


class Made(NamedTuple):
    batches: list[Any]
    errors: dict[int, DataError]  # by row of the table


# Takes the least number of parts that is wanted, which is high for a batch that is awaited.
Starter = Callable[[int], Job[Made]]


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

    @property
    def worth_threads(self) -> bool:
        small = self.store.size <= _SMALL_TABLE_BYTES
        return self._row_by_row or bool(self.batch_transform) or not small

    def steps_per_job(self) -> int:
        """Plain tables are gathered a slab at a time, and batches are views of the slab."""
        if self._row_by_row or self.batch_transform or not self.pace.row_bytes:
            return 1
        rows = min(_SLAB_ROWS, int(_SLAB_BYTES / self.pace.row_bytes))
        return max(1, min(rows // self.schedule.batch_size, _SLAB_VIEWS // self.pace.arrays))

    def steps_per_run(self) -> int:
        """Rows that need work of their own are gathered for many jobs at once."""
        if not self._row_by_row:
            return self.steps_per_job()
        rows = min(_GATHERED_ROWS, _SLAB_BYTES * self.store.height // max(1, self.store.size))
        return max(1, rows // self.schedule.batch_size)

    def starters(self, runs: Iterable[Run], loop: Loop) -> Iterator[tuple[Run, Starter]]:
        for run in runs:
            # A rank with nothing but padding decodes one row, for the shapes.
            positions = run.positions() if run.size else np.array([run.start])
            if not self._row_by_row:
                yield run, partial(self._slab_job, run, self.order.rows(run.epoch, positions), loop)
                continue
            rows, size = self._gather(run.epoch, positions), max(1, run.size)
            for index in range(run.steps):
                step = run._replace(start=run.start + index * run.span, steps=1)
                part = rows.part(index * size, (index + 1) * size)
                yield step, partial(self._row_job, step, part, loop)

    def _slab_job(self, run: Run, rows: Values, loop: Loop, spread: int) -> Job[Made]:
        return Job([], partial(self._slab, run, rows, loop.convert))

    def _slab(self, run: Run, rows: Values, convert: Callable[[Any], Any]) -> Made:
        arrays = self.layout.tabular(self.store.take(rows))
        self._measure(arrays, len(rows))
        if run.steps == 1:
            return Made([self._finish(arrays, run.size, convert)], {})
        if self.schedule.last == "pad":
            arrays = pad_rows(arrays, len(rows), len(rows))
        return Made(_cut(convert(self.layout.split_target(arrays)), run.steps, run.size), {})

    def _gather(self, epoch: int, positions: Values) -> Rows:
        numbers = self.order.rows(epoch, positions)
        columns: dict[str, Any] = self.store.take(numbers)
        columns |= {name: listed(columns[name]) for name in self.layout.media}
        draws = self.order.draws(epoch, positions, self.media.draws if self.media else 0)
        return Rows(epoch, positions, numbers, draws, columns)

    def _row_job(self, run: Run, rows: Rows, loop: Loop, spread: int) -> Job[Made]:
        size = len(rows.numbers)
        count = max(1, min(size, max(spread, round(size * self.pace.row_seconds / _PART_SECONDS))))
        bounds = [size * index // count for index in range(count + 1)]
        work = self._work(rows, bounds, loop)
        parts = [partial(self._fill, work, *span) for span in itertools.pairwise(bounds)]
        return Job(parts, partial(self._worked, run, rows, work, loop))

    def _work(self, rows: Rows, bounds: list[int], loop: Loop) -> Decoding | Transforming:
        if self.transform is None:
            assert self.media is not None
            return Decoding(self.layout, self.media, rows, loop)
        return Transforming(
            self.transform, self.order, self.layout, self.media, rows, bounds, loop.stopped
        )

    def _fill(self, work: Decoding | Transforming, start: int, stop: int) -> None:
        began = time.perf_counter()
        work.fill(start, stop)
        self.pace.row_seconds = (time.perf_counter() - began) / (stop - start)

    def _worked(self, run: Run, rows: Rows, work: Decoding | Transforming, loop: Loop) -> Made:
        errors = _by_row(rows, work) if run.size else {}
        good = len(rows.numbers) - len(work.bad)
        real = good if run.size else 0
        position, height = int(rows.positions[-1]), self.store.height
        last = position + height
        while not good and len(errors) <= self.max_errors and self.schedule.world_size > 1:
            # Other ranks take this step, so this one must: with the next row that is good.
            if (position := position + 1) > last:
                raise next(iter(_by_row(rows, work).values()))
            rows = self._gather(run.epoch, np.array([position % height]))
            work = self._work(rows, [0, 1], loop)
            work.fill(0, 1)
            errors |= _by_row(rows, work)
            good = 1 - len(work.bad)
        if not good or len(errors) > self.max_errors:
            return Made([NOTHING], errors)
        arrays = work.arrays()
        self._measure(arrays, good)
        return Made([self._finish(arrays, real, loop.convert)], errors)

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


def _by_row(rows: Rows, work: Decoding | Transforming) -> dict[int, DataError]:
    numbers = {place: int(rows.numbers[place]) for place in sorted(work.bad)}
    return {number: work.bad[place].at(row=number) for place, number in numbers.items()}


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
    if hasattr(slab, "split"):  # a tensor
        return list(slab.split(size))
    return [slab[start : start + size] for start in range(0, steps * size, size)]
