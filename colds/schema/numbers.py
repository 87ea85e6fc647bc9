"""Cells to numbers, without rounding, wrapping or overflowing in silence."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import polars as pl

from colds.errors import show
from colds.schema.cells import keep_where, nulls, plain_numbers
from colds.schema.csv_options import CsvOptions


def plainly(cells: pl.Series, dtype: pl.DataType, csv: CsvOptions) -> pl.Series | None:
    """The quick way: text in which every cell is a plain finite number. Otherwise None."""
    if csv.decimal != ".":
        return None
    values = cells.cast(dtype, strict=False)
    return values if values.null_count() == cells.null_count() and all_finite(values) else None


def all_finite(values: pl.Series) -> bool:
    """Also false, at no harm but time, when the sum alone overflows."""
    return not values.dtype.is_float() or math.isfinite(values.sum())


def to_numbers(cells: pl.Series, dtype: pl.DataType, csv: CsvOptions) -> pl.Series:
    """Null where a cell is not a number that `dtype` holds."""
    if cells.dtype == dtype:
        return cells
    text = cells.dtype == pl.String
    if text:
        cells = plain_numbers(cells, csv)
    elif not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return nulls(cells, dtype)
    values = cells.cast(dtype, strict=False)
    if dtype.is_float():
        if all_finite(values):
            return values
        infinite = cells.str.contains("(?i)inf") if text else cells.cast(pl.Float64).is_infinite()
        return keep_where(~values.is_infinite() | infinite, values)
    if text and values.null_count() > cells.null_count():
        whole = cells.str.replace(r"(\d)\.0*$", "$1").str.replace(r"^-0+$", "0")
        return whole.cast(dtype, strict=False)
    if cells.dtype.is_float() or cells.dtype.is_decimal():
        return keep_where(cells == cells.floor(), values)
    return values


def number_complaint(cell: Any, dtype: str, csv: CsvOptions) -> str:
    text = pl.Series([str(cell)])
    spelled = plain_numbers(text, csv) if isinstance(cell, str) else text
    number = spelled.cast(pl.Float64, strict=False)[0]
    if number is None:
        if re.fullmatch(r"[+-]?[\d.,'\s]*\d", str(cell)):
            return (
                f"{show(cell)} is not a number with the decimal mark {csv.decimal!r}. Say what "
                'its marks mean with the CSV options decimal and thousands, as decimal="," or '
                'thousands=",".'
            )
        return f"{show(cell)} is not a number ({dtype}). If it means missing, list it in na."
    limits = np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    if dtype.startswith("float") or (not limits.min < number < limits.max and number % 1 == 0):
        return (
            f"{show(cell)} is outside the range of {dtype}, {limits.min!s} to {limits.max!s}. "
            "Declare a wider type or, if it means missing, list it in na."
        )
    return f"{show(cell)} is not written as a whole number ({dtype}). Declare a float type."
