"""The columns that `split`, `folds` and `windows` group and order rows by."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from colds.errors import DataError, SchemaError, nearest, show
from colds.table.distinct import Ids, distinct
from colds.table.order import without_pack_place

Names = str | Sequence[str] | None

_ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+Z?)?$"
# Dates and times whose spelling does not sort as they do, and numbers with a decimal comma.
_UNSORTABLE = (
    r"(?i)^\d{1,2}[/.-]\d{1,2}([/.-]\d{2,4})?(\s|$)|^\d{1,2}[/.-]\d{4}$|^-?[\d.]+,\d+$|^q[1-4]\W"
    r"|\d\s?[ap]m$|:\d\d(\.\d+)?\s?[+-]\d\d:?\d\d$"
    r"|^(\w+,? |\d+\W?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*([ ,.-]+\d[^/]*)?$"
)
_DIGITS = 20


def whole_number(option: str, value: object, least: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise SchemaError(f"{option} must be a whole number, not {show(value)}.")
    if least is not None and int(value) < least:
        raise SchemaError(f"{option} must be at least {least}, not {value}.")
    return int(value)


def column_names(option: str, names: Names, schema: pl.Schema) -> list[str]:
    """An argument that names none, one or several of a table's columns."""
    if names is None:
        return []
    listed: list[Any] = list(names) if isinstance(names, list | tuple) else [names]
    for name in listed:
        if not isinstance(name, str):
            raise SchemaError(f"{option} takes the names of columns, not {show(name)}.")
        if name not in schema:
            hint = nearest(name, schema) or f" It has: {show(schema.names())}."
            raise SchemaError(f"{option} names {name!r}, which the table does not have.{hint}")
    return list(dict.fromkeys(listed))


def require_present(keys: pl.DataFrame, option: str) -> None:
    for column in keys:
        missing = (column.fill_nan(None) if column.dtype.is_float() else column).is_null()
        if missing.any():
            raise DataError(
                f"is missing, so {option} cannot place this row. Fill or filter out such rows.",
                row=missing.arg_max(),
                column=column.name,
            )


def group_ids(keys: pl.DataFrame) -> Ids:
    """A number from 0 for each distinct row of `keys`, in order of first appearance."""
    if keys.width > 1:
        ids = group_ids(keys[:, :-1]) * keys.height + group_ids(keys[:, -1:])
        return group_ids(pl.DataFrame({"ids": ids}))
    cells, places = distinct(keys.to_series().alias("key"))
    if cells.dtypes == [pl.Int64]:
        return np.asarray(places, np.int64)
    firsts = pl.col("row").min().over(without_pack_place("key", cells.dtypes[0]))
    return (_ranks(cells.with_row_index("row").select(firsts).to_series()) - 1).take(places)


def time_order(keys: pl.DataFrame) -> Ids:
    """A whole number for each row, which is larger for a later one and equal for the same time."""
    require_present(keys, "order_by")
    if keys.width > 1:
        return _ranks(pl.DataFrame([_sortable(column) for column in keys]).to_struct())
    column = _sortable(keys.to_series())
    is_count = column.dtype.is_temporal() or column.dtype in (pl.Int64, pl.Int32)
    return np.asarray(column.to_physical().to_numpy(), np.int64) if is_count else _ranks(column)


def _ranks(values: pl.Series) -> Ids:
    return np.asarray(values.rank("dense").to_numpy(), np.int64)


def _sortable(column: pl.Series) -> pl.Series:
    """Text as a person orders it: `9` before `10`, and `frame9.png` before `frame10.png`."""
    if column.dtype not in (pl.String, pl.Categorical):
        return column
    text = column.cast(pl.String).to_frame().select(without_pack_place(column.name, pl.String()))
    column = text.to_series()
    for dtype in (pl.Int128, pl.Float64):
        if not (parsed := column.cast(dtype, strict=False)).has_nulls():
            return parsed
    if column.str.contains(_ISO_DATE).all():
        return column.str.replace("T", " ").str.strip_suffix("Z")
    unsortable = column.str.contains(_UNSORTABLE)
    if unsortable.any():
        raise DataError(
            f"{show(column.filter(unsortable)[0])} is text, which would not sort by its value. "
            'Declare the column in a schema, such as Column("datetime", format="%d/%m/%Y").',
            row=unsortable.arg_max(),
            column=column.name,
        )
    padded = column.str.replace_all("[0-9]+", "0" * _DIGITS + "$0")
    return padded.str.replace_all(f"0*([0-9]{{{_DIGITS},}})", "$1")
