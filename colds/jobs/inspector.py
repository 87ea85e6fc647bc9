"""Decode each row's media as a Loader would, to learn what is wrong with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from colds import files
from colds.errors import DataError
from colds.jobs.cells import file_kinds, files_of, locations_in
from colds.loader.media import MediaColumns
from colds.schema.kinds.base import Values
from colds.schema.schema import Schema
from colds.threads import map_ordered

Cells = dict[str, Any]
Row = tuple[int, Cells]
Read = Callable[[str], bytes]
Form = tuple[tuple[int, ...], str]  # the shape and dtype that a cell has in a batch

# Small pictures are decoded several rows at once, which is quicker.
_VALUES_AT_ONCE = 1 << 18


class Verdict(NamedTuple):
    row: int
    cells: Cells
    errors: list[DataError]
    forms: dict[str, Form]
    contents: Cells


class Inspector:
    def __init__(self, schema: Schema, *, keep: bool = False, presize: bool = False) -> None:
        """`keep` puts the files' bytes in the verdicts; `presize` sizes them first."""
        self.kinds = file_kinds(schema)
        self._keep, self._presize = keep, presize
        self._batched = [name for name in schema.batched if name in self.kinds]
        self._together = MediaColumns({name: self.kinds[name] for name in self._batched})
        self._alone = {name: MediaColumns({name: kind}) for name, kind in self.kinds.items()}

    def verdicts(
        self, first_row: int, frame: pl.DataFrame, threads: int, chunk_rows: int = 32
    ) -> Generator[Verdict, None, None]:
        """One for each row, in order."""
        media = frame.select(pl.selectors.by_name(self.kinds))
        chunks = (
            (first_row + number * chunk_rows, chunk, files.start_reads(locations_in(chunk)))
            for number, chunk in enumerate(media.iter_slices(chunk_rows))
        )
        with closing(map_ordered(lambda item: self._judge_chunk(*item), chunks, threads)) as judged:
            for verdicts in judged:
                yield from verdicts

    def misfit(self, name: str, rows: list[Row]) -> DataError | None:
        """Why a column's cells in these rows cannot share a batch, if they cannot."""
        try:
            _decode(self._alone[name], rows)
        except DataError as error:
            return error
        return None

    def _judge_chunk(self, first_row: int, chunk: pl.DataFrame, read: Read) -> list[Verdict]:
        rows = list(enumerate(chunk.iter_rows(named=True), first_row))
        verdicts: list[Verdict] = []
        count = 1
        while some := rows[len(verdicts) : len(verdicts) + count]:
            verdicts += self._judge(some, read)
            size = sum(math.prod(shape) for shape, _ in verdicts[-1].forms.values())
            count = max(1, _VALUES_AT_ONCE // size) if size else 1
        return verdicts

    def _judge(self, rows: list[Row], read: Read) -> list[Verdict]:
        try:
            fetched = [(row, self._fetch(cells, read)) for row, cells in rows]
            forms = self._forms(fetched)
        except DataError as error:
            if len(rows) > 1:
                return [verdict for row in rows for verdict in self._judge([row], read)]
            return [Verdict(*rows[0], self._errors(*rows[0]) or [error.at()], {}, {})]
        return [
            Verdict(
                row,
                cells,
                errors=[],
                forms={name: form for name, form in forms.items() if cells[name] is not None},
                contents=contents if self._keep else {},
            )
            for (row, cells), (_, contents) in zip(rows, fetched, strict=True)
        ]

    def _fetch(self, cells: Cells, read: Read) -> Cells:
        def fetch(name: str, cell: Any) -> Any:
            if cell is None or isinstance(cell, list):
                return cell and [fetch(name, file) for file in cell]
            content = read(cell) if isinstance(cell, str) else cell
            return self.kinds[name].presize(content) if self._presize else content

        return {name: fetch(name, cell) for name, cell in cells.items()}

    def _forms(self, rows: list[Row]) -> dict[str, Form]:
        """Columns that enter no batch need agree neither with the others nor among their rows."""
        arrays = _decode(self._together, rows)
        for name in self.kinds.keys() - self._batched:
            for row, cells in rows:
                if cells[name] is not None:
                    _decode(self._alone[name], [(row, cells)])
        return {name: (arrays[name].shape[1:], arrays[name].dtype.name) for name in self._batched}

    def _errors(self, row: int, cells: Cells) -> list[DataError]:
        """Bytes have no name, and a row stops at its first bad file, so each is tried again."""
        attempts = [(self._together, cells)] + [
            (columns, {name: file})
            for name, columns in self._alone.items()
            for file in files_of(cells[name])
        ]
        errors = {}
        for columns, some in attempts:
            try:
                _decode(columns, [(row, some)])
            except DataError as error:
                # A copy: the traceback would keep the file's bytes alive.
                errors[str(error)] = error.at()
        return list(errors.values())


def _decode(columns: MediaColumns, rows: list[Row]) -> dict[str, Values]:
    cells = {name: [cells[name] for _, cells in rows] for name in columns.kinds}
    batch = columns.start(cells, np.array([row for row, _ in rows]), np.empty((len(rows), 0)))
    batch.fill(0, len(rows))
    for error in batch.errors.values():
        raise error
    return batch.arrays()
