"""True or false, from any pair of spellings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from colds.errors import SchemaError, show
from colds.schema.cells import as_text, keep_where
from colds.schema.csv_options import Spellings
from colds.schema.kinds.base import Kind, Operand, Origin, register

USUAL_TRUE = ("true", "t", "yes", "y", "1", "1.0")
USUAL_FALSE = ("false", "f", "no", "n", "0", "0.0")


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Bool(Kind):
    type_name = "bool"
    repetitive = True
    holds_nan = False

    true_values: Spellings = ()
    false_values: Spellings = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("true_values", "false_values"):
            self._set(name, tuple(str(value).strip() for value in getattr(self, name)))
        if both := set(self.true_values) & set(self.false_values):
            raise SchemaError(f"{both.pop()!r} is among both true_values and false_values.")
        self._check_default()

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        if cells.dtype == pl.Boolean:
            return cells
        text = as_text(cells)
        if not self.true_values and not self.false_values:
            text = text.str.to_lowercase()
            true = text.is_in(USUAL_TRUE)
            return keep_where(true | text.is_in(USUAL_FALSE), true)
        true, false = text.is_in(self.true_values), text.is_in(self.false_values)
        if self.true_values and self.false_values:
            return keep_where(true | false, true)
        declared = pl.Series(self.true_values or self.false_values)
        others = text.filter(~(true | false)).unique()
        doubtful = _outline(declared)
        if not doubtful.is_in(["true", "false"]).any():
            # A table that was scanned and written says `true`, which must not count as the rest.
            doubtful.append(pl.Series(["true" if self.true_values else "false"]))
        lookalikes = others.filter(_outline(others).is_in(doubtful.implode()))
        return keep_where(~text.is_in(lookalikes.implode()), true if self.true_values else ~false)

    def complaint(self, cell: Any, origin: Origin) -> str:
        if bool(self.true_values) != bool(self.false_values):
            return (
                f"{show(cell)} is a truth itself, or differs only in case or punctuation from one "
                f"of {show(list(self.true_values or self.false_values))}. If it means the same, "
                "add it there; if not, list both true_values and false_values."
            )
        true, false = self.true_values or USUAL_TRUE[:-1], self.false_values or USUAL_FALSE[:-1]
        return (
            f"{show(cell)} is neither true {show(list(true))} nor false {show(list(false))}. "
            "Add it to true_values, false_values or na."
        )

    def encode(self, column: Operand, target: bool) -> Operand:
        return column.fill_null(False) if self.valid else column


def _outline(text: pl.Series) -> pl.Series:
    """What is left of a spelling without its case, final punctuation or a number's `.0`."""
    return text.str.to_lowercase().str.replace(r"(\.0+|[\s.,;:!?]+)$", "")
