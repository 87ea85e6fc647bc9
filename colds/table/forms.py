"""How cells of text are spelled, and so which type holds them without losing anything."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np
import numpy.typing as npt
import polars as pl

from colds.schema.cells import plain_numbers, trim
from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.column import DTYPES
from colds.schema.numbers import all_finite
from colds.schema.times import to_times

Forms = npt.NDArray[np.uint16]


class Form(enum.IntFlag):
    """How a cell is spelled. A column has the union of its cells' forms."""

    EMPTY = enum.auto()
    INTEGER = enum.auto()
    LONG_INTEGER = enum.auto()  # past what a float64 holds exactly
    FRACTION = enum.auto()
    NOT_FINITE = enum.auto()  # nan or inf: a number only beside other numbers
    TRUTH = enum.auto()
    DATE = enum.auto()
    MOMENT = enum.auto()
    ZONED_MOMENT = enum.auto()
    TEXT = enum.auto()


_TYPES = (
    (Form.INTEGER | Form.LONG_INTEGER, "int64"),
    (Form.INTEGER | Form.FRACTION | Form.NOT_FINITE, "float64"),
    (Form.TRUTH, "bool"),
    (Form.DATE, "date"),
    (Form.DATE | Form.MOMENT, "datetime"),
    (Form.ZONED_MOMENT, "datetime"),
)
_NOT_ZERO = r"^[^eE]*[1-9]"
_CODE = r"^[+-]?0[0-9]|^\+[0-9]{7,}$"  # 007 and telephone numbers are not quantities
_FEW_CELLS = 5000
_DAY = r"^[1-9][0-9]{3}[-/][0-9]{2}[-/][0-9]{2}"
_TIME = r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?"
_TIMES = {
    Form.DATE: f"{_DAY}$",
    Form.MOMENT: f"{_DAY}{_TIME}$",
    Form.ZONED_MOMENT: f"{_DAY}{_TIME}(Z|[+-][0-9]{{2}}:?[0-9]{{2}})$",
}


@cache
def type_name(forms: int) -> str:
    """The type that holds cells of all these forms."""
    seen = forms & ~Form.EMPTY
    if seen in (0, Form.NOT_FINITE):
        return "string"
    return next((name for allowed, name in _TYPES if seen | allowed == allowed), "string")


@cache
def is_settled(forms: int) -> bool:
    """Whether the column is text, whatever else it holds."""
    return not any(forms & ~Form.EMPTY | allowed == allowed for allowed, _ in _TYPES)


def forms_of(cells: pl.Series) -> Forms:
    """The form of each trimmed cell. Each test sees only the cells that earlier ones left."""
    forms = np.full(len(cells), Form.EMPTY, np.uint16)
    rows, rest = np.flatnonzero(cells.is_not_null().to_numpy()), cells.drop_nulls()
    tests: list[Callable[[pl.Series], pl.Series]] = [_integers, _fractions, _truths]
    tests += (partial(_times, form=form) for form in _TIMES)
    if len(rest) > _FEW_CELLS:  # most are like the first
        tests.sort(key=lambda test: test(rest[:1])[0] is None)
    for test in tests:
        if len(rest):
            found = test(rest).fill_null(0).to_numpy().astype(np.uint16)
            forms[rows] = found
            rows, rest = rows[found == 0], rest.filter(found == 0)
    forms[rows] = Form.TEXT
    return forms


def _first_of(cells: pl.Series, *cases: tuple[Any, Form]) -> pl.Series:
    forms = [pl.when(case).then(pl.lit(form.value, pl.UInt16)) for case, form in cases]
    return cells.to_frame().select(pl.coalesce(forms)).to_series()


def _integers(cells: pl.Series) -> pl.Series:
    values = cells.cast(pl.Int64, strict=False)
    if values.null_count() == len(values):
        return values
    exact, quantity = values.is_between(-(2**53), 2**53), ~cells.str.contains(_CODE)
    return _first_of(
        cells, (quantity & exact, Form.INTEGER), (quantity & ~exact, Form.LONG_INTEGER)
    )


def _fractions(cells: pl.Series) -> pl.Series:
    values = cells.cast(pl.Float64, strict=False)
    other = cells.str.contains(f"{_CODE}|^[+-]?[0-9]+$")
    fraction = values.is_finite() & ~other
    if (values == 0).any():
        fraction &= (values != 0) | ~cells.str.contains(_NOT_ZERO)
    cases = [(fraction, Form.FRACTION)]
    if not all_finite(values):
        cases += [(values.is_not_null() & ~cells.str.contains("[0-9]"), Form.NOT_FINITE)]
    return _first_of(cells, *cases)


def _truths(cells: pl.Series) -> pl.Series:
    return _first_of(cells, (cells.str.contains("^(?i-u:true|false)$"), Form.TRUTH))


def _times(cells: pl.Series, form: Form) -> pl.Series:
    spelled = cells.str.contains(_TIMES[form])
    if spelled.any():
        spelled &= to_times(cells, pl.Datetime("us"), None).is_not_null()
    return _first_of(cells, (spelled, form))


def in_plain_notation(cells: pl.Series, csv: CsvOptions) -> pl.Series:
    """Numbers with a decimal point and no grouping. One in another notation is no number."""
    if csv.has_plain_notation:
        return cells
    plain = plain_numbers(cells, csv)
    is_number = (text.cast(pl.Float64, strict=False).is_not_null() for text in (plain, cells))
    spelled = pl.when(next(is_number)).then(plain).when(next(is_number)).then(pl.lit("text"))
    return pl.select(spelled.otherwise(cells)).to_series()


def plainly_typed(cells: pl.Series, forms: int) -> pl.Series | None:
    """The numbers, if it is quick to prove that no cell changes the type that `forms` has."""
    name = type_name(forms)
    if name not in ("int64", "float64"):
        return None
    values = cells.cast(DTYPES[name], strict=False)
    if values.null_count() > cells.null_count():
        return None
    # Text compares by its first bytes, ten times as fast as a pattern. `+` sorts before `-`.
    codes = (cells < "-") | ((cells >= "00") & (cells < "0:"))
    low, high = cast(tuple[float, float], (values.min() or 0, values.max() or 0))
    if not -(2**53) < low <= high < 2**53 or codes.any():
        return None
    if low <= 0 and ((cells >= "-00") & (cells < "-0:")).any():
        return None
    if name == "float64" and (zeros := values == 0).any():
        spelled = cells.filter(zeros)
        if spelled.filter(spelled.str.len_bytes() > 5).str.contains(_NOT_ZERO).any():
            return None
    return values


def column_forms(columns: Sequence[pl.Series], known: int, csv: CsvOptions, trimmed: bool) -> Forms:
    """The forms of equally long columns, beyond the `known` ones that they share.

    They are judged end to end as one, so that 20,000 of them cost no more than a few.
    """
    cells = pl.concat(columns, rechunk=len(columns) > 64).alias("")
    if csv.has_plain_notation and plainly_typed(cells, known) is not None:
        return np.zeros(len(columns), np.uint16)
    cells = in_plain_notation(cells if trimmed else trim(cells), csv)
    if plainly_typed(cells, known) is not None:
        return np.zeros(len(columns), np.uint16)
    forms: Forms = np.bitwise_or.reduce(forms_of(cells).reshape(len(columns), -1), axis=1)
    return forms
