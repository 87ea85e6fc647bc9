"""Consecutive files that are written alike are read as one, so small ones cost little.

A reader takes part by having a `shape`, and `blocks_with(others, wanted)` for those that share it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from colds.table.formats.base import Block, Reader, Wanted


def shape_of(reader: Reader) -> object:
    """Equal for such shards, and for nothing else."""
    return getattr(reader, "shape", None) or object()


def blocks_of(alike: Sequence[Any], wanted: Wanted) -> Iterator[Callable[[], Block]]:
    first, *others = alike
    yield from first.blocks_with(others, wanted) if others else first.blocks(wanted)
