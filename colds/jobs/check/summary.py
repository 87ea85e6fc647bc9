"""What a table's columns hold: class balance, missing shares, ranges and image sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from colds.jobs.check.rows import Rows
from colds.schema.kinds.base import Kind
from colds.schema.numbers import all_finite
from colds.schema.schema import Schema


@dataclass
class ColumnSummary:
    kind: Kind
    missing: int = 0
    cells: int = 0
    classes: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)  # of files, as "heightxwidth"
    low: Any = None
    high: Any = None
    zeros: float = 0  # summed over the files: each one's share of pixels that are 0 or unknown

    def add_values(self, values: pl.Series) -> None:
        kind = self.kind
        if kind.repetitive:
            names = values.drop_nulls().cast(pl.String).alias("name")
            if separator := getattr(kind, "separator", None):
                parts = names.str.split(separator).list.eval(pl.element().str.strip_chars())
                names = parts.list.unique().explode().replace("", None).drop_nulls()
            self.classes.update(dict(names.value_counts().iter_rows()))
            return
        if isinstance(values.dtype, pl.Array) and len(values):
            values = values.reshape((-1,))
        if values.dtype.is_numeric() or values.dtype.is_temporal():
            self._widen(values)

    def add_files(self, facts: pl.DataFrame) -> None:
        self.sizes.update(facts["size"].drop_nulls())
        self._widen(pl.concat([facts["low"], facts["high"]]))
        self.zeros += float(facts["zeros"].sum())

    def _widen(self, values: pl.Series) -> None:
        if values.dtype.is_float() and not all_finite(values):
            values = values.filter(values.is_finite())
        ends = [end for end in (self.low, self.high, values.min(), values.max()) if end is not None]
        self.low, self.high = min(ends, default=None), max(ends, default=None)

    def summary(self) -> dict[str, Any]:
        """What applies to this column, with the most frequent classes and sizes first."""
        known = set(getattr(self.kind, "classes", None) or self.classes)
        unseen = sum(count for name, count in self.classes.items() if name not in known)
        found = {
            "kind": self.kind.type_name,
            "missing": self.missing / max(1, self.cells),
            "classes": _by_count(self.classes) or None,
            "unseen": unseen / self.classes.total() if unseen else None,
            "sizes": _by_count(self.sizes) or None,
            "min": self.low,
            "max": self.high,
            "zeros": self.zeros / self.sizes.total() if self.zeros else None,
        }
        return {key: value for key, value in found.items() if value is not None}


class Summary:
    def __init__(self) -> None:
        self.rows = 0
        self.columns: dict[str, ColumnSummary] = {}

    def add(self, schema: Schema, rows: Rows, facts: Mapping[str, pl.DataFrame]) -> None:
        self.rows += rows.frame.height
        for name, kind in schema.columns.items():
            column = self.columns.setdefault(name, ColumnSummary(kind))
            missing, cells = rows.missing.get(name, (0, 0))
            column.missing += missing
            column.cells += cells
            if name in facts:
                column.add_files(facts[name])
            else:
                column.add_values(rows.frame[name])


def _by_count(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
