"""Runs of neighbouring columns that are one array, as the 784 pixels of a digit are."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from colds.jobs.guess.kinds import SMALLEST_SIDE, square_side
from colds.schema.cells import as_text, trim
from colds.table.forms import Form, forms_of

_ROWS = 200
_SHORTEST = 256  # unless they are pixels, fewer columns than this keep their own names


def find_runs(start: pl.DataFrame, apart: Collection[str]) -> list[list[str]]:
    """`start` holds a table's first rows. Columns in `apart` join no run."""
    start = start.head(_ROWS)
    if start.width < SMALLEST_SIDE**2 or not start.height:
        return []
    cells = trim(pl.concat([as_text(column.alias("")) for column in start], rechunk=True))
    forms = np.bitwise_or.reduce(forms_of(cells).reshape(start.width, -1), axis=1)
    numeric = Form.EMPTY | Form.INTEGER | Form.FRACTION | Form.NOT_FINITE
    values = cells.cast(pl.Float64, strict=False).to_numpy().reshape(start.width, -1)
    names = start.columns
    stems = [re.sub(r"\d+", "", name) for name in names]
    numbered = len(set(stems)) < len(stems) / 2

    def key(index: int) -> str | None:
        fits = forms[index] | numeric == numeric and names[index] not in apart
        return None if not fits else stems[index] if numbered else ""

    runs = []
    for stem, group in itertools.groupby(range(start.width), key):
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
            runs.append([names[index] for index in run])
    return runs
