"""Cells to dates and times. Without a format, only spellings that start with the year."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from colds.errors import SchemaError, show
from colds.schema.cells import keep_where, nulls

_MOMENT = pl.Datetime("us")
_ISO_ENDINGS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %H:%M%#z")

# The usual spellings, each as a pattern and a format. They are read ten times as fast.
_USUAL = [
    (f"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}{pattern}$", "%Y-%m-%d" + ending)
    for pattern, ending in [("", "")]
    + [
        (f"{gap}[0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}{rest}", f"{gap}%H:%M:%S{format}")
        for gap in " T"
        for rest, format in [("", ""), ("Z", "Z"), (r"\.[0-9]+", "%.f"), (r"\.[0-9]+Z", "%.fZ")]
    ]
]


def to_times(cells: pl.Series, dtype: pl.DataType, format: str | None) -> pl.Series:
    """Times with a zone become UTC. Null where a cell is no such time, or a date has a time."""
    if cells.dtype == dtype:
        return cells
    if cells.dtype.is_integer() and format:
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String:
        moments = _parse(cells, format) if format else _parse_iso(cells)
    elif cells.dtype in (pl.Date, pl.Datetime):
        moments = cells.cast(_MOMENT, strict=False)
    else:
        return nulls(cells, dtype)
    values = moments.cast(dtype)
    return keep_where(values.cast(_MOMENT) == moments, values)


def _parse(text: pl.Series, format: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(format, time_unit="us", strict=False).cast(_MOMENT)
    except pl.exceptions.PolarsError as error:
        raise SchemaError(f"format {format!r} cannot be used: {error}") from None
    # %Y also takes two digits, and would put "03/04/20" in the first century.
    return keep_where(text.str.contains(r"\d{4}"), moments) if "%Y" in format else moments


def _parse_iso(text: pl.Series) -> pl.Series:
    first = text.drop_nulls().first()
    for pattern, format in _USUAL if isinstance(first, str) else ():
        if re.match(pattern, str(first)) and text.str.contains(pattern).all():
            return text.str.to_datetime(format, time_unit="us", strict=False, cache=False).cast(
                _MOMENT
            )
    text = text.str.replace(r"^(\d{4})[/.](\d+)[/.]", "$1-$2-").str.replace("T", " ", literal=True)
    text = keep_where(text.str.contains(r"^\d{4}-"), text)
    moments = nulls(text, _MOMENT)
    for ending in _ISO_ENDINGS:
        if moments.null_count() > text.null_count():
            moments = moments.fill_null(_parse(text, "%Y-%m-%d" + ending))
    return moments


def time_complaint(cell: Any, dtype: str, format: str | None) -> str:
    if dtype == "date" and not to_times(pl.Series([cell]), _MOMENT, format).has_nulls():
        return f"{show(cell)} has a time of day. Declare the column as datetime."
    if format:
        return f"{show(cell)} is not a {dtype} in the format {format!r}."
    if match := re.match(r"\d\d?([/.-])\d\d?\1\d", str(cell)):
        day_first, month_first = (match[1].join(f"%{part}" for part in p) for p in ("dmY", "mdY"))
        return (
            f"{show(cell)} does not start with the year, and such dates can be day-first or "
            f"month-first. Set the column's format, as {day_first!r} or {month_first!r}."
        )
    return f"{show(cell)} is not a {dtype} like 2020-04-03. Set the column's format, or na."
