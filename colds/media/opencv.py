"""What OpenCV is quick at, and how its own threads are kept out of the workers' way."""

from __future__ import annotations

import threading
from typing import Any

import cv2
import numpy as np

_NATIVE = frozenset(map(np.dtype, ("uint8", "uint16", "float32")))


def is_native(dtype: np.dtype[Any], channels: int) -> bool:
    """Whether OpenCV's quick code takes such pixels."""
    return dtype in _NATIVE and channels in (1, 3, 4)


class _OneThread:
    """OpenCV's thread count is process-wide, so the last worker to leave gives the user's back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._users_count = 1

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._users_count = cv2.getNumThreads()
                if self._users_count != 1:
                    cv2.setNumThreads(1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside and self._users_count != 1 and cv2.getNumThreads() == 1:
                cv2.setNumThreads(self._users_count)


one_thread = _OneThread()
