"""`Loader`: rows in, batches out."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import cloudpickle
import numpy as np

from colds.errors import DataError, Skips
from colds.forks import refuse_forked
from colds.loader.batches import NOTHING, Batches, Made
from colds.loader.decoding import Loop
from colds.loader.prefetch import prefetched
from colds.loader.prepare import Hooks, LoaderOptions, read_table
from colds.loader.ranks import resolve_ranks
from colds.loader.schedule import Last, Run
from colds.loader.state import Cursor, fingerprint, read_state, write_state
from colds.loader.tensors import ToTorch
from colds.loader.transforming import Transform
from colds.loader.workers import Workers
from colds.schema.schema import Location, Schema
from colds.table.declare import all_declared, refuse_embedded
from colds.table.encode import unencoded
from colds.table.sources import Source, open_table
from colds.threads import usable_cpus


class Loader:
    """Batches of a table's declared columns, decoded in threads. See docs/loader.md.

    Each `for` runs the next `epochs` epochs, and yields `(features, target)` or `features`.
    """

    def __init__(
        self,
        source: Source,
        schema: Schema | None = None,
        batch_size: int = 32,
        *,
        shuffle: bool = False,
        seed: int = 0,
        epochs: int | None = 1,
        last: Last = "keep",
        augment: Sequence[Any] = (),
        transform: Transform | None = None,
        batch_transform: Callable[[Any], Any] | None = None,
        keep: str | Sequence[str] = (),
        weights: str | None = None,
        root: Location | None = None,
        workers: int | None = None,
        prefetch: int | None = None,
        cache: bool | int = False,
        max_errors: int = 0,
        rank: int | None = None,
        world_size: int | Literal["auto"] | None = None,
        to: Literal["numpy", "torch"] = "numpy",
    ) -> None:
        self.options = LoaderOptions(
            batch_size=batch_size, shuffle=shuffle, seed=seed, epochs=epochs, last=last,
            keep=(keep,) if isinstance(keep, str) else tuple(keep), weights=weights,
            workers=workers, prefetch=prefetch, cache=cache, max_errors=max_errors, to=to,
        )  # fmt: skip
        self._hooks = Hooks(augment, transform, batch_transform)
        self.rank, self.world_size = resolve_ranks(rank, world_size)
        self._table = open_table(source, schema, root, repeatable=self.world_size > 1)
        undeclared = schema is None and not len(self._table.schema)
        if undeclared:
            self._table = all_declared(self._table, but=self.options.plain_columns)
        self.schema = self._table.schema
        self._active: weakref.WeakSet[Workers] = weakref.WeakSet()
        self.reset()
        if to == "torch":
            ToTorch()  # refuses now if PyTorch is absent
        if self.rows and undeclared:  # `rows` reads the table, so that its errors are raised here
            refuse_embedded(self._batches.store.take(np.arange(1)), self.schema.batched)

    @cached_property
    def _batches(self) -> Batches:
        """Read the table. Again after `close`, and in a process that unpickled this Loader."""
        refuse_forked()
        self._skips = Skips(self.options.max_errors)
        self._skipped_rows: set[int] = set()
        ranks = self.rank, self.world_size
        return read_table(self._table, self.options, self._hooks, ranks, self._skips)

    # Iterating

    def __iter__(self) -> Generator[Any, None, None]:
        refuse_forked()
        epoch, row, first = self._next_start()
        stop = math.inf if self.options.epochs is None else first + self.options.epochs
        self._cursor, self._resuming = Cursor(epoch, row, first), False
        turn = self._turn = object()  # of loops that overlap, the latest keeps the place
        after = self._batches.schedule.after
        for run, made in self._made(epoch, row, stop, self.options.prefetch):
            self._skip(made)
            made.batches.reverse()
            for taken in range(
                run.start + run.span, run.start + run.span * run.steps + 1, run.span
            ):
                if self._turn is turn:
                    epoch, row = after(run.epoch, taken)
                    ended = epoch >= stop
                    self._cursor = (
                        Cursor(int(stop), 0, int(stop)) if ended else Cursor(epoch, row, first)
                    )
                if made.batches[-1] is NOTHING:
                    continue
                yield made.batches.pop()

    def _next_start(self) -> Cursor:
        epoch, row, first = self._cursor
        epochs = self.options.epochs
        if self._resuming:
            return Cursor(epoch, row, first if epochs and epoch < first + epochs else epoch)
        return Cursor(epoch + bool(row), 0, epoch + bool(row))

    def _made(
        self, epoch: int, row: int, stop: float, prefetch: int | None
    ) -> Generator[tuple[Run, Made], None, None]:
        batches = self._batches
        count = self.options.workers
        workers = Workers(usable_cpus() * batches.worth_threads if count is None else count)
        self._active.add(workers)
        loop = Loop(lambda batch: batch, None, workers.stopped)
        if self.options.to == "torch":
            convert = ToTorch()
            straight = convert.pins and self._hooks.batch_transform is None
            loop = Loop(convert, convert.pinned_empty if straight else None, workers.stopped)
        try:
            runs = batches.schedule.runs(epoch, row, stop, batches.steps_per_run)
            yield from prefetched(batches, batches.starters(runs, loop), workers, prefetch)
        finally:
            workers.stop()

    def _skip(self, made: Made) -> None:
        for row, error in made.errors.items():
            if row not in self._skipped_rows:
                self._skips.add(error)
                self._skipped_rows.add(row)
        if len(self._skipped_rows) == self._batches.store.height:
            raise self._skips.errors[-1]

    def peek(self) -> Any:
        """The batch that the next `for` starts with. It moves nothing."""
        refuse_forked()
        epoch, row, _ = self._next_start()
        for _, made in self._made(epoch, row, epoch + 1, prefetch=0):
            if made.batches[0] is not NOTHING:
                return made.batches[0]
            self._skip(made)
        raise DataError("there are no rows to make a batch of.")

    def __len__(self) -> int:
        """The batches of a whole `for`."""
        if self.options.epochs is None:
            raise TypeError("With epochs=None a Loader has no length; see steps_per_epoch.")
        return self._batches.schedule.steps(self.options.epochs)

    def __bool__(self) -> bool:
        return self.rows > 0

    @property
    def steps_per_epoch(self) -> int:
        return self._batches.schedule.steps(1)

    @property
    def rows(self) -> int:
        """The rows of an epoch, over all ranks."""
        return self._batches.store.height

    @property
    def epoch(self) -> int:
        """The epoch under way, from 0: the number of finished ones."""
        return self._cursor.epoch

    @property
    def skipped(self) -> list[DataError]:
        return list(self._skips.errors) if "_skips" in vars(self) else []

    # Its place

    def reset(self) -> None:
        """Go back to the start of epoch 0."""
        self._cursor, self._resuming, self._turn = Cursor(), False, object()

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was delivered. It is the same on every rank."""
        return write_state(self._cursor, self._identity)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Let the next `for` go on from there."""
        cursor = read_state(state, self._identity)
        self._batches.schedule.check(cursor.row)
        self._cursor, self._resuming, self._turn = cursor, True, object()

    @cached_property
    def _identity(self) -> dict[str, Any]:
        refuse_forked()
        weights, batches = self.options.weights, self._batches
        keys = self.schema.batched + [unencoded(name) for name in self.options.weight_columns]
        plain_order = "shuffled" if self.options.shuffle else "stored"
        return {
            "seed": self.options.seed,
            "order": f"weights:{weights}" if weights else plain_order,
            "rows": self.rows,
            "table": fingerprint(batches.store, keys, set(batches.layout.media)),
        }

    # Its resources

    def close(self) -> None:
        """Stop the threads, and free the table and the cache. Further use reads the table anew."""
        for workers in list(self._active):
            workers.stop()
        for name in ("_batches", "_identity"):
            vars(self).pop(name, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> bytes:
        """The source, not its rows. cloudpickle, so that a transform may be a lambda."""
        left_out = {"_batches", "_identity", "_active", "_skips", "_skipped_rows"}
        state: bytes = cloudpickle.dumps({k: v for k, v in vars(self).items() if k not in left_out})
        return state

    def __setstate__(self, state: bytes) -> None:
        refuse_forked()
        vars(self).update(cloudpickle.loads(state), _active=weakref.WeakSet())

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.options().items())
        ranks = f", rank={self.rank}, world_size={self.world_size}" * (self.world_size > 1)
        return (
            f"<Loader of {self.rows:,} rows in {self.steps_per_epoch:,} batches{options}{ranks}; "
            f"at epoch {self.epoch}, row {self._cursor.row:,}>\n{self.schema!r}"
        )
