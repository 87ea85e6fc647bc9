"""What OpenCV is quick at, and how its own threads are kept out of the workers' way."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from colds.threads import Override

_NATIVE = frozenset(map(np.dtype, ("uint8", "uint16", "float32")))

one_thread = Override(cv2.getNumThreads, cv2.setNumThreads, 1)


def is_native(dtype: np.dtype[Any], channels: int) -> bool:
    """Whether OpenCV's quick code takes such pixels."""
    return dtype in _NATIVE and channels in (1, 3, 4)
