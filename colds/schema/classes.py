"""A label's classes: learning them, their order, and other spellings of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from colds.errors import DataError
from colds.schema.cells import as_text
from colds.schema.lookup import Lookup

# Ids are class numbers only below this; a column of postcodes or timestamps is not a class number.
MAX_INTEGER_ID = 10_000_000
_SAMPLE = 10_000
_MOST_UNCOUNTED = 2_000_000
_VALUE = r"(?i)^([-+]?[0-9.]+|true|false)$"
_RESPELLED = r"(?i)^(-?[0-9]+\.0+|true|false)$"  # the names that `_plain` may change


class ClassCounts:
    def __init__(
        self,
        names_of: Callable[[pl.Series], pl.Series],
        own_ids: bool,
        by_value: bool,
        max_classes: int | None,
        min_count: int,
    ) -> None:
        self.names_of, self.own_ids, self.by_value = names_of, own_ids, by_value
        self.max_classes, self.min_count = max_classes, min_count
        self.counts = [pl.DataFrame(schema={"name": pl.String, "count": pl.Int64})]
        # Where names hardly repeat, counting a block gains nothing, and sorting beats hashing.
        self.uncounted: list[pl.Series] = []

    def add(self, values: pl.Series) -> None:
        names = self.names_of(values).drop_nulls().alias("name")
        if len(names) > _SAMPLE and 2 * names.head(_SAMPLE).n_unique() > _SAMPLE:
            self.uncounted.append(names)
        else:
            found, counts = names.value_counts()
            # Joining copies the names, which would otherwise keep the block's bytes alive.
            self.counts.append(pl.DataFrame({"name": found + "", "count": counts.cast(pl.Int64)}))
        # Merging only once the newcomers outweigh the merged part keeps the work linear.
        newcomers = sum(map(len, self.counts[1:])) + sum(map(len, self.uncounted))
        if newcomers > len(self.counts[0]) + (_MOST_UNCOUNTED if self.uncounted else _SAMPLE):
            self.counts = [self._merged()]

    def _merged(self) -> pl.DataFrame:
        counts = [each for each in self.counts if len(each)]
        if self.uncounted:
            runs = pl.concat(self.uncounted).sort().rle().struct.unnest()
            counts.append(runs.select(name="value", count=pl.col("len").cast(pl.Int64)))
            self.uncounted = []
        if len(counts) < 2:
            return (counts or self.counts)[0]
        return pl.concat(counts).group_by("name").sum()

    def result(self) -> dict[str, tuple[str, ...]]:
        counts = self._merged()
        if self.by_value and counts["name"].str.contains(_RESPELLED).any():
            # Tables that different tools wrote spell one class `1` and `1.0`.
            spellings = counts.group_by(_plain(counts["name"]).alias("value"))
            counts = spellings.agg(pl.col("name").min(), pl.col("count").sum())
        counts = counts.filter(pl.col("count") >= self.min_count)
        if self.max_classes is not None:
            counts = counts.top_k(self.max_classes, by=["count", "name"], reverse=[False, True])
        names = counts["name"].sort()
        numbers = names.cast(pl.Float64, strict=False).fill_nan(None)
        if self.own_ids and _are_ids(names, numbers):
            return {"classes": _by_id(names, numbers)}
        if numbers.count():
            both = pl.DataFrame({"number": numbers, "name": names})
            names = both.sort("number", nulls_last=True, maintain_order=True)["name"]
        return {"classes": tuple(names.to_list())}


def _are_ids(names: pl.Series, numbers: pl.Series) -> bool:
    if not len(names) or numbers.has_nulls():
        return False
    return names.str.contains(r"^[0-9]+(\.0*)?$").all() and numbers.n_unique() == len(names)


def _by_id(names: pl.Series, numbers: pl.Series) -> tuple[str, ...]:
    spelled = dict(zip(map(int, numbers), names, strict=True))
    if max(spelled) >= MAX_INTEGER_ID:
        raise DataError(
            f"a target of whole numbers keeps them as its ids, and {max(spelled)} is past the "
            f"limit of {MAX_INTEGER_ID:,} classes. List the classes, or declare an integer column."
        )
    return tuple(spelled.get(number, str(number)) for number in range(max(spelled) + 1))


class ValueClasses:
    """Classes that are numbers or truths, which each tool writes its own way: `1.0`, `True`."""

    def __init__(self, known: Lookup) -> None:
        self._names, self._known = known.texts, known

    @classmethod
    def of(cls, known: Lookup) -> ValueClasses | None:
        return cls(known) if known.texts.str.contains(_VALUE).any() else None

    def spelled(self, cells: pl.Series) -> pl.Series:
        """Cells as text, and as their class is spelled where only one class has their value."""
        text = as_text(cells)
        inexact = self._known.find(text)[1]
        if len(inexact) == text.null_count():
            return text
        # Text keeps its other zeros, since `007` and `1.10` may be names; a number has lost them.
        values, names = self._numbers if cells.dtype.is_numeric() else self._texts
        found = _plain(text).replace_strict(values, names, default=None, return_dtype=pl.String)
        exact = np.ones(len(text), bool)
        exact[inexact] = False
        return text.zip_with(pl.Series(exact) | found.is_null(), found)

    @cached_property
    def _texts(self) -> tuple[pl.Series, pl.Series]:
        return self._unambiguous(_plain(self._names))

    @cached_property
    def _numbers(self) -> tuple[pl.Series, pl.Series]:
        whole = _plain(self._names).cast(pl.Int128, strict=False).cast(pl.String)
        fractions = as_text(self._names.cast(pl.Float64, strict=False))
        return self._unambiguous(whole.zip_with(whole.is_not_null(), fractions))

    def _unambiguous(self, values: pl.Series) -> tuple[pl.Series, pl.Series]:
        single = values.is_unique() & values.is_not_null()
        return values.filter(single), self._names.filter(single)


def _plain(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"^(-?[0-9]+)\.0+$", "$1")
    return text.str.replace("(?i)^true$", "true").str.replace("(?i)^false$", "false")
