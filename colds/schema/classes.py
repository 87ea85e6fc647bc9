"""Learn a label's classes, and their order."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from colds.errors import DataError

# Ids are class numbers only below this; a column of postcodes or timestamps is not a class number.
MAX_INTEGER_ID = 10_000_000


class ClassCounts:
    def __init__(
        self,
        names_of: Callable[[pl.Series], pl.Series],
        own_ids: bool,
        max_classes: int | None,
        min_count: int,
    ) -> None:
        self.names_of, self.own_ids = names_of, own_ids
        self.max_classes, self.min_count = max_classes, min_count
        self.counts = [pl.DataFrame(schema={"name": pl.String, "count": pl.Int64})]

    def add(self, values: pl.Series) -> None:
        counts = self.names_of(values).drop_nulls().alias("name").value_counts()
        self.counts.append(counts.cast({"count": pl.Int64}))
        # Merging only once the newcomers outweigh the merged part keeps the work linear.
        if sum(map(len, self.counts[1:])) > len(self.counts[0]) + 10_000:
            self.counts = [self._merged()]

    def _merged(self) -> pl.DataFrame:
        return pl.concat(self.counts).group_by("name").sum()

    def result(self) -> dict[str, tuple[str, ...]]:
        counts = self._merged().filter(pl.col("count") >= self.min_count)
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
