"""Columns that are computed from others, without Polars' silent wrapping."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import polars as pl

from colds.errors import SchemaError
from colds.table.io_source import frame_of

# Polars computes in a column's own type, so 100 * 2 is -56 in int8, and an int32 sum wraps at 2^31.
WIDER_TYPES: dict[Any, pl.DataType] = {
    **dict.fromkeys((pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16, pl.UInt32), pl.Int64()),
    pl.Float16: pl.Float32(),
}


def compute(
    name: str, expr: pl.Expr, inputs: Sequence[pl.Series], undeclared: Sequence[str], height: int
) -> pl.Series:
    wide = [each.cast(to) if (to := WIDER_TYPES.get(type(each.dtype))) else each for each in inputs]
    frame = frame_of(wide, height)
    texts = [other for other in undeclared if frame.schema[other] == pl.String]
    _refuse_text_arithmetic(name, expr, texts)
    try:
        if not expr.meta.is_row_separable(schema=frame.schema):
            raise SchemaError(
                f"Column {name!r}: expr must work row by row. Compute sums, ranks and windows "
                "on the LazyFrame instead."
            )
        return frame.with_columns(expr.alias(name)).get_column(name)
    except pl.exceptions.PolarsError as error:
        hint = f" Undeclared columns of a CSV file are text: {texts}." * bool(texts)
        reason = str(error).partition("\n")[0]
        raise SchemaError(f"Column {name!r} cannot be computed: {reason}.{hint}") from None


def _refuse_text_arithmetic(name: str, expr: pl.Expr, texts: list[str]) -> None:
    """As text, 1 + 2 is 12 and 10 is less than 9. Beside a number, Polars refuses text itself."""
    written = str(expr) if texts else ""
    for left, right in itertools.product(texts, repeat=2):
        one, other = pl.col(left), pl.col(right)
        steps = (one + other, one < other, one <= other, one > other, one >= other)
        if any(str(step) in written for step in steps):
            raise SchemaError(
                f"Column {name!r} adds or compares {left!r} and {right!r}, which are text because "
                "they are not declared. Declare them, with feature=False if no batch needs them."
            )
