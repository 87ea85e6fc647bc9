"""A table's good rows, block by block, with the errors of the others."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from colds.errors import DataError, Skips
from colds.loader.media import MediaColumns
from colds.schema.cells import trim
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster
from colds.schema.numbers import all_finite
from colds.schema.schema import Schema
from colds.table.convert import Converter, Problem, refused
from colds.table.features import pixel_kinds
from colds.table.formats.base import Block
from colds.table.io_source import frame_of
from colds.table.sources import Table
from colds.table.stream import good_rows, stream

_PIXEL_ROWS = 256


@dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame
    _place: Callable[[int], dict[str, Any]]
    _in_block: Values  # each row's number there
    # Of the cells of each column, in bad rows too and before any default: missing ones, and all.
    missing: dict[str, tuple[int, int]]

    def place(self, row: int) -> dict[str, Any]:
        return self._place(int(self._in_block[row]))

    def slice(self, first: int, count: int) -> Rows:
        """The counts of missing cells stay with the first row."""
        some, missing = slice(first, first + count), {} if first else self.missing
        return Rows(self.frame[some], self._place, self._in_block[some], missing)


def good_rows_of(table: Table, errors: list[DataError], count: bool) -> Iterator[Rows]:
    """Each file's, as far as it can be read. `count` asks for the missing cells."""
    schema, names = table.schema, table.names
    picky = [name for name in schema.batched if _may_refuse(schema, name)]
    drawn = pixel_kinds(schema)
    counted = list(schema) if count else []

    def process(converter: Converter, block: Block) -> tuple[Rows, list[Problem]]:
        values, problems = converter.convert(block)
        for name in picky:
            column = values[name].alias("")  # Polars takes a name such as `^a$` for a pattern
            lost = schema[name].encode(column, name in schema.targets).is_null()
            refused(name, schema[name], column, lost, problems)
        for name, kind in drawn.items():
            problems += _pixel_problems(name, kind, values[name])
        good = good_rows(block, problems)
        frame = frame_of([values[name] for name in names], len(good))
        missing = {name: _missing(converter, block, values[name]) for name in counted}
        frame = frame.filter(good) if problems else frame
        return Rows(frame, block.place, np.flatnonzero(good), missing), problems

    # Small files are read much faster together; but one that cannot be read ends such a run.
    done = 0
    if len(table.parts) > 1:
        skips = Skips(math.inf, log=False)
        with suppress(DataError):
            for rows in stream(table, names, skips, process):
                done += rows.frame.height
                yield rows
            errors += skips.errors
            return
    for part in table.parts:
        skips = Skips(math.inf, log=False)
        try:
            for rows in stream(replace(table, parts=[part]), names, skips, process):
                if not done or done < rows.frame.height:
                    yield rows.slice(done, rows.frame.height)
                done = max(0, done - rows.frame.height)
        except DataError as error:
            skips.add(error)
        errors += (error.at(path=part.path) for error in skips.errors)


def _may_refuse(schema: Schema, name: str) -> bool:
    """Whether a Loader could refuse a value that the table takes. Media are judged apart."""
    kind = schema[name]
    doubtful = kind.nullable or kind.may_refuse(name in schema.targets)
    return doubtful and not kind.needs_fit and not isinstance(kind, Media)


def _pixel_problems(name: str, kind: Raster, cells: pl.Series) -> Iterator[Problem]:
    """Those of pixels in the table, from batches at their own size."""
    columns = MediaColumns({name: kind.replace(size=None, fit="stretch", resize=None)})
    for first in range(0, len(cells), _PIXEL_ROWS):
        rows = np.arange(first, min(first + _PIXEL_ROWS, len(cells)))
        batch = columns.start({name: cells[rows].alias("")}, rows, np.empty((len(rows), 0)))
        batch.fill(0, len(rows))
        if reasons := {first + place: error.reason for place, error in batch.errors.items()}:
            yield Problem(name, sorted(reasons), reasons.__getitem__, derived=True)


def _missing(converter: Converter, block: Block, values: pl.Series) -> tuple[int, int]:
    part = converter.part
    kind = converter.table.schema[values.name].stored
    kind = kind.element if values.name in part.match.spread else kind
    fields = [block.frame[field] for field in part.match.fields.get(values.name, ())] or [values]
    count = 0
    for cells in fields:
        if cells.dtype == pl.String and not block.trimmed:
            cells = trim(cells)
        count += kind.without_marks(cells, part.origin).null_count()
    if values.dtype.is_float() and not all_finite(values):
        count += int(values.is_nan().sum())
    return count, len(values) * len(fields)
