"""`check`: everything that is wrong with a data set, found before training does."""

from __future__ import annotations

import math
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from colds import files
from colds.errors import DataError, Skips
from colds.files.packs import manifest_bytes
from colds.jobs.executors import Executor, require_executor, run
from colds.jobs.inspector import Form, Inspector, Verdict, in_parts
from colds.loader.media_row import name_of
from colds.schema.schema import Location, Schema
from colds.table.sources import Source, Table, open_table
from colds.table.stream import typed_frames
from colds.threads import map_ordered

_REPORT = {"path": pl.String, "line": pl.Int64, "column": pl.String, "message": pl.String}
_PART_ROWS = 1024
_CHUNK_ROWS = 16


def check(
    source: Source,
    schema: Schema | None = None,
    *,
    root: Location | None = None,
    executor: Executor = "threads",
) -> pl.DataFrame:
    """Every bad row and file, as `path`, `line`, `column` and `message`; no rows if all is well.

    Media are decoded. Where a table has no lines, the message starts with the row's number.
    """
    require_executor(executor)
    errors = _source_errors(source, schema, root, executor)
    report = [(error.path, error.line, error.column, _message(error)) for error in errors]
    return pl.DataFrame(report, _REPORT, orient="row").unique(maintain_order=True)


def _message(error: DataError) -> str:
    by_row = error.line is None and error.row is not None
    return f"row {error.row}: {error.reason}" if by_row else error.reason


def _source_errors(
    source: Source, schema: Schema | None, root: Location | None, executor: Executor
) -> list[DataError]:
    try:
        table = open_table(source, schema, root)
    except DataError as error:
        # One file that does not open should not hide what is wrong with the others.
        found = (_source_errors(piece, schema, root, executor) for piece in _pieces(source))
        return [each for errors in found for each in errors] or [error]
    inspector, census = Inspector(table.schema), _Census()
    errors = []
    for part in table.parts:
        errors += _file_errors(replace(table, parts=[part]), inspector, census, executor)
    return errors + list(census.misfits(inspector))


def _pieces(source: Source) -> list[Source]:
    """The smaller sources that make this one. Raises if it names nothing at all."""
    if isinstance(source, list | tuple):
        return list(source)
    if not isinstance(source, str | os.PathLike) or manifest_bytes(files.absolute(source)):
        return []
    tables = files.list_files(source)
    return tables if len(tables) > 1 else []


def _file_errors(
    table: Table, inspector: Inspector, census: _Census, executor: Executor
) -> list[DataError]:
    skips, fatal = Skips(math.inf, log=False), []

    def frames() -> Iterator[pl.DataFrame]:
        try:
            for frame in typed_frames(table, table.names, skips, check_classes=True):
                if inspector.kinds:
                    yield frame.select(pl.selectors.by_name(inspector.kinds))
        except DataError as error:
            fatal.append(error)

    found = []
    for errors, seen in run(
        partial(_inspect, table.schema), in_parts(frames(), _PART_ROWS), executor
    ):
        found += errors
        census.merge(seen)
    # Media were counted among the good rows; the report counts all.
    bad_rows = sorted({error.row for error in skips.errors if error.row is not None})
    good_before = [row - count for count, row in enumerate(bad_rows)]
    for error in found:
        if error.row is not None:
            error.row += bisect_right(good_before, error.row)
    return [*skips.errors, *fatal, *(error.at(path=table.parts[0].path) for error in found)]


def _inspect(
    schema: Schema, part: tuple[int, pl.DataFrame], threads: int
) -> tuple[list[DataError], _Census]:
    first_row, frame = part
    inspector = Inspector(schema)
    rows = list(enumerate(frame.iter_rows(named=True), first_row))

    def finish(started: list[Any]) -> list[Verdict]:
        # Popped, so that a row's pixels go as soon as it is judged.
        return [inspector.finish(*started.pop(0)) for _ in range(len(started))]

    chunks = (
        [(*row, inspector.start(*row)) for row in rows[start : start + _CHUNK_ROWS]]
        for start in range(0, len(rows), _CHUNK_ROWS)
    )
    verdicts = (verdict for chunk in map_ordered(finish, chunks, threads) for verdict in chunk)
    errors, census = [], _Census()
    for (row, cells), verdict in zip(rows, verdicts, strict=True):
        errors += verdict.errors
        for name, form in verdict.forms.items():
            census.add(name, form, row, cells[name])
    return errors, census


@dataclass
class _Group:
    row: int
    example: Any
    places: list[str | int] = field(default_factory=list)  # each file's name, or else its row


class _Census:
    """The cells of each column by shape and dtype, to find those that fit no batch of the rest."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[Form, _Group]] = defaultdict(dict)

    def add(self, name: str, form: Form, row: int, cell: Any) -> None:
        self._groups[name].setdefault(form, _Group(row, cell)).places.append(name_of(cell) or row)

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
                error = inspector.misfit(
                    name, [usual.row, group.row], [usual.example, group.example]
                )
                if error is None:
                    continue
                for place in group.places:
                    where: Any = {"path" if isinstance(place, str) else "row": place}
                    yield DataError(error.reason, column=name, **where)
