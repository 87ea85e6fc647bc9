"""Consecutive CSV files that are written alike are read as one, so small ones cost little."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import cast

from colds.table.csv import CsvReader
from colds.table.formats.base import Block, Reader, Wanted


def shape_of(reader: Reader) -> object:
    """Equal for such shards, and for nothing else."""
    return reader.shape if isinstance(reader, CsvReader) else object()


def blocks_of(alike: Sequence[Reader], wanted: Wanted) -> Iterator[Callable[[], Block]]:
    first, *others = alike
    if isinstance(first, CsvReader):
        return first.blocks_with(cast(list[CsvReader], others), wanted)
    return first.blocks(wanted)
