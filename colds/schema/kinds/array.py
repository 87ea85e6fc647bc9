"""Numbers of a fixed shape, from one cell or from many columns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import polars as pl
from msgspec import Meta

from colds.errors import SchemaError, show
from colds.schema.cells import keep_where, nulls
from colds.schema.kinds.base import Kind, Operand, Origin, Values, register
from colds.schema.kinds.column import DTYPES, Column, NumberName
from colds.schema.kinds.label import Positive


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Array(Kind):
    """Missing cells are missing elements: `default`, `nullable` and `valid` apply to each."""

    type_name = "array"

    shape: tuple[Positive, ...] = field(default=(), kw_only=False)
    dtype: NumberName = "float32"
    scale: float | None = None
    separator: Annotated[str, Meta(min_length=1)] | None = None
    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.shape, int):
            self._set("shape", (self.shape,))
        super().__post_init__()
        if self.columns and not self.shape:
            self._set("shape", (len(self.columns),))
        if not self.shape:
            raise SchemaError("An Array needs a shape, as shape=(28, 28).")
        if self.columns and self.separator:
            raise SchemaError("An Array comes from one cell (separator) or from columns, not both.")
        if self.columns and len(self.columns) != self._size:
            raise SchemaError(
                f"shape {self.shape} needs {self._size} columns, not {len(self.columns)}."
            )
        _ = self.element

    @property
    def _size(self) -> int:
        return math.prod(self.shape)

    @property
    def fields(self) -> int | tuple[str, ...]:
        return 1 if self.separator else self.columns or self._size

    @cached_property
    def element(self) -> Column:
        return Column(
            self.dtype, default=self.default, nullable=self.nullable, valid=self.valid, na=self.na
        )

    def join(self, parts: list[pl.Series]) -> pl.Series:
        columns = pl.DataFrame(parts)
        if self.dtype == "float16" or any(part.has_nulls() for part in parts):
            return columns.select(pl.concat_arr(pl.all())).to_series().reshape((-1, *self.shape))
        return pl.Series(columns.to_numpy(order="c").reshape(-1, *self.shape))

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        numbers, rows = self._numbers(cells)
        values, unfit = self.element.read(numbers, origin)
        arrays = self._shaped(values)
        if len(arrays) == len(cells) and not unfit:
            return arrays
        rows[np.flatnonzero(rows)[np.array(unfit, dtype=int) // self._size]] = False
        whole = np.ones(len(arrays), bool)
        whole[np.array(unfit, dtype=int) // self._size] = False
        return arrays.filter(whole).gather(
            keep_where(pl.Series(rows), pl.Series(rows.cumsum() - 1))
        )

    def _lists(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            separator = self.separator or ","
            lists = cells.str.split(separator)
            if separator.isspace() and not (lists.list.len() == self._size).all():
                return cells.str.extract_all(r"\S+")
            return lists
        if not isinstance(cells.dtype, pl.List | pl.Array):
            scalar = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
            return _wrapped(cells) if scalar else nulls(cells, pl.List(pl.String))
        lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
        while isinstance(lists.dtype.inner, pl.List | pl.Array):  # type: ignore[attr-defined]
            lists = lists.list.eval(pl.element().explode())
        return lists

    def _numbers(self, cells: pl.Series) -> tuple[pl.Series, Values]:
        """The elements of the rows that have the right count, and which rows those are."""
        if isinstance(cells.dtype, pl.Array) and not cells.has_nulls() and len(cells):
            if cells.dtype.shape == self.shape or cells.dtype.shape == (self._size,):
                return cells.reshape((-1,)), np.ones(len(cells), bool)
        lists = self._lists(cells)
        rows = (lists.list.len() == self._size).fill_null(False)
        if isinstance(cells.dtype, pl.Array) and _sides(cells.dtype.shape) != _sides(self.shape):
            # Reshaping (3, 32, 32) to (32, 32, 3) would scramble it.
            rows &= len(_sides(cells.dtype.shape)) < 2 or len(_sides(self.shape)) < 2
        return lists.filter(rows).explode(), rows.to_numpy(writable=True)

    def _shaped(self, values: pl.Series) -> pl.Series:
        if len(values):
            return values.reshape((-1, *self.shape))
        return pl.Series(dtype=pl.Array(values.dtype, self.shape))

    def fill_missing(self, values: pl.Series, origin: Origin) -> pl.Series:
        elements = pl.repeat(self.default, self._size, dtype=DTYPES[self.dtype], eager=True)
        return values.fill_null(pl.lit(self._shaped(elements)).first())

    def explain(self, cell: pl.Series, origin: Origin) -> str:
        if cell.dtype == pl.String:
            cell = cell.str.strip_chars().replace("", None)
        if self.without_marks(cell, origin).has_nulls():
            return super().explain(cell, origin)
        numbers, rows = self._numbers(cell)
        if rows[0]:
            index = self.element.read(numbers, origin)[1][0]
            return f"value {index + 1}: {self.element.explain(numbers[index : index + 1], origin)}"
        found = (
            cell.dtype.shape
            if isinstance(cell.dtype, pl.Array)
            else self._lists(cell).list.len()[0]
        )
        return (
            f"{show(cell.to_list()[0])} has {found} values, but shape {self.shape} needs "
            f"{self._size}. Check the column's shape and separator."
        )

    def encode(self, column: Operand, target: bool) -> Operand:
        if self.valid or (self.nullable and (self.scale or self.dtype.startswith("float"))):
            floats = self.scale is not None and not self.dtype.startswith("float")
            element = self.element.replace(dtype="float32") if floats else self.element
            elements = column.reshape((-1,)).cast(DTYPES[element.dtype])
            return element.encode(elements, target).reshape((-1, *self.shape))
        if self.nullable and isinstance(column, pl.Series) and len(column):
            whole = column.reshape((-1,)).is_not_null().reshape((-1, self._size)).to_numpy()
            return keep_where(pl.Series(whole.all(axis=1)), column)
        return column

    def present(self, column: Operand) -> Operand:
        return self.element.present(column.reshape((-1,))).reshape((-1, *self.shape))

    def to_batch(self, encoded: Any) -> Values:
        values: Values = encoded
        if self.scale is None:
            return values
        scaled = values.astype(self._scaled_dtype)
        scaled *= scaled.dtype.type(self.scale)
        return scaled

    @property
    def _scaled_dtype(self) -> str:
        return "float64" if self.dtype == "float64" else "float32"

    def to_features(self, name: str, encoded: pl.Expr) -> list[pl.Expr]:
        if self.scale is not None:
            dtype = DTYPES[self._scaled_dtype]
            encoded = encoded.cast(pl.Array(dtype, self.shape)) * pl.lit(self.scale, dtype)
        return [encoded.alias(name)]

    def decode_values(self, values: Values) -> Values:
        return values if self.scale is None else values / self.scale


def _wrapped(cells: pl.Series) -> pl.Series:
    return keep_where(
        cells.is_not_null(), cells.to_frame().select(pl.concat_list(pl.all())).to_series()
    )


def _sides(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side > 1]
