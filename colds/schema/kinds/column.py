"""One number, text, date or time."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from colds.errors import SchemaError
from colds.schema.cells import as_text, blank_marks
from colds.schema.kinds.base import Kind, Learner, Operand, Origin, Values
from colds.schema.numbers import all_finite, number_complaint, plainly, to_numbers
from colds.schema.statistics import ColumnStatistics
from colds.schema.times import time_complaint, to_times

NumberName = Literal[
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64",
]  # fmt: skip

DTYPES: dict[str, pl.DataType] = {
    "int8": pl.Int8(), "int16": pl.Int16(), "int32": pl.Int32(), "int64": pl.Int64(),
    "uint8": pl.UInt8(), "uint16": pl.UInt16(), "uint32": pl.UInt32(), "uint64": pl.UInt64(),
    "float16": pl.Float16(), "float32": pl.Float32(), "float64": pl.Float64(),
    "string": pl.String(), "date": pl.Date(), "datetime": pl.Datetime("us"),
}  # fmt: skip

_STATISTICS = {None: (), "standard": ("mean", "std"), "minmax": ("min", "max")}


@dataclass(frozen=True, kw_only=True, repr=False)
class Column(Kind):
    type_name = "column"

    dtype: Literal[NumberName, "string", "date", "datetime"] = field(
        default="float32", kw_only=False
    )
    normalize: Literal["standard", "minmax"] | None = None
    impute: Literal["mean", "median"] | None = None
    format: str | None = None
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    max: float | None = None
    fill: float | None = None  # what `impute` puts in

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.normalize or self.impute) and not self._table_dtype.is_numeric():
            raise SchemaError(f"normalize and impute need numbers, not {self.dtype}.")
        if self.format and not self._table_dtype.is_temporal():
            raise SchemaError(f"format is for a date or datetime, not {self.dtype}.")
        if self.impute and self.default is not None:
            raise SchemaError("default and impute both fill missing cells; keep one.")
        for name in ("mean", "std", "min", "max", "fill"):
            if getattr(self, name) is not None and name not in self._statistics:
                raise SchemaError(f"{name} has no effect without its normalize or impute.")
        self._check_default()

    @property
    def _table_dtype(self) -> pl.DataType:
        return DTYPES[self.dtype]

    @property
    def required(self) -> bool:
        return super().required and not self.impute

    @property
    def holds_nan(self) -> bool:
        return self._table_dtype.is_float()

    def cell_dtype(self) -> pl.DataType:
        return self._table_dtype if self._table_dtype.is_numeric() else pl.String()

    def read(
        self, cells: pl.Series, origin: Origin, trimmed: bool = False
    ) -> tuple[pl.Series, list[int]]:
        if cells.dtype == pl.String and self._table_dtype.is_numeric():
            numbers = plainly(cells, self._table_dtype, origin.csv)
            cells = cells if numbers is None else numbers
        return super().read(cells, origin, trimmed)

    def without_marks(self, cells: pl.Series, origin: Origin) -> pl.Series:
        marks = self.na + origin.csv.na
        return blank_marks(cells, marks, origin.csv, numeric=self._table_dtype.is_numeric())

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        if self._table_dtype.is_numeric():
            return to_numbers(cells, self._table_dtype, origin.csv)
        if self._table_dtype.is_temporal():
            return to_times(cells, self._table_dtype, self.format)
        return as_text(cells)

    def complaint(self, cell: Any, origin: Origin) -> str:
        if self._table_dtype.is_numeric():
            return number_complaint(cell, self.dtype, origin.csv)
        if self._table_dtype.is_temporal():
            return time_complaint(cell, self.dtype, self.format)
        return "the column does not hold UTF-8 text."

    @property
    def _statistics(self) -> tuple[str, ...]:
        return _STATISTICS[self.normalize] + (("fill",) if self.impute else ())

    @property
    def needs_fit(self) -> bool:
        return any(getattr(self, name) is None for name in self._statistics)

    def learner(self, target: bool) -> Learner:
        unknown = [name for name in self._statistics if getattr(self, name) is None]
        return ColumnStatistics(unknown, self.impute, self.fill)

    @property
    def _offset_and_unit(self) -> tuple[float, float]:
        """A constant column is shifted to zero, and not divided."""
        offset = self.mean or self.min or 0.0
        return offset, (self.std or (self.max or 0.0) - (self.min or 0.0)) or 1.0

    def encode(self, column: Operand, target: bool) -> Operand:
        dtype = self._table_dtype
        if self.normalize or self.impute:
            column = column.cast(pl.Float64)
            if self.impute:
                column = _filled(column, self.fill)
            offset, unit = self._offset_and_unit
            # Polars divides one value and many values differently; it multiplies them alike.
            column = ((column - offset) * (1 / unit)).cast(
                dtype if dtype.is_float() else pl.Float32
            )
        elif not dtype.is_float():
            zero = "" if dtype == pl.String else pl.lit(0).cast(dtype)
            return column.fill_null(zero) if self.valid else column
        if self.valid:
            return _filled(column, 0.0)
        return _filled(column, math.nan) if self.nullable else column

    def present(self, column: Operand) -> Operand:
        if self._table_dtype.is_float():
            return column.is_not_nan().fill_null(False)
        return super().present(column)

    def decode_values(self, values: Values) -> Values:
        if not self.normalize:
            return values
        offset, unit = self._offset_and_unit
        decoded: Values = values.astype("float64") * unit + offset
        return decoded


def _filled(floats: Operand, value: float | None) -> Operand:
    if isinstance(floats, pl.Series) and not floats.has_nulls() and all_finite(floats):
        return floats
    return floats.fill_nan(value).fill_null(value)
