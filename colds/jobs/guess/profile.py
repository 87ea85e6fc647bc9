"""What a column holds, gathered block by block in bounded memory."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import polars as pl

from colds.schema.cells import as_text, plain_numbers, trim
from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.base import Origin, Values
from colds.schema.pixel_text import parse_pixel_cells
from colds.schema.times import to_times
from colds.table.csv.guess import MARKS
from colds.table.forms import Form, forms_of, in_plain_notation, is_settled, plainly_typed

MOST_CLASSES = 1000

_SAMPLES = 64
_LIST = re.compile(r"[-+.\deE]+(\s+|\s*[,;|]\s*)(?:[-+.\deE]+(?:\s+|\s*[,;|]\s*)){6}")
_DAYS = [mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))]
_FORMATS = [day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")]


class Numbers:
    def __init__(self, ranks_two: bool = True) -> None:
        self._ranks_two = ranks_two
        self.lowest: list[float] = []  # the smallest and, with `ranks_two`, the next
        self.highest = -math.inf
        self.whole = True
        self.single = True  # float32 gives back every value as it is written

    def add(self, values: pl.Series) -> None:
        numbers = values.drop_nulls().to_numpy()
        if numbers.dtype.kind not in "iu":
            numbers = values.drop_nulls().cast(pl.Float64).to_numpy()
            if not (finite := np.isfinite(numbers)).all():
                numbers, self.whole = numbers[finite], False
            self.whole = self.whole and bool((numbers == np.floor(numbers)).all())
        if not len(numbers):
            return
        low, high = numbers.min(), numbers.max()
        second = numbers.min(initial=high, where=numbers > low) if self._ranks_two else low
        self.lowest = sorted({*self.lowest, float(low), float(second)})[:2]
        self.highest = max(self.highest, float(high))
        self.single = self.single and _fit_float32(numbers, max(-float(low), float(high)))

    def within(self, low: float, high: float) -> bool:
        return bool(self.lowest) and low <= self.lowest[0] and self.highest <= high


def _fit_float32(numbers: Values, largest: float) -> bool:
    """Any six digits do. Only numbers that have more are written out to see."""
    if numbers.dtype.kind != "f" and largest <= 2**24:
        return True
    if largest < 1e6:
        scale = 10.0 ** (6 - len(str(int(largest))))
        numbers = numbers[np.rint(numbers * scale) / scale != numbers]
    for some in (numbers[:100], numbers[100:]):
        distinct = pl.Series(some).unique().cast(pl.Float64)
        if not (distinct.cast(pl.Float32).cast(pl.String).cast(pl.Float64) == distinct).all():
            return False
    return True


class Grid:
    """The same count of numbers in every row: from many columns, or from a list in a cell."""

    def __init__(self, separator: str | None = None) -> None:
        self.separator = separator
        self.sizes: set[int] = set()
        self.numbers = Numbers(ranks_two=False)
        self.gaps = False
        self.sound = True

    def add_cells(self, cells: pl.Series) -> None:
        if self.separator and (pixels := self._as_pixels(cells, self.separator)) is not None:
            self.add_values(pl.Series(pixels.ravel()))
            return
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

    def _as_pixels(self, cells: pl.Series, separator: str) -> Values | None:
        size = min(self.sizes, default=cells[0].count(separator) + 1)
        pixels = parse_pixel_cells(cells, separator, size)
        if pixels is not None:
            self.sizes.add(size)
        return pixels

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

    def add(self, cells: pl.Series, origin: Origin, trimmed: bool) -> None:
        cells = cells.alias("")  # Polars takes a name such as `^a$` for a pattern
        if isinstance(cells.dtype, pl.Categorical | pl.Enum):
            cells, trimmed = cells.cast(pl.String), False
        worded = cells.dtype == pl.String
        if worded and not trimmed:
            cells = trim(cells)
        self.rows += len(cells)
        self.empty += cells.null_count()
        cells = cells.drop_nulls()
        # Among many values, looking for twins costs more than it saves.
        if self.distinct is not None and (worded or cells.dtype.is_numeric()):
            cells = cells.unique(maintain_order=True)
            self.distinct.update(as_text(cells.head(MOST_CLASSES + 1)).to_list())
            if len(self.distinct) > MOST_CLASSES:
                self.distinct = None
        if worded and self._add_plain_numbers(cells, origin.csv):
            return
        if worded:
            self.marks.update(cells.filter(marked := cells.is_in(list(MARKS))))
            cells = cells.filter(~marked)
        if not len(cells):
            return
        if not self.samples:
            self._start(cells)
        if len(self.samples) < _SAMPLES // 2:
            spread = cells.gather_every(len(cells) // _SAMPLES + 1)
            self.samples += [(cell, origin) for cell in spread.to_list()]
        if self.grid and self.grid.sound:
            self.grid.add_cells(cells)
        if cells.dtype.is_numeric():
            self.numbers.add(cells)
        elif worded:
            self._add_text(cells, origin.csv)

    def _add_plain_numbers(self, cells: pl.Series, csv: CsvOptions) -> bool:
        """The quick way, for more of the numbers that the column has held so far."""
        plain = csv.has_plain_notation and len(self.samples) >= _SAMPLES // 2
        numbers = plainly_typed(cells, self.forms) if plain and len(cells) else None
        if numbers is not None:
            self.numbers.add(numbers)
        return numbers is not None

    def _start(self, cells: pl.Series) -> None:
        first = cells[0]
        if isinstance(cells.dtype, pl.List | pl.Array):
            self.grid = Grid()
        elif isinstance(first, str) and (listed := _LIST.match(first)):
            self.grid = Grid(listed[1].strip() or listed[1][0])
        elif isinstance(first, str) and re.match(r"\d\d?[/.-]\d\d?[/.-]\d{4}", first):
            self.formats = _FORMATS

    def _add_text(self, cells: pl.Series, csv: CsvOptions) -> None:
        self.longest = max(self.longest, cells.str.len_bytes().top_k(1)[0])
        if self.formats:
            moment = pl.Datetime("us")
            self.formats = [f for f in self.formats if not to_times(cells, moment, f).has_nulls()]
        if is_settled(self.forms):
            return
        spelled = in_plain_notation(cells, csv)
        self.forms |= int(np.bitwise_or.reduce(forms_of(spelled)))
        if self.forms & (Form.INTEGER | Form.LONG_INTEGER | Form.FRACTION | Form.NOT_FINITE):
            self.numbers.add(spelled.cast(pl.Float64, strict=False))
