"""What is wrong with a table's files, each by itself and beside the others of its column."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from colds.errors import DataError
from colds.jobs.cells import files_of
from colds.jobs.check.rows import Rows
from colds.jobs.executors import Executor, run
from colds.jobs.inspector import Form, Inspector, Verdict
from colds.loader.media import name_of
from colds.schema.schema import Schema

_PART_ROWS = 1024
_FACTS = {
    "row": pl.UInt32, "file": pl.String, "digest": pl.UInt64, "size": pl.String,
    "low": pl.Float64, "high": pl.Float64, "zeros": pl.Float64,
}  # fmt: skip

Facts = dict[str, pl.DataFrame]  # for each column of files, a row for each file of a good row


@dataclass
class _Alike:
    """Cells of one column and form."""

    example: Verdict
    places: list[Any] = field(default_factory=list)


class _Inspected(NamedTuple):
    errors: list[tuple[int, DataError]]  # by row
    alike: dict[tuple[str, Form], _Alike]  # whose places are rows
    facts: Facts


class MediaCheck:
    def __init__(self, schema: Schema, executor: Executor, measure: bool) -> None:
        self._inspector = Inspector(schema, measure=measure)
        self._executor, self._measure = executor, measure
        self._errors: list[DataError] = []
        # A place here is a cell that names its files, or else where that cell is in the table.
        self._alike: dict[str, dict[Form, _Alike]] = {name: {} for name in self._inspector.kinds}

    def inspect(self, blocks: Iterable[Rows]) -> Iterator[tuple[Rows, Facts]]:
        """The same rows in smaller parts, each once its files are decoded."""
        waiting: deque[Rows] = deque()

        def parts() -> Iterator[pl.DataFrame]:
            for block in blocks:
                for first in range(0, max(1, block.frame.height), _PART_ROWS):
                    waiting.append(rows := block.slice(first, _PART_ROWS))
                    yield rows.frame.select(pl.selectors.by_name(self._inspector.kinds))

        work = partial(_inspect, self._inspector, self._measure)
        for errors, alike, facts in run(work, parts(), self._executor):
            rows = waiting.popleft()
            for row, error in errors:
                place = {"path": error.path} if error.path else rows.place(row)
                self._errors.append(DataError(error.reason, column=error.column, **place))
            for (name, form), found in alike.items():
                places = self._alike[name].setdefault(form, _Alike(found.example)).places
                cells = rows.frame[name]
                if cells.dtype in (pl.String, pl.List(pl.String)):
                    places += cells.gather(found.places).to_list()
                else:
                    places += map(rows.place, found.places)
            yield rows, facts

    def errors(self) -> Iterator[DataError]:
        """Bad files, and then those that fit no batch with most of their column."""
        yield from self._errors
        for name, forms in self._alike.items():
            by_count = sorted(forms.values(), key=lambda alike: -len(alike.places))
            for alike in by_count[1:]:
                error = self._inspector.misfit(name, [by_count[0].example, alike.example])
                if error is None:
                    continue
                for place in alike.places:
                    where: Any = place if isinstance(place, dict) else {"path": name_of(place)}
                    yield DataError(error.reason, column=name, **where)


def _inspect(inspector: Inspector, measure: bool, frame: pl.DataFrame, threads: int) -> _Inspected:
    found = _Inspected([], {}, {})
    listed: dict[str, list[Any]] = {name: [] for name in inspector.kinds if measure}
    for verdict in inspector.verdicts(0, frame, threads):
        for error in verdict.errors:
            found.errors.append((verdict.row, error))
        for key in verdict.forms.items():
            if key not in found.alike:
                found.alike[key] = _Alike(verdict)
            found.alike[key].places.append(verdict.row)
        for name, facts in verdict.facts.items():
            for file, each in zip(files_of(verdict.cells[name]), facts, strict=True):
                listed[name].append((verdict.row, file if isinstance(file, str) else None, *each))
    for name, rows in listed.items():
        found.facts[name] = pl.DataFrame(rows, _FACTS, orient="row")
    return found
