"""Which positions of the global order make each step of each rank."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from colds.errors import SchemaError
from colds.schema.kinds.base import Values

Last = Literal["keep", "drop", "wrap", "pad"]


class Run(NamedTuple):
    """Equal steps in a row. Positions count from the start of `epoch`, past its end to borrow."""

    epoch: int
    start: int
    steps: int
    span: int  # positions that all ranks together take in a step
    offset: int  # where this rank's begin within those
    size: int  # how many this rank takes

    def positions(self) -> Values:
        firsts = self.start + self.offset + self.span * np.arange(self.steps)
        return (firsts[:, None] + np.arange(self.size)).ravel()


@dataclass(frozen=True)
class Schedule:
    rows: int
    batch_size: int
    last: Last
    rank: int
    world_size: int

    @property
    def _span(self) -> int:
        return self.batch_size * self.world_size

    def check(self, start: int = 0) -> None:
        """Refuse an epoch, or the rest of one, that cannot be dealt out."""
        left = self.rows - start
        if self.last == "drop" and not start and 0 < left < self._span:
            raise SchemaError(
                f'last="drop" would drop all {left} rows, since a step takes {self._span}. '
                "Lower batch_size, or choose another last."
            )
        if self.last == "keep" and self._tail(left) is None:
            raise SchemaError(
                f"{left} rows cannot give each of {self.world_size} ranks the same number of "
                f'batches of at most {self.batch_size}. Choose last="pad", "wrap" or "drop".'
            )

    def _tail(self, left: int) -> list[int] | None:
        """The spans of the short steps that end an epoch; None if a rank would get no row."""
        rest = left % self._span
        if not rest or rest >= self.world_size:
            return [rest] if rest else []
        if left < self._span or self.batch_size == 1:
            return None
        both = self._span + rest
        return [both - both // 2, both // 2]

    def steps(self, epochs: int) -> int:
        if self.last == "wrap":
            return -(-self.rows * epochs // self._span)
        return epochs * (
            self.rows // self._span if self.last == "drop" else -(-self.rows // self._span)
        )

    def after(self, epoch: int, position: int) -> tuple[int, int]:
        """The epoch and position of the next step, once `position` rows have been taken."""
        if self.last == "drop" and self.rows - position < self._span:
            return epoch + 1, 0
        return epoch + position // self.rows, position % self.rows

    def runs(
        self, epoch: int, start: int, stop_epoch: float, most_steps: Callable[[], int]
    ) -> Iterator[Run]:
        while self.rows and epoch < stop_epoch:
            left = self.rows - start
            # Without `_tail`'s evening out, padding gives some ranks a batch of nothing else.
            short = self._tail(left) if self.last in ("keep", "pad") else []
            short = [left % self._span] if short is None else short
            full = (
                -(-left // self._span) if self.last == "wrap" else (left - sum(short)) // self._span
            )
            while full:
                steps = min(full, most_steps())
                yield self._run(epoch, start, steps, self._span)
                start, full = start + steps * self._span, full - steps
            for span in short:
                yield self._run(epoch, start, 1, span)
                start += span
            epoch, start = self.after(epoch, start)

    def _run(self, epoch: int, start: int, steps: int, span: int) -> Run:
        size, larger = divmod(span, self.world_size)
        offset = self.rank * size + min(self.rank, larger)
        return Run(epoch, start, steps, span, offset, size + (self.rank < larger))
