"""Learn a schema's classes and statistics in one pass over a table."""

from __future__ import annotations

from colds.errors import DataError, Skips
from colds.schema.schema import Location, Schema
from colds.table.sources import Source, open_table
from colds.table.stream import typed_frames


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
    rows = 0
    for frame in typed_frames(table, list(learners), Skips(max_errors)):
        rows += frame.height
        for column in frame.get_columns():
            learners[column.name].add(column.alias(""))
    if not rows:
        raise DataError("there are no rows to fit on.", path=table.parts[0].path)
    for name, learner in learners.items():
        try:
            learned = learner.result()
        except DataError as error:
            raise error.at(column=name) from None
        declared[name] = declared[name].replace(**learned, learned=tuple(learned))
    return schema | declared
