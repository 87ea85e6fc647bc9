"""Memory for batches. Fresh pages cost as much as filling them, so dropped batches are reused."""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from colds.schema.kinds.base import Values

Allocate = Callable[[tuple[int, ...], np.dtype[Any]], Values]

_WORTH_REUSING = 1 << 18
_SPARES = 2
_ALIGNMENT = 64  # what JAX and TensorFlow need to take an array without a copy


class Buffers:
    """Hands out a block again only once no array, view or tensor refers to it."""

    def __init__(self) -> None:
        self._spare: deque[Values] = deque(maxlen=_SPARES)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Values:
        count = math.prod(shape)
        size = count * dtype.itemsize
        if size < _WORTH_REUSING:
            return np.empty(shape, dtype)
        try:
            block = self._spare.pop()
        except IndexError:
            block = None
        if block is None or not size <= len(block) <= 2 * size:
            block = np.empty(size + _ALIGNMENT, np.uint8)
            block = block[-block.ctypes.data % _ALIGNMENT :]
        # Behind a memoryview, `owner` and not `block` is the base of every later view.
        owner = np.frombuffer(block.data, dtype, count)
        weakref.finalize(owner, _give_back, weakref.ref(self._spare), block).atexit = False
        return owner.reshape(shape)


def _give_back(spare: weakref.ref[deque[Values]], block: Values) -> None:
    if (blocks := spare()) is not None:
        blocks.append(block)
