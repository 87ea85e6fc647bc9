"""`check`: everything that is wrong with a data set, found before training does."""

from __future__ import annotations

import math
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from colds import files
from colds.errors import DataError, Skips
from colds.files.packs import manifest_bytes
from colds.jobs.cells import in_parts
from colds.jobs.executors import Executor, Progress, require_executor, run
from colds.jobs.inspector import Form, Inspector, Row, Verdict
from colds.loader.media import name_of
from colds.schema.schema import Location, Schema
from colds.table.sources import Source, Table, open_table
from colds.table.stream import typed_frames

_REPORT = {"path": pl.String, "line": pl.Int64, "column": pl.String, "message": pl.String}
_PART_ROWS = 512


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
    table_errors = partial(_table_errors, executor=executor, progress=progress or _ignore)
    errors = _source_errors(source, partial(open_table, schema=schema, root=root), table_errors)
    report = [(error.path, error.line, error.column, _message(error)) for error in errors]
    return pl.DataFrame(report, _REPORT, orient="row").unique(maintain_order=True)


def _message(error: DataError) -> str:
    by_row = error.line is None and error.row is not None
    return f"row {error.row}: {error.reason}" if by_row else error.reason


def _ignore(rows: int) -> None:
    pass


def _source_errors(
    source: Source,
    opened: Callable[[Source], Table],
    table_errors: Callable[[Table], list[DataError]],
) -> list[DataError]:
    try:
        table = opened(source)
    except DataError as error:
        # One file that does not open should not hide what is wrong with the others.
        found = (_source_errors(piece, opened, table_errors) for piece in _pieces(source))
        return [each for errors in found for each in errors] or [error]
    return table_errors(table)


def _pieces(source: Source) -> list[Source]:
    """The smaller sources that make this one. Raises if it names nothing at all."""
    if isinstance(source, list | tuple):
        return list(source)
    if not isinstance(source, str | os.PathLike) or manifest_bytes(files.absolute(source)):
        return []
    tables = files.list_files(source)
    return tables if len(tables) > 1 else []


def _table_errors(
    table: Table, executor: Executor, progress: Callable[[int], object]
) -> list[DataError]:
    inspector, census = Inspector(table.schema), _Census()
    checks = [_FileCheck(replace(table, parts=[part])) for part in table.parts]

    def parts() -> Iterator[tuple[int, int, pl.DataFrame]]:
        for number, file in enumerate(checks):
            if not inspector.kinds:
                for frame in file.frames():
                    progress(frame.height)
                continue
            media = (frame.select(pl.selectors.by_name(inspector.kinds)) for frame in file.frames())
            yield from ((number, *part) for part in in_parts(media, _PART_ROWS))

    for number, rows, errors, seen in run(partial(_inspect, table.schema), parts(), executor):
        checks[number].media_errors += errors
        census.merge(seen)
        progress(rows)
    return [*(error for file in checks for error in file.errors()), *census.misfits(inspector)]


def _inspect(
    schema: Schema, part: tuple[int, int, pl.DataFrame], threads: int
) -> tuple[int, int, list[DataError], _Census]:
    number, first_row, frame = part
    errors, census = [], _Census()
    for verdict in Inspector(schema).verdicts(first_row, frame, threads):
        errors += verdict.errors
        census.add(verdict)
    return number, frame.height, errors, census


class _FileCheck:
    """What is wrong with one file of a table."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._skips = Skips(math.inf, log=False)
        self.media_errors: list[DataError] = []

    def frames(self) -> Iterator[pl.DataFrame]:
        """The good rows, as far as the file can be read."""
        try:
            yield from typed_frames(self._table, self._table.names, self._skips, check_classes=True)
        except DataError as error:
            self._skips.add(error)

    def errors(self) -> Iterator[DataError]:
        yield from self._skips.errors
        # Media were counted among the good rows; the report counts all.
        bad_rows = sorted({error.row for error in self._skips.errors if error.row is not None})
        good_before = [row - count for count, row in enumerate(bad_rows)]
        for error in self.media_errors:
            if error.row is not None:
                error.row += bisect_right(good_before, error.row)
            yield error.at(path=self._table.parts[0].path)


@dataclass
class _Group:
    example: Row
    places: list[str | int] = field(default_factory=list)  # each file's name, or else its row


class _Census:
    """The cells of each column by shape and dtype, to find those that fit no batch of the rest."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[Form, _Group]] = defaultdict(dict)

    def add(self, verdict: Verdict) -> None:
        for name, form in verdict.forms.items():
            group = self._groups[name].setdefault(form, _Group((verdict.row, verdict.cells)))
            group.places.append(name_of(verdict.cells[name]) or verdict.row)

    def merge(self, other: _Census) -> None:
        for name, groups in other._groups.items():
            for form, group in groups.items():
                self._groups[name].setdefault(
                    form, replace(group, places=[])
                ).places += group.places

    def misfits(self, inspector: Inspector) -> Iterator[DataError]:
        for name, groups in self._groups.items():
            usual, *others = sorted(groups.values(), key=lambda group: -len(group.places))
            for group in others:
                error = inspector.misfit(name, [usual.example, group.example])
                if error is None:
                    continue
                for place in group.places:
                    where: Any = {"path" if isinstance(place, str) else "row": place}
                    yield DataError(error.reason, column=name, **where)
