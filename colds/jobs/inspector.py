"""Decode each row's media as a Loader would, to learn what is wrong with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from colds.errors import DataError
from colds.loader.media import MediaBatch, MediaColumns
from colds.schema.kinds.media import Media
from colds.schema.schema import Schema

Cells = Mapping[str, Any]
Form = tuple[tuple[int, ...], str]  # the shape and dtype that a cell has in a batch


class Verdict(NamedTuple):
    errors: list[DataError]
    forms: dict[str, Form]


def file_kinds(schema: Schema) -> dict[str, Media]:
    """The columns whose cells name or hold files."""
    kinds = {name: kind.stored for name, kind in schema.columns.items()}
    return {name: kind for name, kind in kinds.items() if isinstance(kind, Media)}


def files_of(cell: Any) -> list[Any]:
    """The files of a cell, which holds none, one or a sequence."""
    return [] if cell is None else cell if isinstance(cell, list) else [cell]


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


class Inspector:
    def __init__(self, schema: Schema) -> None:
        self.kinds = file_kinds(schema)
        self._batched = [name for name in schema.batched if name in self.kinds]
        self._together = MediaColumns({name: self.kinds[name] for name in self._batched})
        self._alone = {name: MediaColumns({name: kind}) for name, kind in self.kinds.items()}

    def start(self, row: int, cells: Cells) -> list[MediaBatch]:
        """Begin a row's reads. Columns that enter no batch need not agree with the others."""
        aside = [name for name in self.kinds if name not in self._batched]
        return [
            _start(self._together, [row], [cells]),
            *(
                _start(self._alone[name], [row], [cells])
                for name in aside
                if cells[name] is not None
            ),
        ]

    def finish(self, row: int, cells: Cells, started: list[MediaBatch]) -> Verdict:
        errors = [error for batch in started for error in _decode(batch, 1)]
        if not errors:
            arrays = started[0].arrays()
            forms = {name: (arrays[name].shape, arrays[name].dtype.name) for name in self._batched}
            return Verdict([], {name: forms[name] for name in forms if cells[name] is not None})
        # Decoding a row stops at its first bad file.
        for name, columns in self._alone.items():
            for file in files_of(cells[name]):
                errors += _decode(_start(columns, [row], [{name: file}]), 1)
        return Verdict(list({str(error): error for error in errors}.values()), {})

    def inspect(self, row: int, cells: Cells) -> Verdict:
        return self.finish(row, cells, self.start(row, cells))

    def misfit(self, name: str, rows: list[int], cells: list[Any]) -> DataError | None:
        """Why these cells of a column cannot share a batch, if they cannot."""
        batch = _start(self._alone[name], rows, [{name: cell} for cell in cells])
        _decode(batch, len(rows))
        try:
            batch.arrays()
        except DataError as error:
            return error
        return None


def _start(columns: MediaColumns, rows: list[int], cells: list[Cells]) -> MediaBatch:
    by_column = {name: [row[name] for row in cells] for name in columns.kinds}
    return columns.start(by_column, np.array(rows), np.empty((len(rows), 0)))


def _decode(batch: MediaBatch, rows: int) -> list[DataError]:
    batch.fill(0, rows)
    # A traceback would keep the file's bytes alive for as long as the error.
    return [error.at() for error in batch.errors.values()]
