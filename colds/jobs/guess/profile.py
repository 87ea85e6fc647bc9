"""What a column holds, gathered block by block in bounded memory."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import polars as pl

from colds.schema.cells import as_text, plain_numbers, trim
from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.base import Origin
from colds.schema.times import to_times
from colds.table.csv.guess import MARKS
from colds.table.forms import Form, forms_of, in_plain_notation

MOST_CLASSES = 1000

_SAMPLES = 64
_LIST = re.compile(r"[-+.\deE]+(\s+|\s*[,;|]\s*)(?:[-+.\deE]+(?:\s+|\s*[,;|]\s*)){6}")
_DAYS = [mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))]
_FORMATS = [day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")]


class Numbers:
    def __init__(self) -> None:
        self.lowest: list[float] = []  # the two smallest
        self.highest = -math.inf
        self.whole = True
        self.single = True  # float32 gives back every value as it is written

    def add(self, values: pl.Series) -> None:
        distinct = values.drop_nulls().unique().cast(pl.Float64)
        finite = distinct.filter(distinct.is_finite())
        self.whole &= len(finite) == len(distinct) and bool((finite == finite.floor()).all())
        if len(finite):
            self.lowest = sorted({*self.lowest, *finite.bottom_k(2)})[:2]
            self.highest = max(self.highest, finite.top_k(1)[0])
            if self.single:
                again = finite.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
                self.single = bool((again == finite).all())

    def within(self, low: float, high: float) -> bool:
        return bool(self.lowest) and low <= self.lowest[0] and self.highest <= high


class Grid:
    """The same count of numbers in every row: from many columns, or from a list in a cell."""

    def __init__(self, separator: str | None = None) -> None:
        self.separator = separator
        self.sizes: set[int] = set()
        self.numbers = Numbers()
        self.gaps = False
        self.sound = True

    def add_cells(self, cells: pl.Series) -> None:
        if self.separator == " ":
            cells = cells.str.replace_all(r"\s\s+", " ")
        if self.separator:
            cells = cells.str.split(self.separator)
        elif isinstance(cells.dtype, pl.Array):
            cells = (
                cells.reshape((len(cells), -1)).arr.to_list() if len(cells) else cells.arr.to_list()
            )
        self.sizes.update(cells.list.len().unique())
        self.sound &= len(self.sizes) <= 1 and 0 not in self.sizes
        if self.sound:
            self.add_values(cells.explode(empty_as_null=False))

    def add_values(self, values: pl.Series, csv: CsvOptions | None = None) -> None:
        self.gaps |= values.has_nulls()
        if values.dtype == pl.String:
            text = trim(values.unique())
            values = plain_numbers(text, csv or CsvOptions()).cast(pl.Float64, strict=False)
            self.sound &= values.null_count() == text.null_count()
            self.gaps |= text.has_nulls()
        self.sound &= values.dtype.is_numeric() or not len(values)
        if self.sound and len(values):
            self.numbers.add(values)


class Profile:
    """One column. `dtype` is None for delimited text, whose cells have no type of their own."""

    def __init__(self, dtype: pl.DataType | None) -> None:
        self.dtype = dtype
        self.rows = 0
        self.empty = 0
        self.marks: set[str] = set()
        self.forms = 0  # of the cells that are neither empty nor a mark
        self.distinct: set[str] | None = set()  # None: more than MOST_CLASSES
        self.longest = 0
        self.samples: list[tuple[Any, Origin]] = []
        self.numbers = Numbers()
        self.formats: list[str] | None = None  # the date formats that every cell fits
        self.grid: Grid | None = None

    def add(self, cells: pl.Series, origin: Origin) -> None:
        worded = isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)
        if worded:
            cells = trim(cells.cast(pl.String))
        self.rows += len(cells)
        self.empty += cells.null_count()
        cells = cells.drop_nulls()
        if worded or cells.dtype.is_numeric():
            cells = cells.unique(maintain_order=True)
            self._add_distinct(as_text(cells))
        if worded:
            self.marks.update(cells.filter(marked := cells.is_in(list(MARKS))))
            cells = cells.filter(~marked)
        if not len(cells):
            return
        if not self.samples:
            self._start(cells)
        if len(self.samples) < _SAMPLES:
            spread = cells.gather_every(len(cells) // _SAMPLES + 1)
            self.samples += [(cell, origin) for cell in spread.to_list()]
        if self.grid and self.grid.sound:
            self.grid.add_cells(cells)
        if cells.dtype.is_numeric():
            self.numbers.add(cells)
        elif worded:
            self._add_text(cells, origin.csv)

    def _start(self, cells: pl.Series) -> None:
        first = cells[0]
        if isinstance(cells.dtype, pl.List | pl.Array):
            self.grid = Grid()
        elif isinstance(first, str) and (listed := _LIST.match(first)):
            self.grid = Grid(listed[1].strip() or listed[1][0])
        elif isinstance(first, str) and re.match(r"\d\d?[/.-]\d\d?[/.-]\d{4}", first):
            self.formats = _FORMATS

    def _add_distinct(self, distinct: pl.Series) -> None:
        if self.distinct is not None:
            self.distinct.update(distinct.head(MOST_CLASSES + 1))
            if len(self.distinct) > MOST_CLASSES:
                self.distinct = None

    def _add_text(self, distinct: pl.Series, csv: CsvOptions) -> None:
        self.longest = max(self.longest, distinct.str.len_bytes().top_k(1)[0])
        if self.formats:
            moment = pl.Datetime("us")
            self.formats = [
                f for f in self.formats if not to_times(distinct, moment, f).has_nulls()
            ]
        if self.forms & Form.TEXT:
            return
        spelled = in_plain_notation(distinct, csv)
        self.forms |= int(np.bitwise_or.reduce(forms_of(spelled)))
        if not self.forms & Form.TEXT:
            self.numbers.add(spelled.cast(pl.Float64, strict=False))
