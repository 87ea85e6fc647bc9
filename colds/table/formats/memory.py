"""A table that is already in Polars."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from colds.table.formats.base import Block, Wanted
from colds.table.io_source import frames_of, pick
from colds.table.order import stable
from colds.table.plan import read_plan

_BLOCK_BYTES = 16 << 20


class MemoryReader:
    location = None
    text = False

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, repeatable: bool = False) -> None:
        self.fields = frame.collect_schema()
        self.query = frame if isinstance(frame, pl.LazyFrame) else None
        self._frame = (
            frame if isinstance(frame, pl.DataFrame) else stable(frame, repeatable=repeatable)
        )

    @property
    def root(self) -> str | None:
        return None if self.query is None else read_plan(self.query).root

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        first_row = 0
        for frame in self._frames(list(wanted)):
            yield partial(Block, frame, partial(_place, first_row))
            first_row += frame.height

    def _frames(self, names: list[str]) -> Iterator[pl.DataFrame]:
        if isinstance(self._frame, pl.LazyFrame):
            some = pl.selectors.by_name(names) if names else pl.first()
            return frames_of(self._frame.select(some))
        frame = pick(self._frame, names)
        blocks = int(frame.estimated_size()) // _BLOCK_BYTES + 1
        return frame.iter_slices(frame.height // blocks + 1)


def _place(first_row: int, row: int) -> dict[str, int]:
    return {"row": first_row + row}
