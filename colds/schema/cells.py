"""Operations on raw cells that all kinds share."""

from __future__ import annotations

import re
from functools import lru_cache

import polars as pl

from colds.schema.csv_options import CsvOptions, Spellings


def keep_where(condition: pl.Series, cells: pl.Series) -> pl.Series:
    """`cells`, with null where `condition` is not true."""
    # A name such as `^a$` would be taken for a pattern.
    kept = pl.when(condition.alias("")).then(cells.alias(""))
    return pl.select(kept).to_series().alias(cells.name)


def trim(text: pl.Series) -> pl.Series:
    """Text without white space at its ends; null where nothing is left."""
    text = text.alias("").str.strip_chars().alias(text.name)
    filled = text != ""
    return text if filled.all() else keep_where(filled, text)


def as_text(cells: pl.Series) -> pl.Series:
    """Typed cells as a text file would hold them; null where they have no such form."""
    if cells.dtype.is_float():
        return cells.cast(pl.String).str.strip_suffix(".0")
    try:
        return cells.cast(pl.String, strict=False)
    except pl.exceptions.PolarsError:
        return nulls(cells, pl.String())


def nulls(like: pl.Series, dtype: pl.DataType) -> pl.Series:
    return pl.Series(like.name, dtype=dtype).clear(len(like))


def plain_numbers(text: pl.Series, csv: CsvOptions) -> pl.Series:
    """Numbers without thousands marks and with a decimal point; null where a mark is misplaced."""
    text = text.str.replace("\u2212", "-", literal=True)  # the typographic minus
    if csv.thousands:
        # Spreadsheets group with one of the no-break spaces where people would type a space.
        mark = r"\s" if csv.thousands.isspace() else re.escape(csv.thousands)
        grouped = rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+({re.escape(csv.decimal)}\d*)?$"
        fine = text.str.contains(grouped) | ~text.str.contains(mark)
        text = keep_where(fine, text.str.replace_all(mark, ""))
    if csv.decimal != ".":
        pointless = ~text.str.contains(".", literal=True)
        text = keep_where(pointless, text.str.replace(csv.decimal, ".", literal=True))
    return text


def blank_marks(
    cells: pl.Series, marks: Spellings, csv: CsvOptions, numeric: bool = False
) -> pl.Series:
    """Null in place of the spellings of missing. Numbers match by value."""
    if not marks:
        return cells
    words, numbers = _parse_marks(marks, csv, numeric or cells.dtype.is_numeric())
    if cells.dtype == pl.String:
        missing = cells.is_in(words)
        if numbers:
            values = plain_numbers(cells, csv).cast(pl.Float64, strict=False)
            missing |= values.is_in(numbers).fill_null(False)
    elif cells.dtype.is_numeric() and numbers:
        # In the cells' own precision: -999.9 is another number as float32.
        dtype = pl.Float32 if cells.dtype in (pl.Float16, pl.Float32) else pl.Float64
        missing = cells.cast(dtype).is_in(pl.Series(numbers).cast(dtype).implode())
    else:
        return cells
    return keep_where(~missing, cells) if missing.any() else cells


@lru_cache(maxsize=256)
def _parse_marks(marks: Spellings, csv: CsvOptions, numeric: bool) -> tuple[list[str], list[float]]:
    words = [mark.strip() for mark in marks if isinstance(mark, str)]
    numbers = [float(mark) for mark in marks if not isinstance(mark, str)]
    if numeric:
        spelled = plain_numbers(pl.Series(words, dtype=pl.String), csv)
        numbers += spelled.cast(pl.Float64, strict=False).drop_nulls().to_list()
    return words, numbers
