"""Threads that read small files at once spend their time passing the GIL, so they take turns."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Read = Callable[[str], bytes]

_SMALL_BYTES = 1 << 15
# On slow storage reads must overlap: nobody waits for a thread that reads fewer files than this.
_PATIENCE_SECONDS, _LEAST_FILES = 0.02, 50


class Turns:
    """It steers threads, never the result."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files_are_small = False
        self._read_in_turn = 0

    @contextmanager
    def taking(self, read: Read) -> Iterator[Read]:
        """For a run of reads, through the function that this gives."""
        in_turn, largest = self._files_are_small and self._wait(), 0

        def watched(location: str) -> bytes:
            nonlocal largest
            content = read(location)
            self._read_in_turn += in_turn
            largest = max(largest, len(content))
            return content

        try:
            yield watched
        finally:
            self._files_are_small = 0 < largest < _SMALL_BYTES
            if in_turn:
                self._lock.release()

    def _wait(self) -> bool:
        while self._files_are_small:
            before = self._read_in_turn
            if self._lock.acquire(timeout=_PATIENCE_SECONDS):
                return True
            if self._read_in_turn - before < _LEAST_FILES:
                break
        return False
