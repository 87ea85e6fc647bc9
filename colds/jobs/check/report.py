"""The whole of `colds check`: faults by cause, what the columns hold, and what tables share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from colds.errors import DataError
from colds.jobs.check import as_report, faults
from colds.jobs.check.leaks import Leaks
from colds.jobs.check.rows import Rows
from colds.jobs.check.summary import Summary
from colds.jobs.executors import Progress
from colds.schema.schema import Location, Schema
from colds.table.sources import Source

if TYPE_CHECKING:
    from colds.jobs.check.media import Facts

# What differs between two faults of one cause: a suggestion, a value, a path or a number.
_PARTICULARS = r""" Did you mean .*\?|^row \d+: |'.*'|".*"|\S*/\S*|[+-]?\d[\d,.]*"""


class TableReport(NamedTuple):
    source: str
    rows: int | None  # those without a bad cell; None where there is no summary
    columns: dict[str, dict[str, Any]]
    faults: pl.DataFrame
    shared: pl.DataFrame  # as `faults`: the rows and files that an earlier table has too


def report(
    sources: Mapping[str, Source],
    schema: Schema | None,
    *,
    root: Location | None = None,
    summary: bool = True,
    progress: Callable[[str], Progress] = lambda task: None,
) -> list[TableReport]:
    """`progress` is told of each task, and returns what counts its steps."""
    leaks = Leaks(schema) if schema is not None and len(sources) > 1 else None

    def of_table(name: str) -> TableReport:
        described, shared = Summary(), list[DataError]()

        def watch(schema: Schema, rows: Rows, facts: Facts) -> None:
            if summary:
                described.add(schema, rows, facts)
            if leaks:
                shared.extend(leaks.add(rows, facts))

        advance, watcher = progress(f"Checking rows of {name}"), watch if summary or leaks else None
        found = faults(sources[name], schema, root, "threads", advance, watcher)
        if leaks:
            leaks.end_table(name)
        columns = {key: column.summary() for key, column in described.columns.items()}
        rows = described.rows if columns else None
        return TableReport(name, rows, columns, found, as_report(shared))

    return list(map(of_table, sources))


def by_cause(findings: pl.DataFrame) -> list[pl.DataFrame]:
    """The faults of each column whose messages differ only in particulars, largest group first."""
    cause = pl.col("message").str.replace_all(_PARTICULARS, "").alias("cause")
    return sorted(
        findings.with_columns(cause).partition_by("column", "cause"), key=len, reverse=True
    )
