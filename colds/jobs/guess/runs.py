"""Runs of neighbouring columns that are one array, as the 784 pixels of a digit are."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from colds.jobs.guess.kinds import SMALLEST_SIDE, square_side
from colds.schema.cells import as_text, trim
from colds.table.csv import CsvReader
from colds.table.formats.base import Reader, Wanted
from colds.table.forms import Form, forms_of

_ROWS, _CELLS = 200, 400_000
_BYTES_A_CELL = 8
_SHORTEST = 256  # unless they are pixels, fewer columns than this keep their own names


class Run(NamedTuple):
    names: tuple[str, ...]
    dtype: pl.DataType  # that the first rows fit

    def values_in(self, frame: pl.DataFrame) -> list[pl.Series]:
        """The run's values, end to end for each dtype that they come in."""
        first = frame[self.names[0]]
        if self.names[1] not in frame:  # the reader has made an array of them
            return [first.reshape((-1,))]
        alike = defaultdict(list)
        for column in map(frame.get_column, self.names):
            alike[column.dtype].append(column)
        return [pl.concat(columns, rechunk=True) for columns in alike.values()]


def find_runs(reader: Reader, fields: Wanted, apart: Collection[str]) -> list[Run]:
    """Judged from the first rows. Columns in `apart` join no run."""
    if len(fields) < SMALLEST_SIDE**2:
        return []
    rows = max(min(_ROWS, _CELLS // len(fields)), 2)
    if isinstance(reader, CsvReader):
        block = reader.start(rows * len(fields) * _BYTES_A_CELL)
    else:
        block = next((parse() for parse in reader.blocks(fields)), None)
    if block is None or not block.frame.height:
        return []
    columns = [column for column in block.frame.head(rows).get_columns() if column.name in fields]
    texts = columns if reader.text else [as_text(column.alias("")) for column in columns]
    cells = trim(pl.concat(texts).alias("").rechunk())
    forms = np.bitwise_or.reduce(forms_of(cells).reshape(len(columns), -1), axis=1)
    numeric = Form.EMPTY | Form.INTEGER | Form.FRACTION | Form.NOT_FINITE
    values = cells.cast(pl.Float64, strict=False).to_numpy().reshape(len(columns), -1)
    names = [column.name for column in columns]
    stems = [re.sub(r"\d+", "", name) for name in names]
    numbered = len(set(stems)) < len(stems) / 2

    numbers = (forms | numeric.value == numeric.value).tolist()

    def key(index: int) -> str | None:
        fits = numbers[index] and names[index] not in apart
        return None if not fits else stems[index] if numbered else ""

    runs = []
    for stem, group in itertools.groupby(range(len(columns)), key):
        run = list(group)
        if stem is None or len(run) < SMALLEST_SIDE**2:
            continue
        as_bytes = (forms[run] == Form.INTEGER).all() and 0 <= values[run].min() <= values[
            run
        ].max() < 256
        if as_bytes and square_side(len(run) - 1):
            # One more than a square: the class is at whichever end varies, and stays small.
            first = np.unique(values[run[0]])
            last = np.unique(values[run[-1]])
            at_end = len(last) > 1 and (len(first) == 1 or last[-1] < first[-1])
            run = run[:-1] if at_end else run[1:]
        if len(run) >= _SHORTEST or (as_bytes and square_side(len(run))):
            runs.append(Run(tuple(names[i] for i in run), pl.UInt8() if as_bytes else pl.Float64()))
    return runs
