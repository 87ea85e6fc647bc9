"""Batches as PyTorch tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from colds.errors import SchemaError
from colds.schema.kinds.base import Values

# PyTorch can hold the wider unsigned types, but has hardly an operation for them.
_SIGNED = {"uint16": np.int32, "uint32": np.int64}


class ToTorch:
    """Make this in the thread that trains: which GPU is current is that thread's setting."""

    def __init__(self) -> None:
        try:
            import torch
        except ImportError:
            raise SchemaError('to="torch" needs PyTorch: pip install torch') from None
        self._torch = torch
        self._device = torch.cuda.current_device() if torch.cuda.is_available() else None

    @property
    def pins(self) -> bool:
        return self._device is not None

    def pinned_empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Values:
        """An array to decode into, whose tensor then needs no copy."""
        like = self._torch.from_numpy(np.empty(0, dtype))
        with self._torch.cuda.device(self._device):
            array: Values = self._torch.empty(shape, dtype=like.dtype, pin_memory=True).numpy()
        return array

    def __call__(self, batch: Any) -> Any:
        if isinstance(batch, dict):
            return {key: self(value) for key, value in batch.items()}
        if type(batch) in (tuple, list):
            return type(batch)(map(self, batch))
        if not isinstance(batch, np.ndarray):
            return batch
        if batch.dtype.kind in "OSU":
            return batch.tolist()
        array = _usable(batch)
        if not self.pins:
            return self._torch.from_numpy(array)
        if not isinstance(array.base, self._torch.Tensor):
            # NumPy copies: `pin_memory` would start a team of threads under every worker.
            array, unpinned = self.pinned_empty(array.shape, array.dtype), array
            array[...] = unpinned
        # PyTorch keeps the memory until a transfer has ended only for the tensor that it made.
        return array.base


def _usable(array: Any) -> Any:
    if array.dtype.kind in "mM":
        return array.view(np.int64)
    if array.dtype.name in _SIGNED:
        return array.astype(_SIGNED[array.dtype.name])
    # A batch_transform may return a flipped or a read-only view.
    fits = array.flags.writeable and min(array.strides, default=0) >= 0
    return array if fits else array.copy()
