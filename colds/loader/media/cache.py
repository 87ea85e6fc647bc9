"""Pixels kept in memory between epochs.

Nothing is evicted: under shuffling, what fits first serves as well as any other part would.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from colds.media.picture import Header, Picture, Samples, Scale
from colds.schema.kinds.base import Values
from colds.threads import CGROUP

_CGROUP_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")
_MEMORY_WHERE_UNKNOWN = 4 << 30
_MOST_SLABS = 8
_ENTRY_BYTES = 1000  # Python's own memory for one picture


def default_cache_bytes() -> int:
    """A quarter of the memory that the machine or container has, shared by the local ranks."""
    memory = _MEMORY_WHERE_UNKNOWN
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in _CGROUP_LIMITS:
        if (CGROUP / name).exists() and (limit := (CGROUP / name).read_text().strip()) != "max":
            memory = min(memory, int(limit))
    return memory // 4 // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


class Budget:
    """The bytes that all caches of one loader may still take. Changes need the lock."""

    def __init__(self, size: int) -> None:
        self.left = size
        self.lock = threading.Lock()

    def take(self, size: int) -> bool:
        fits = size <= self.left
        if fits:
            self.left -= size
        return fits


class RowCache:
    """One column's sized pixels by table row, in slabs from which a batch is gathered at once."""

    def __init__(self, budget: Budget, table_rows: int) -> None:
        self._budget = budget
        # Zeroed and empty arrays take memory only where they are written.
        self._slab_of = np.zeros(table_rows, np.uint8)  # 0: not cached
        self._slot_of = np.zeros(table_rows, np.uint32)
        self._slabs: list[Values] = []
        self._used: list[int] = []
        self._loose: dict[int, Values] = {}  # rows whose shape is rare

    def holds(self, rows: Values) -> Values:
        held: Values = self._slab_of[rows] != 0
        return held

    def gather(self, rows: Values, most_bytes: int) -> Iterator[tuple[Values, Values]]:
        """Places among `rows`, all of which are held, and copies of their pixels."""
        slab_of, slots = self._slab_of[rows], self._slot_of[rows]
        for number, slab in enumerate(list(self._slabs), 1):
            places = np.flatnonzero(slab_of == number)
            step = max(1, most_bytes // slab[0].nbytes)
            for start in range(0, len(places), step):
                some = places[start : start + step]
                yield some, slab.take(slots[some], axis=0)
        if self._loose:
            for place in np.flatnonzero(slab_of > _MOST_SLABS):
                yield np.array([place]), self._loose[int(rows[place])][None].copy()

    def keep(self, rows: Values, stack: Values) -> None:
        row_bytes = stack[0].nbytes
        if self._budget.left < row_bytes:
            return
        with self._budget.lock:
            # A row may be drawn twice, in one batch or in two that are in flight.
            fresh = np.unique(rows, return_index=True)[1]
            fresh = fresh[self._slab_of[rows[fresh]] == 0][: self._budget.left // row_bytes]
            if not len(fresh):
                return
            number = self._slab_for(stack)
            if number is None:
                for place in fresh:
                    if self._budget.take(row_bytes + _ENTRY_BYTES):
                        self._loose[int(rows[place])] = stack[place].copy()
                        self._slab_of[rows[place]] = _MOST_SLABS + 1
                return
            self._budget.take(len(fresh) * row_bytes)
            start = self._used[number]
            self._used[number] = stop = start + len(fresh)
            stack.take(fresh, axis=0, out=self._slabs[number][start:stop], mode="clip")
            self._slot_of[rows[fresh]] = np.arange(start, stop)
            self._slab_of[rows[fresh]] = number + 1  # last, since readers take no lock

    def _slab_for(self, stack: Values) -> int | None:
        for number, slab in enumerate(self._slabs):
            if slab.shape[1:] == stack.shape[1:] and slab.dtype == stack.dtype:
                return number
        if len(self._slabs) == _MOST_SLABS:
            return None
        capacity = min(len(self._slab_of), self._budget.left // stack[0].nbytes)
        self._used.append(0)
        self._slabs.append(np.empty((capacity, *stack.shape[1:]), stack.dtype))
        return len(self._slabs) - 1


class PictureCache:
    """Files as decoded, for augmentations that show another part of them each epoch."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._pictures: dict[Hashable, tuple[Header, dict[Scale, Samples]]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._pictures

    def recall(self, key: Hashable, reopen: Callable[[], Picture]) -> Picture:
        """A JPEG that is needed at a scale that is not kept is read again."""
        header, decoded = self._pictures[key]
        return Picture(header, lambda scale: reopen().samples(scale), dict(decoded))

    def keep(self, key: Hashable, picture: Picture) -> None:
        with self._budget.lock:
            known = self._pictures[key][1] if key in self._pictures else {}
            fresh = [samples for scale, samples in picture.decoded.items() if scale not in known]
            size = sum(samples.values.nbytes + _ENTRY_BYTES for samples in fresh)
            if fresh and self._budget.take(size):
                self._pictures[key] = picture.header, picture.decoded | known
