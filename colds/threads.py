"""Ordered, bounded work in threads."""

from __future__ import annotations

import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CGROUP = Path("/sys/fs/cgroup")


class Override:
    """Lowers a process-wide setting. The last thread to leave gives the user's back."""

    def __init__(self, get: Callable[[], int], set: Callable[[int], object], most: int) -> None:
        self._get, self._set, self._most = get, set, most
        self._lock = threading.Lock()
        self._inside = 0
        self._users = most

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._users = self._get()
                if self._users > self._most:
                    self._set(self._most)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside and self._users > self._most == self._get():
                self._set(self._users)


def usable_cpus() -> int:
    """This process's share of the CPUs: affinity, container quota and ranks on the same host."""
    machine = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else machine
    local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return max(1, min(allowed, int(min(machine, _cpu_quota(CGROUP)) / local_ranks)))


@cache
def _cpu_quota(cgroup: Path) -> float:
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            return math.inf if quota in ("max", "-1") else math.ceil(int(quota) / int(period))
    return math.inf


def map_ordered(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `map`, with a few items in flight. Errors, also those of `items`, come in order."""
    tasks = _tasks(function, items)
    first = list(itertools.islice(tasks, 2))
    # Starting a thread takes longer than a small table does. But a query calls from one of
    # Polars' threads, whose stack is too small for Python's limit on recursion.
    if len(first) < 2 and threading.current_thread() is threading.main_thread():
        yield from (task() for task in first)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="colds")
    try:
        pending.extend(map(pool.submit, first))
        del first
        while pending:
            pending.extend(map(pool.submit, itertools.islice(tasks, workers + 1 - len(pending))))
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _tasks(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Callable[[], Result]]:
    try:
        for item in items:
            yield partial(function, item)
    except Exception as error:
        failure: Future[Result] = Future()
        failure.set_exception(error)
        yield failure.result
