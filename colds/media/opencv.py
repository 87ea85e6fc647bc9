"""Keep OpenCV's own threads out of the way of the workers, and only while those work."""

from __future__ import annotations

import threading

import cv2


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
