"""One of a set of classes, or several of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
import polars as pl
from msgspec import Meta

from colds.errors import SchemaError, nearest, show
from colds.schema.cells import as_text, keep_where, nulls
from colds.schema.classes import ClassCounts, ValueClasses
from colds.schema.csv_options import Spellings
from colds.schema.kinds.base import Kind, Learner, Operand, Origin, Values, register
from colds.schema.lookup import Lookup
from colds.schema.options import Positive


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Label(Kind):
    type_name = "label"
    repetitive = True
    holds_nan = False

    classes: Spellings | None = None
    one_hot: bool = False
    separator: Annotated[str, Meta(min_length=1)] | None = None
    unknown: Literal["error", "other"] | None = None
    max_classes: Positive | None = None
    min_count: Positive = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.classes is not None:
            # Trimmed as cells are, unless the classes would no longer be told apart.
            names = tuple(map(str.strip, map(str, self.classes)))
            if len(set(names)) < len(names):
                names = tuple(map(str, self.classes))
                for repeated in pl.Series(names).filter(pl.Series(names).is_duplicated()):
                    raise SchemaError(f"classes holds {repeated!r} twice.")
            self._set("classes", names)
        self._check_default()

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        if self.separator and isinstance(cells.dtype, pl.List | pl.Array):
            if cells.dtype.inner.is_nested():
                return nulls(cells, pl.String())
            # A lone separator for no labels: empty text would mean missing to the next reader.
            lists = cells.cast(pl.List(pl.String))
            if cells.dtype.inner.is_float():
                lists = lists.list.eval(pl.element().str.strip_suffix(".0"))
            torn = pl.element().str.strip_chars().str.contains(self.separator, literal=True)
            joined = lists.list.join(self.separator).replace("", self.separator)
            return keep_where(~lists.list.eval(torn).list.any(), joined)
        if self.separator or self._by_value is None:
            return as_text(cells)
        return self._by_value.spelled(cells)

    @cached_property
    def _by_value(self) -> ValueClasses | None:
        return ValueClasses.of(self._lookup) if self.classes else None

    def complaint(self, cell: Any, origin: Origin) -> str:
        if self.separator and isinstance(cell, pl.Series) and not cell.dtype.is_nested():
            return f"a label in {show(cell)} holds the separator {self.separator!r}. Set another."
        return f"{show(cell)} is not a class name. For several labels in a cell, set separator."

    @property
    def needs_fit(self) -> bool:
        return self.classes is None

    @property
    def _drops_rare(self) -> bool:
        return self.max_classes is not None or self.min_count > 1

    def learner(self, target: bool) -> Learner:
        own_ids = target and not self._drops_rare
        by_value = not self.separator
        return ClassCounts(self._names_in, own_ids, by_value, self.max_classes, self.min_count)

    def fitted(self, learned: Mapping[str, Any]) -> Self:
        """Learned classes need no checking, which takes long where they are many."""
        kind = self.replace(learned=tuple(learned))
        kind._set("classes", learned["classes"])
        return kind

    def _names_in(self, values: pl.Series) -> pl.Series:
        if not self.separator:
            return values
        return self._split(values).list.unique().explode()

    def _split(self, column: Operand) -> Operand:
        names = column.str.split(self.separator or "").list.eval(pl.element().str.strip_chars())
        return names.list.filter(pl.element() != "")

    @cached_property
    def _names(self) -> tuple[str, ...]:
        if self.classes is None:
            raise SchemaError("This label has no classes yet. Call schema.fit(training_data).")
        return cast(tuple[str, ...], self.classes)

    @cached_property
    def _lookup(self) -> Lookup:
        ids = np.arange(self._spare, dtype=np.uint8 if self._spare < 256 else np.uint32)
        return Lookup(pl.Series(self._names, dtype=pl.String), ids)

    @property
    def _spare(self) -> int:
        return len(self._names)

    def may_refuse(self, target: bool) -> bool:
        return self.unknown == "error" if self.unknown else target and not self._drops_rare

    def encode(self, column: Operand, target: bool) -> Operand:
        refuses = self.may_refuse(target)
        if self.separator:
            ids = self._split(column).list.eval(self._id_of_element)
            known = ids.list.drop_nulls()
            ids = _chosen(known.list.len() == ids.list.len(), known, None) if refuses else known
            blank = pl.lit([], dtype=pl.List(self._id_dtype))
        else:
            ids = self._ids(column)
            complete = isinstance(ids, pl.Series) and not ids.has_nulls()
            ids = ids if refuses or complete else ids.fill_null(self._spare)
            blank = pl.lit(0 if self.valid and not self.one_hot else self._spare, self._id_dtype)
        if self.required or (isinstance(column, pl.Series) and not column.has_nulls()):
            return ids
        return _chosen(column.is_not_null(), ids, blank if self.valid or not target else None)

    @property
    def _id_dtype(self) -> pl.DataType:
        return pl.UInt8() if self._spare < 256 else pl.UInt32()

    def _ids(self, names: Operand) -> Operand:
        """Null for a name that is no class."""
        if isinstance(names, pl.Expr):
            known = names.cast(pl.Enum(self._lookup.texts), strict=False)
            return known.cat.physical().cast(self._id_dtype)
        ids, unknown = self._lookup.find(names)
        return pl.Series(ids).scatter(unknown, None) if len(unknown) else pl.Series(ids)

    @cached_property
    def _id_of_element(self) -> pl.Expr:
        """Building it indexes the classes, which takes long where they are many."""
        return self._ids(pl.element())

    def refusal(self, value: Any) -> str:
        if value is None:
            return super().refusal(value)
        parts = self._names_in(pl.Series([value]))
        unseen = parts.filter(~parts.is_in(self._lookup.texts.implode()))[0]
        return (
            f"{show(unseen)} is not among the {self._spare} classes."
            f"{nearest(unseen, self._names[:1000])} Add it to classes, fit on data that has it, "
            'or set unknown="other".'
        )

    def to_batch(self, encoded: Values | pl.Series) -> Values:
        if isinstance(encoded, pl.Series):
            lengths = encoded.list.len().to_numpy()
            rows = np.repeat(np.arange(len(encoded)), lengths)
            ids = encoded.filter(lengths > 0).explode().to_numpy()
        elif self.one_hot:
            rows = np.flatnonzero(encoded < self._spare)
            ids = encoded[rows]
        else:
            return encoded.astype(np.int64)
        hot = np.zeros((len(encoded), self._spare), np.float32)
        hot[rows, ids] = 1
        return hot

    def to_features(self, name: str, encoded: pl.Expr) -> list[pl.Expr]:
        if not self.one_hot and not self.separator:
            return [encoded.cast(pl.Int64).alias(name)]
        holds = encoded.list.contains if self.separator else encoded.eq
        return [
            holds(number).cast(pl.Float32).alias(f"{name}={label}")
            for number, label in enumerate(self._names)
        ]

    def decode_values(self, values: Values) -> Values:
        """The spare id, and a one-hot row of zeros, give None."""
        names = np.array([*self._names, None], dtype=object)
        if (self.one_hot or self.separator) and values.shape[-1:] != (self._spare,):
            if values.dtype.kind not in "iu":
                raise SchemaError(f"Expected ids, or rows of {self._spare} scores.")
        elif self.separator:
            chosen = np.empty(values.shape[:-1], dtype=object)
            for index in np.ndindex(chosen.shape):
                chosen[index] = names[:-1][values[index] >= 0.5].tolist()
            return chosen
        elif self.one_hot and (values.ndim > 1 or values.dtype.kind == "f"):
            values = np.where(values.any(axis=-1), values.argmax(axis=-1), self._spare)
        ids = values.astype(np.int64)
        if ((ids != values) | (ids < 0) | (ids > self._spare)).any():
            raise SchemaError(f"Class ids are whole numbers from 0 to {self._spare}.")
        decoded: Values = names[ids]
        return decoded


def _chosen(condition: Operand, then: Operand, otherwise: pl.Expr | None) -> Operand:
    chosen = pl.when(condition).then(then).otherwise(otherwise)
    return chosen if isinstance(then, pl.Expr) else pl.select(chosen).to_series()
