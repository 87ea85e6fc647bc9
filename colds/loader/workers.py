"""Threads that run jobs made of parts, and hand the results back in order. No media here."""

from __future__ import annotations

import queue
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from colds.errors import ColdsError
from colds.threads import Override

Result = TypeVar("Result")

# A worker needs the GIL several times for each image. Beside a training loop of plain Python it
# would wait 5 ms each time, and hardly work at all.
_short_turns = Override(
    lambda: round(sys.getswitchinterval() * 1e6),
    lambda microseconds: sys.setswitchinterval((microseconds + 0.5) / 1e6),
    most=200,
)


class Job(Generic[Result]):
    """Parts may run at once; whichever thread ends the last one goes on to `finish`."""

    def __init__(self, parts: Sequence[Callable[[], None]], finish: Callable[[], Result]) -> None:
        self.parts = list(parts) or [lambda: None]
        self._finish: Callable[[], Result] | None = finish
        self._failures: dict[int, BaseException] = {}
        self._waiting = len(self.parts)
        self._lock = threading.Lock()
        self._done = threading.Event()

    def run(self, index: int, stopped: bool = False) -> None:
        try:
            if stopped:
                raise ColdsError("The Loader was closed.")
            self.parts[index]()
        except BaseException as error:
            self._failures[index] = error
        with self._lock:
            self._waiting -= 1
            if self._waiting:
                return
        try:
            if self._finish is not None and not self._failures:
                self._result = self._finish()
        except BaseException as error:
            self._failures[0] = error
        self.parts, self._finish = [], None
        self._done.set()

    def result(self) -> Result:
        """Of several failures the first part's is raised, whichever came first in time."""
        self._done.wait()
        if self._failures:
            raise self._failures.pop(min(self._failures))
        return self._result


class Workers:
    """With a count of 0, jobs run in the thread that submits them."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.stopped = threading.Event()
        self._tasks: queue.SimpleQueue[tuple[Job[object], int] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        # Also runs at exit: a daemon thread that is still inside a codec then would abort Python.
        self.stop = weakref.finalize(self, _stop, self.stopped, self._tasks, self._threads)

    def submit(self, job: Job[Result]) -> Job[Result]:
        for index in range(len(job.parts)):
            if not self.count or self.stopped.is_set():
                job.run(index, self.stopped.is_set())
                continue
            self._tasks.put((job, index))  # type: ignore[arg-type]
            if len(self._threads) < self.count:
                thread = threading.Thread(
                    target=_work, args=(self._tasks, self.stopped), name="colds", daemon=True
                )
                thread.start()
                self._threads.append(thread)
        return job


def _work(
    tasks: queue.SimpleQueue[tuple[Job[object], int] | None], stopped: threading.Event
) -> None:
    with _short_turns:
        while task := tasks.get():
            task[0].run(task[1], stopped.is_set())
            del task  # an idle thread must not keep a batch alive


def _stop(
    stopped: threading.Event,
    tasks: queue.SimpleQueue[tuple[Job[object], int] | None],
    threads: list[threading.Thread],
) -> None:
    stopped.set()
    for _ in threads:
        tasks.put(None)
    if threading.current_thread() not in threads:  # the garbage collector runs in any thread
        for thread in threads:
            thread.join()
