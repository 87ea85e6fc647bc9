"""Numbers of a fixed shape, from one cell or from many columns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl
from msgspec import Meta

from colds.errors import SchemaError, show
from colds.schema.cells import keep_where, nulls, trim
from colds.schema.kinds.base import Kind, Operand, Origin, Values, register
from colds.schema.kinds.column import DTYPES, Column, NumberName
from colds.schema.options import Positive
from colds.schema.pixel_text import parse_pixel_cells


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Array(Kind):
    """`default`, `na`, `nullable` and `valid` apply to each element; an empty cell lacks all."""

    type_name = "array"

    shape: tuple[Positive, ...] = field(default=(), kw_only=False)
    dtype: NumberName = "float32"
    scale: float | None = None
    separator: Annotated[str, Meta(min_length=1)] | None = None
    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if np.ndim(self.shape) == 0:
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
            return self._shaped(columns.select(pl.concat_arr(pl.all())).to_series())
        return pl.Series(columns.to_numpy(order="c").reshape(-1, *self.shape))

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        numbers, counted = self._numbers(cells)
        values, unfit = self.element.read(numbers, origin)
        arrays = self._shaped(values)
        if len(arrays) == len(cells) and not unfit:
            return arrays
        good = counted.copy()
        good[np.flatnonzero(counted)[np.array(unfit, dtype=int) // self._size]] = False
        return arrays.gather(keep_where(pl.Series(good), pl.Series(counted.cumsum() - 1)))

    def _numbers(self, cells: pl.Series) -> tuple[pl.Series, Values]:
        """The elements of the rows that have the right count, and which rows those are."""
        if len(cells) and not cells.has_nulls() and (numbers := self._plainly(cells)) is not None:
            return numbers, np.ones(len(cells), bool)
        lists = self._lists(cells)
        counted = (lists.list.len() == self._size).fill_null(False)
        if isinstance(cells.dtype, pl.Array):
            counted &= self._takes(cells.dtype.shape)
        elif isinstance(cells.dtype, pl.List) and cells.dtype.inner.is_nested():
            fitting = [bool(shape) and self._takes(shape) for shape in _shapes(cells)]
            counted &= pl.Series(fitting, dtype=pl.Boolean)
        return lists.filter(counted).explode(), counted.to_numpy()

    def _plainly(self, cells: pl.Series) -> pl.Series | None:
        if isinstance(cells.dtype, pl.Array) and self._takes(cells.dtype.shape):
            return cells.reshape((-1,))
        if cells.dtype == pl.String and self.dtype == "uint8" and self.separator:
            pixels = parse_pixel_cells(cells, self.separator, self._size)
            return None if pixels is None else pl.Series(pixels.ravel())
        return None

    def _takes(self, shape: tuple[int, ...]) -> bool:
        """Flat values fit any shape, but (3, 32, 32) read as (32, 32, 3) would be scrambled."""
        given, own = ([side for side in each if side > 1] for each in (shape, self.shape))
        return math.prod(shape) == self._size and (given == own or min(len(given), len(own)) < 2)

    def _lists(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            separator = self.separator or ","
            lists = cells.str.split(separator)
            irregular = (lists.list.len() != self._size) | cells.str.contains(
                separator * 2, literal=True
            )
            return (
                cells.str.extract_all(r"\S+") if separator.isspace() and irregular.any() else lists
            )
        if cells.dtype.is_numeric():
            return keep_where(cells.is_not_null(), cells.reshape((-1, 1)).arr.to_list())
        if not isinstance(cells.dtype, pl.List | pl.Array):
            return nulls(cells, pl.List(pl.String))
        lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
        while isinstance(getattr(lists.dtype, "inner", None), pl.List | pl.Array):
            lists = lists.list.eval(pl.element().explode())
        return lists

    def _shaped(self, values: pl.Series) -> pl.Series:
        if len(values):
            return values.reshape((-1, *self.shape))
        return pl.Series(dtype=pl.Array(DTYPES[self.dtype], self.shape))

    def fill_missing(self, values: pl.Series, origin: Origin) -> pl.Series:
        elements = self.element.fill_missing(
            pl.Series(dtype=DTYPES[self.dtype]).clear(self._size), origin
        )
        return values.fill_null(pl.lit(self._shaped(elements)).first())

    def explain(self, cell: pl.Series, origin: Origin) -> str:
        cell = trim(cell) if cell.dtype == pl.String else cell
        if self.without_marks(cell, origin).has_nulls():
            return super().explain(cell, origin)
        numbers, counted = self._numbers(cell)
        if counted[0]:
            index = self.element.read(numbers, origin)[1][0]
            return f"value {index + 1}: {self.element.explain(numbers[index : index + 1], origin)}"
        if isinstance(cell.dtype, pl.Array):
            return f"the cell has the shape {cell.dtype.shape}, not {self.shape}."
        if isinstance(cell.dtype, pl.List) and cell.dtype.inner.is_nested():
            return (
                f"the cell has the shape {_shapes(cell)[0] or 'of uneven lists'}, not {self.shape}."
            )
        return (
            f"{show(cell.to_list()[0])} has {self._lists(cell).list.len()[0] or 0} values, but "
            f"shape {self.shape} needs {self._size}. Check the column's shape and separator."
        )

    def encode(self, column: Operand, target: bool) -> Operand:
        if not self.nullable and not self.valid:
            return column
        element = self.element if self.scale is None else self.element.replace(dtype=self._scaled)
        elements = element.encode(column.reshape((-1,)).cast(DTYPES[element.dtype]), target)
        if isinstance(elements, pl.Series) and elements.has_nulls():
            whole = elements.is_not_null().to_numpy().reshape(-1, self._size).all(axis=1)
            return keep_where(pl.Series(np.asarray(whole)), column)
        return elements.reshape((-1, *self.shape))

    def present(self, column: Operand) -> Operand:
        return self.element.present(column.reshape((-1,))).reshape((-1, *self.shape))

    def to_batch(self, encoded: Values | pl.Series) -> Values:
        values = super().to_batch(encoded)
        if self.scale is None:
            return values
        scaled: Values = np.multiply(values, self.scale, dtype=self._scaled)
        return scaled

    @property
    def _scaled(self) -> NumberName:
        return "float64" if self.dtype == "float64" else "float32"

    def to_features(self, name: str, encoded: pl.Expr) -> list[pl.Expr]:
        if self.scale is not None:
            dtype = DTYPES[self._scaled]
            encoded = encoded.cast(pl.Array(dtype, self.shape)) * pl.lit(self.scale, dtype)
        return [encoded.alias(name)]

    def decode_values(self, values: Values) -> Values:
        return values if self.scale is None else values / self.scale


def _shapes(lists: pl.Series) -> list[tuple[int, ...]]:
    """Of each cell's nested lists; empty where they are uneven."""
    sides = [lists.list.len()]
    while isinstance(inner := getattr(lists.dtype, "inner", None), pl.List):
        lengths = lists.list.eval(pl.element().list.len()).list
        sides.append(keep_where(lengths.min() == lengths.max(), lengths.max()))
        lists = lists.list.eval(pl.element().explode())
    return [
        () if None in row else row + getattr(inner, "shape", ()) for row in zip(*sides, strict=True)
    ]
