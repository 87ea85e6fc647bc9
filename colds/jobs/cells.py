"""The media cells of a table, without decoding any."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from colds.schema.kinds.media import Media
from colds.schema.schema import Schema


def file_kinds(schema: Schema) -> dict[str, Media]:
    """The columns whose cells name or hold files."""
    kinds = {name: kind.stored for name, kind in schema.columns.items()}
    return {name: kind for name, kind in kinds.items() if isinstance(kind, Media)}


def files_of(cell: Any) -> list[Any]:
    """The files of a cell, which holds none, one or a sequence."""
    return [] if cell is None else cell if isinstance(cell, list) else [cell]


def size_of(contents: Mapping[str, Any]) -> int:
    """Of a row's cells that hold their files' bytes."""
    return sum([len(file) for cell in contents.values() for file in files_of(cell)])


def in_parts(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Frames of `rows` rows, the last perhaps fewer, each with the number of its first."""
    waiting, first_row = pl.DataFrame(), 0
    for frame in frames:
        waiting = waiting.vstack(frame) if waiting.height else frame
        while waiting.height >= rows:
            yield first_row, waiting.head(rows)
            waiting, first_row = waiting.slice(rows), first_row + rows
    if waiting.height:
        yield first_row, waiting


def locations_in(media: pl.DataFrame) -> list[str]:
    texts = (column for column in media if column.dtype in (pl.String, pl.List(pl.String)))
    return [file for column in texts for cell in column.to_list() for file in files_of(cell)]
