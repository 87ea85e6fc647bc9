"""`check`: everything that is wrong with a data set, found before training does.

One pass reads the `rows` and decodes their `media`. For the command, `report` has that pass also
feed a `summary` of the columns and the search for `leaks`.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from colds import files
from colds.errors import DataError
from colds.files.packs import manifest_bytes
from colds.jobs.cells import file_kinds
from colds.jobs.check.rows import Rows, good_rows_of
from colds.jobs.executors import Executor, Progress, require_executor
from colds.schema.schema import Location, Schema
from colds.table.sources import Source, Table, open_table

if TYPE_CHECKING:
    from colds.jobs.check.media import Facts

Watcher = Callable[[Schema, Rows, "Facts"], None]

_REPORT = {"path": pl.String, "line": pl.Int64, "column": pl.String, "message": pl.String}


def check(
    source: Source,
    schema: Schema | None = None,
    *,
    root: Location | None = None,
    executor: Executor = "threads",
    progress: Progress = None,
) -> pl.DataFrame:
    """Every bad row and file, as `path`, `line`, `column` and `message`; no rows if all is well.

    Media are decoded. Where a table has no lines, the message starts with the row's number.
    """
    require_executor(executor)
    return faults(source, schema, root, executor, progress, None)


def faults(
    source: Source,
    schema: Schema | None,
    root: Location | None,
    executor: Executor,
    progress: Progress,
    watcher: Watcher | None,
) -> pl.DataFrame:
    """`watcher` is shown the good rows as they pass, with facts about their files."""
    errors_of = partial(_table_errors, executor=executor, progress=progress, watcher=watcher)
    opened = partial(open_table, schema=schema, root=root)
    return as_report(_source_errors(source, opened, errors_of)).unique(maintain_order=True)


def as_report(errors: Iterable[DataError]) -> pl.DataFrame:
    def message(error: DataError) -> str:
        by_row = error.line is None and error.row is not None
        return f"row {error.row}: {error.reason}" if by_row else error.reason

    listed = [(error.path, error.line, error.column, message(error)) for error in errors]
    return pl.DataFrame(listed, _REPORT, orient="row")


def _source_errors(
    source: Source,
    opened: Callable[[Source], Table],
    errors_of: Callable[[Table], list[DataError]],
) -> list[DataError]:
    try:
        table = opened(source)
    except DataError as error:
        # One file that does not open should not hide what is wrong with the others.
        found = (_source_errors(piece, opened, errors_of) for piece in _pieces(source))
        return [each for errors in found for each in errors] or [error]
    return errors_of(table)


def _pieces(source: Source) -> list[Source]:
    """The smaller sources that make this one. Raises if it names nothing at all."""
    if isinstance(source, list | tuple):
        return list(source)
    if not isinstance(source, str | os.PathLike) or manifest_bytes(files.absolute(source)):
        return []
    tables = files.list_files(source)
    return tables if len(tables) > 1 else []


def _table_errors(
    table: Table, executor: Executor, progress: Progress, watcher: Watcher | None
) -> list[DataError]:
    errors: list[DataError] = []
    watched = watcher is not None
    blocks = good_rows_of(table, errors, watched)
    seen: Iterator[tuple[Rows, Facts]] = ((rows, {}) for rows in blocks)
    media = None
    if file_kinds(table.schema):
        from colds.jobs.check.media import MediaCheck  # loads OpenCV

        media = MediaCheck(table.schema, executor, watched)
        seen = media.inspect(blocks)
    for rows, facts in seen:
        if watcher:
            watcher(table.schema, rows, facts)
        if progress:
            progress(rows.frame.height)
    return [*errors, *(media.errors() if media else ())]
