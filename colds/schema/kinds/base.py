"""What every column kind has in common, and the interface through which the rest of colds sees it.

A value passes three steps. `read` makes a table value of a cell. `encode` applies what `fit`
learned. `to_batch` (or `to_features`) gives the final shape.

Most Series methods build a query and cost 100 microseconds; `cast`, arithmetic and reductions cost
a few. The paths that clean data takes keep to the latter, for wide tables and for `parse`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy.typing as npt
import polars as pl

from colds.errors import SchemaError, show
from colds.schema.cells import blank_marks, trim
from colds.schema.csv_options import CsvOptions, Spellings
from colds.schema.options import UNCHECKED, Options
from colds.schema.sql_text import with_float_literals

Values = npt.NDArray[Any]
# Encoding is written once: `features` passes an expression, the Loader a block's Series.
Operand = TypeVar("Operand", pl.Expr, pl.Series)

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
    scanned: bool = False  # a table in memory, which may have come out of `scan`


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
        elif hasattr(self.default, "tolist"):
            self._set("default", self.default.tolist())

    def _check_default(self) -> None:
        """For kinds that can judge their default without a table."""
        if self.default is not None and self.valid:
            raise SchemaError("default fills every missing cell, so valid would never be false.")
        self._default_value(Origin())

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

    @property
    def element(self) -> Kind:
        """The kind that reads each of several `fields`."""
        return self

    def computed(self) -> pl.Expr | None:
        """The expression that stands in for reading this column, if there is one."""
        if not isinstance(self.expr, str):
            return self.expr
        try:
            return pl.sql_expr(with_float_literals(self.expr))
        except pl.exceptions.PolarsError as error:
            raise SchemaError(f"expr {self.expr!r} is not a SQL expression: {error}") from None

    def cell_dtype(self) -> pl.DataType:
        """The dtype in which a text reader may hand over well-formed cells."""
        return pl.String()

    def read(
        self, cells: pl.Series, origin: Origin, trimmed: bool = False
    ) -> tuple[pl.Series, list[int]]:
        """Table values, and the rows whose cell is unfit, or missing though required."""
        if isinstance(cells.dtype, pl.Categorical | pl.Enum | pl.Null):
            cells, trimmed = cells.cast(pl.String), False
        if cells.dtype == pl.String and not trimmed:
            cells = trim(cells)
        cells = self.without_marks(self._without_nan(cells), origin)
        values = self.convert(cells, origin)
        if not values.has_nulls():
            return values, []
        unfit = values.is_null() if self.required else values.is_null() & cells.is_not_null()
        return self.fill_missing(values, origin), unfit.arg_true().to_list()

    def explain(self, cell: pl.Series, origin: Origin) -> str:
        """Why `read` refused this one cell."""
        text = trim(cell) if cell.dtype == pl.String else self._without_nan(cell)
        if not self.without_marks(text, origin).has_nulls():
            return self.complaint(text[0], origin)
        found = "the cell is empty" if text.has_nulls() else f"{show(text[0])} means missing"
        return f"{found}, but a value is required. Give the column a default, or set nullable."

    @property
    def holds_nan(self) -> bool:
        """If not, NaN in a typed table is NumPy's missing cell, and not the text "NaN"."""
        return True

    def _without_nan(self, cells: pl.Series) -> pl.Series:
        return cells if self.holds_nan or not cells.dtype.is_float() else cells.fill_nan(None)

    def without_marks(self, cells: pl.Series, origin: Origin) -> pl.Series:
        return blank_marks(cells, self.na + origin.csv.na, origin.csv)

    def fill_missing(self, values: pl.Series, origin: Origin) -> pl.Series:
        default = self._default_value(origin)
        return values if default is None else values.fill_null(pl.lit(default).first())

    def _default_value(self, origin: Origin) -> pl.Series | None:
        if self.default is None:
            return None
        value = self.convert(pl.Series([self.default]), Origin(root=origin.root))
        if value.has_nulls():
            raise SchemaError(f"default: {self.complaint(self.default, Origin())}")
        return value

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

    def replace(self, **options: Any) -> Self:
        """An option that is given here counts as declared, so the next `fit` keeps it."""
        learned = tuple(name for name in self.learned if name not in options)
        return super().replace(**{"learned": learned} | options)

    def unfitted(self) -> Self:
        """This kind as it was declared."""
        dropped = {*self.learned, "learned"}
        return type(self)(**{k: v for k, v in self.options().items() if k not in dropped})

    def learner(self, target: bool) -> Learner:
        raise NotImplementedError

    def fitted(self, learned: Mapping[str, Any]) -> Self:
        return self.replace(**learned, learned=tuple(learned))

    # In a batch

    def encode(self, column: Operand, target: bool) -> Operand:
        """The compact form of a table column. Null where a batch cannot show the value."""
        return column

    def present(self, column: Operand) -> Operand:
        """What `valid` reports."""
        return column.is_not_null()

    def may_refuse(self, target: bool) -> bool:
        """Whether `encode` can give null for a value that is there."""
        return False

    def refusal(self, value: Any) -> str:
        """Why `encode` gave null for this value."""
        return "the value is missing, and a batch cannot show that. Set valid, or give a default."

    def to_batch(self, encoded: Values | pl.Series) -> Values:
        """Numbers of a fixed shape arrive as an array; text and lists as a Series."""
        return encoded.to_numpy(writable=True) if isinstance(encoded, pl.Series) else encoded

    def to_features(self, name: str, encoded: pl.Expr) -> list[pl.Expr]:
        return [encoded.alias(name)]

    def decode_values(self, values: Values) -> Values:
        """Undo `encode` and `to_batch`."""
        return values


class Learner(Protocol):
    """Sees a column block by block, in any order, and names the options that it learned."""

    def add(self, values: pl.Series) -> None: ...

    def result(self) -> Mapping[str, Any]: ...
