"""Learn a schema's classes and statistics in one pass over a table."""

from __future__ import annotations

import threading

import polars as pl

from colds.errors import DataError, Skips
from colds.schema.schema import Location, Schema
from colds.table.sources import Source, open_table
from colds.table.stream import MANY_COLUMNS, typed_frames
from colds.threads import map_ordered, usable_cpus

_MOST_THREADS = 4  # each holds a block


def fit(schema: Schema, source: Source, root: Location | None, max_errors: int) -> Schema:
    declared = {name: kind.unfitted() for name, kind in schema.columns.items()}
    learners = {
        name: declared[name].learner(name in schema.targets)
        for name in schema.batched
        if declared[name].needs_fit
    }
    if not learners:
        return schema
    table = open_table(source, schema | declared, root)
    locks = {name: threading.Lock() for name in learners}

    def learn(frame: pl.DataFrame) -> int:
        for column in frame.get_columns():
            with locks[column.name]:
                learners[column.name].add(column.alias(""))
        return frame.height

    frames = typed_frames(table, list(learners), Skips(max_errors))
    threads = 1 if len(learners) > MANY_COLUMNS else min(usable_cpus(), _MOST_THREADS)
    if not sum(map_ordered(learn, frames, threads)):
        raise DataError("there are no rows to fit on.", path=table.parts[0].path)
    for name, learner in learners.items():
        try:
            learned = learner.result()
        except DataError as error:
            raise error.at(column=name) from None
        declared[name] = declared[name].fitted(learned)
    return schema | declared
