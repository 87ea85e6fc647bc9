"""The whole of `colds check`: faults by cause, what the columns hold, and what tables share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from colds.errors import DataError
from colds.jobs.check import check
from colds.jobs.leaks import Leaks
from colds.jobs.profile import Profile
from colds.jobs.survey import blocks, file_facts
from colds.schema.schema import Location, Schema
from colds.table.sources import Source, open_table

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
    progress: Callable[[str], Callable[[int], None]] = lambda task: lambda count: None,
) -> list[TableReport]:
    """`progress` is told of each task, and returns what counts its steps."""
    reports = []
    leaks = Leaks(schema) if schema is not None and len(sources) > 1 else None
    for name, source in sources.items():
        faults = check(source, schema, root=root, progress=progress(f"Checking rows of {name}"))
        profile, shared = Profile(), list[DataError]()
        if summary or leaks:
            advance = progress(f"Measuring files of {name}")
            shared = _survey(source, schema, root, profile, leaks, advance)
        if leaks:
            leaks.end_table(name)
        columns = {key: each.summary() for key, each in profile.columns.items() if summary}
        rows = profile.rows if columns else None
        listed = [(error.path, error.line, error.column, _message(error)) for error in shared]
        alike = pl.DataFrame(listed, faults.schema, orient="row")
        reports.append(TableReport(name, rows, columns, faults, alike))
    return reports


def _survey(
    source: Source,
    schema: Schema | None,
    root: Location | None,
    profile: Profile,
    leaks: Leaks | None,
    advance: Callable[[int], None],
) -> list[DataError]:
    try:
        table = open_table(source, schema, root)
    except DataError:
        return []  # it is among the faults
    shared: list[DataError] = []
    for part in table.parts:
        for rows in blocks(replace(table, parts=[part])):
            facts = file_facts(table.schema, rows.frame, advance)
            profile.add(table.schema, rows, facts)
            shared += leaks.add(rows, facts) if leaks else ()
    return shared


def _message(error: DataError) -> str:
    return str(DataError(error.reason, row=error.row if error.line is None else None))


def by_cause(faults: pl.DataFrame) -> list[pl.DataFrame]:
    """The faults of each column whose messages differ only in particulars, largest group first."""
    cause = pl.col("message").str.replace_all(_PARTICULARS, "").alias("cause")
    return sorted(faults.with_columns(cause).partition_by("column", "cause"), key=len, reverse=True)
