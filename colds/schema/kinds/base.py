"""What every column kind has in common, and the interface through which the rest of colds sees it.

A value passes three steps. `convert` makes a table value of a cell. `encode` applies what `fit`
learned, as an expression. `to_batch` (or `to_features`) gives the final shape.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy.typing as npt
import polars as pl

from colds.errors import SchemaError, show
from colds.schema.csv_options import CsvOptions, Spellings
from colds.schema.options import UNCHECKED, Options

Values = npt.NDArray[Any]

KINDS: dict[str, type[Kind]] = {}


def register(kind: type[Kind]) -> type[Kind]:
    """Let schema files name this kind by its `type_name`."""
    KINDS[kind.type_name] = kind
    return kind


@dataclass(frozen=True)
class Origin:
    """What a kind needs to know about the table that its cells come from."""

    csv: CsvOptions = field(default_factory=CsvOptions)
    root: str = "."  # where relative paths start; absolute, or a URL


@dataclass(frozen=True, kw_only=True, repr=False)
class Kind(Options):
    type_name: ClassVar[str]
    # Few distinct cells: each spelling is converted once, however often it occurs.
    repetitive: ClassVar[bool] = False

    default: Any = field(default=None, metadata=UNCHECKED)
    nullable: bool = False
    valid: bool = False
    na: Spellings = ()
    expr: str | pl.Expr | None = field(default=None, metadata=UNCHECKED)
    feature: bool = True
    learned: tuple[str, ...] = ()  # the options that `fit` filled in

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.expr, str | pl.Expr | None):
            raise SchemaError(f"expr is SQL text or a Polars expression, not {show(self.expr)}.")
        if isinstance(self.default, list):
            self._set("default", tuple(self.default))
        elif hasattr(self.default, "item"):
            self._set("default", self.default.item())

    # In the table

    @property
    def stored(self) -> Kind:
        """The kind that says how this column is read and held in the table."""
        return self

    @property
    def required(self) -> bool:
        return self.default is None and not self.nullable and not self.valid

    @property
    def fields(self) -> int | tuple[str, ...]:
        """How many columns of a file this column takes, or their names."""
        return 1

    def computed(self) -> pl.Expr | None:
        """The expression that stands in for reading this column, if there is one."""
        if not isinstance(self.expr, str):
            return self.expr
        try:
            return pl.sql_expr(self.expr)
        except pl.exceptions.PolarsError as error:
            raise SchemaError(f"expr {self.expr!r} is not a SQL expression: {error}") from None

    def cell_dtype(self) -> pl.DataType:
        """The dtype in which a text reader may hand over well-formed cells."""
        return pl.String()

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        """Table values for cells, which are trimmed text or typed. Null where a cell is unfit.

        Converting the result again changes nothing.
        """
        raise NotImplementedError

    def complaint(self, cell: Any, origin: Origin) -> str:
        """Why `convert` refused this cell, and the way out."""
        return f"{show(cell)} is not a valid {self.type_name}."

    def join(self, parts: list[pl.Series]) -> pl.Series:
        """One column from the converted cells of this kind's `fields`."""
        return parts[0]

    # Fitting

    @property
    def needs_fit(self) -> bool:
        return False

    def unfitted(self) -> Self:
        """This kind as it was declared."""
        dropped = {*self.learned, "learned"}
        return type(self)(**{k: v for k, v in self.options().items() if k not in dropped})

    def learner(self, target: bool) -> Learner:
        raise NotImplementedError

    # In a batch

    def encode(self, column: pl.Expr, target: bool) -> pl.Expr:
        """The compact numeric form of a table column. Null where missing or not encodable."""
        return column

    def refusal(self, value: Any) -> str | None:
        """Why `encode` gives null for a value that is there; None if it never does."""
        return None

    @property
    def holds_null(self) -> bool:
        """Whether a batch can show a missing value without `valid`."""
        return False

    def to_batch(self, encoded: Values) -> Values:
        return encoded

    def to_features(self, name: str, encoded: pl.Expr) -> list[pl.Expr]:
        return [encoded.alias(name)]

    def decode_values(self, values: Values) -> Values:
        """Undo `encode` and `to_batch`."""
        return values


class Learner:
    """Sees a column block by block, in any order, and names the options that it learned."""

    def add(self, values: pl.Series) -> None:
        raise NotImplementedError

    def result(self) -> Mapping[str, Any]:
        raise NotImplementedError
