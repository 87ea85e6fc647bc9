"""Run a table's blocks through conversion in threads, and skip or raise for their bad rows."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from typing import TypeVar

import numpy as np
import polars as pl

from colds.errors import DataError, Skips
from colds.schema.kinds.base import Values
from colds.table.convert import Converter, Problem, refused
from colds.table.formats.base import Block
from colds.table.io_source import frame_of
from colds.table.shards import blocks_of
from colds.table.sources import Table
from colds.threads import map_ordered, usable_cpus

Result = TypeVar("Result")

# Polars spreads each block over its own threads; these only keep it supplied.
_MOST_BLOCKS_IN_FLIGHT = 8
# Past this, a block's columns are so short that threads would only pass the GIL between them.
MANY_COLUMNS = 1000


def stream(
    table: Table,
    names: Iterable[str],
    skips: Skips,
    process: Callable[[Converter, Block], tuple[Result, list[Problem]]],
) -> Iterator[Result]:
    """Where rows may be skipped every declared column is read, so all queries skip the same."""
    names = [*names, *(table.schema if skips.limit or skips.errors else ())]

    def tasks() -> Iterator[tuple[Converter, Callable[[], Block]]]:
        for parts in table.runs():
            converter = Converter(table, parts[0], names)
            for parse in blocks_of([part.reader for part in parts], converter.wanted):
                yield converter, parse

    def run(task: tuple[Converter, Callable[[], Block]]) -> tuple[Block, Result, list[Problem]]:
        block = task[1]()
        with one_at_a_time:
            return block, *process(task[0], block)

    workers = min(usable_cpus() + 1, _MOST_BLOCKS_IN_FLIGHT)
    one_at_a_time = threading.Lock() if len(names) > MANY_COLUMNS else nullcontext()
    with closing(map_ordered(run, tasks(), workers)) as results:
        for block, result, problems in results:
            for errors in errors_by_row(block, problems):
                skips.add(*errors)
            yield result


def errors_by_row(block: Block, problems: list[Problem]) -> Iterator[list[DataError]]:
    """In file order. Lazy, because placing and explaining an error is slow."""
    found = heapq.merge(*(zip(each.rows, itertools.repeat(i)) for i, each in enumerate(problems)))

    def placed() -> Iterator[list[DataError]]:
        for row, group in itertools.groupby(found, key=lambda pair: pair[0]):
            wrong = [problems[index] for _, index in group]
            causes = [problem for problem in wrong if not problem.derived] or wrong
            place = block.place(row)
            yield [DataError(each.explain(row), column=each.column, **place) for each in causes]

    faults = ([fault] for fault in block.faults)
    return heapq.merge(faults, placed(), key=lambda errors: errors[0].line or errors[0].row or 0)


def good_rows(block: Block, problems: list[Problem]) -> Values:
    good = np.ones(block.frame.height, bool)
    for problem in problems:
        good[problem.rows] = False
    return good


def typed_frames(
    table: Table, names: list[str], skips: Skips, *, check_classes: bool = False
) -> Iterator[pl.DataFrame]:
    """The named columns as `scan` gives them. `check_classes` refuses what `features` would."""
    schema = table.schema
    picky = [
        name
        for name in (schema.batched if check_classes else ())
        if schema[name].may_refuse(name in schema.targets) and not schema[name].needs_fit
    ]

    def process(converter: Converter, block: Block) -> tuple[pl.DataFrame, list[Problem]]:
        values, problems = converter.convert(block)
        for name in picky:
            column = values[name].alias("")  # Polars takes a name such as `^a$` for a pattern
            lost = schema[name].encode(column, name in schema.targets).is_null()
            refused(name, schema[name], column, lost & column.is_not_null(), problems)
        frame = frame_of([values[name] for name in names], block.frame.height)
        return frame.filter(good_rows(block, problems)) if problems else frame, problems

    return stream(table, names + picky, skips, process)


def table_dtypes(table: Table, names: list[str]) -> pl.Schema:
    """The dtypes of `typed_frames`. Raises if any file lacks a column, or gives another dtype."""
    dtypes: dict[str, pl.DataType] = {}
    for part in {id(part.match): part for part in table.parts}.values():
        converter = Converter(table, part, names)
        values, _ = converter.convert(converter.empty_block())
        for name in names:
            if dtypes.setdefault(name, values[name].dtype) != values[name].dtype:
                raise DataError(
                    f"it is {values[name].dtype} here and {dtypes[name]} in an earlier table, so "
                    "they cannot be stacked.",
                    path=part.path,
                    column=name,
                )
    return pl.Schema(dtypes)
