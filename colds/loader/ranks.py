"""Which of how many processes this one is."""

from __future__ import annotations

import os
import sys
from typing import Literal

from colds.errors import SchemaError


def resolve_ranks(rank: int | None, world_size: int | Literal["auto"] | None) -> tuple[int, int]:
    found_rank, found_size = _from_launcher()
    if world_size is None and (found_size > 1 or rank):
        raise SchemaError(
            'This process is one of several. Pass world_size="auto" (or rank and world_size) to '
            "give each its own rows, or world_size=1 to give each all of them."
        )
    size = found_size if world_size == "auto" else 1 if world_size is None else world_size
    if rank is None:
        rank = 0 if size == 1 else found_rank if size == found_size else None
    if not isinstance(size, int) or not isinstance(rank, int) or not 0 <= rank < size:
        raise SchemaError(
            f"rank must be a number from 0 to world_size - 1; got {rank} of {size!r}."
        )
    return rank, size


def _from_launcher() -> tuple[int | None, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    rank = os.environ.get("RANK")
    return int(rank) if rank else None, int(os.environ.get("WORLD_SIZE") or 1)
