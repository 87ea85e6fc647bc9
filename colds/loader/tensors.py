"""Batches as PyTorch tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from colds.errors import SchemaError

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

    def __call__(self, batch: Any) -> Any:
        if isinstance(batch, dict):
            return {key: self(value) for key, value in batch.items()}
        if type(batch) in (tuple, list):
            return type(batch)(map(self, batch))
        if not isinstance(batch, np.ndarray):
            return batch
        if batch.dtype.kind in "OSU":
            return batch.tolist()
        tensor = self._torch.from_numpy(_usable(batch))
        if self._device is None:
            return tensor
        with self._torch.cuda.device(self._device):
            return tensor.pin_memory()


def _usable(array: Any) -> Any:
    if array.dtype.kind in "mM":
        return array.view(np.int64)
    if array.dtype.name in _SIGNED:
        return array.astype(_SIGNED[array.dtype.name])
    # A batch_transform may return a flipped or a read-only view.
    fits = array.flags.writeable and min(array.strides, default=0) >= 0
    return array if fits else array.copy()
