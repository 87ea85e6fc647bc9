"""`scan`: any source as a LazyFrame of typed, checked values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from colds.errors import DataError, SchemaError, Skips
from colds.schema.schema import Location, Schema
from colds.table.io_source import Behind, frame_of, lazy_frame
from colds.table.plan import read_plan
from colds.table.reread import require_same_reading
from colds.table.sources import Source, Table, open_table
from colds.table.stream import table_dtypes, typed_frames


def scan(
    source: Source,
    schema: Schema | None = None,
    *,
    root: Location | None = None,
    max_errors: int = 0,
    beside: Sequence[tuple[Source, Schema | None]] = (),
) -> pl.LazyFrame:
    """A table with the schema's types, `na`, `default`, `expr` and `path` applied.

    Without a schema the types are inferred. Up to `max_errors` bad rows are skipped and logged.
    `beside` adds the columns of other sources, pairing rows by position, file by file.
    """
    if beside:
        if max_errors:
            raise SchemaError("max_errors cannot go with beside: a skipped row would shift pairs.")
        return _side_by_side([open_table(*pair, root) for pair in [(source, schema), *beside]])
    if schema is None and root is None and isinstance(source, pl.LazyFrame | pl.DataFrame):
        return source.lazy()
    table = open_table(source, schema, root)
    if schema is not None:
        return lazy_table(table, max_errors=max_errors)
    # Without a schema no column is known to hold paths, so whoever reads on needs their start.
    start, *others = {part.origin.root for part in table.parts}
    checks = [check for query in table.queries for check in read_plan(query).checks]
    checks.append(partial(require_same_reading, table, lazy_table))
    behind = Behind(table.queries, None if others else start, checks)
    return lazy_table(table, max_errors=max_errors, behind=behind)


def lazy_table(
    table: Table,
    *,
    max_errors: int = 0,
    behind: Behind | None = None,
) -> pl.LazyFrame:
    return lazy_frame(
        table_dtypes(table, table.names),
        lambda needed: typed_frames(table, needed, Skips(max_errors)),
        behind or Behind(table.queries),
    )


def _side_by_side(tables: list[Table]) -> pl.LazyFrame:
    dtypes = pl.Schema()
    for table in tables:
        if not all(read_plan(query).order.meant for query in table.queries):
            raise SchemaError(
                "beside pairs rows by position, and the rows of this query have no order (a join "
                "or group-by loses it). Sort it first, or join the tables on a key."
            )
        if len(table.parts) != len(tables[0].parts):
            raise DataError(
                f"this source has {len(table.parts)} files, and the one beside it has "
                f"{len(tables[0].parts)}. Rows are paired file by file.",
                path=table.parts[0].path,
            )
        if shared := dtypes.keys() & table.names:
            raise SchemaError(f"Sources side by side both have a column {shared.pop()!r}.")
        dtypes.update(table_dtypes(table, table.names))

    def produce(needed: list[str]) -> Iterator[pl.DataFrame]:
        for parts in zip(*(table.parts for table in tables), strict=True):
            sides = [replace(table, parts=[p]) for table, p in zip(tables, parts, strict=True)]
            yield from _paired(sides, set(needed))

    return lazy_frame(
        dtypes, produce, Behind([query for table in tables for query in table.queries])
    )


def _paired(sides: list[Table], needed: set[str]) -> Iterator[pl.DataFrame]:
    streams = [
        (frame for frame in typed_frames(side, names, Skips()) if frame.height)
        for side, names in ((side, [n for n in side.names if n in needed]) for side in sides)
    ]
    heads = [pl.DataFrame()] * len(sides)
    paired = 0
    while True:
        pairs = list(zip(heads, streams, strict=True))
        heads = [head if head.height else next(rest, head) for head, rest in pairs]
        height = min(head.height for head in heads)
        if not height:
            break
        yield frame_of([column[:height] for head in heads for column in head], height)
        heads = [head.slice(height) for head in heads]
        paired += height
    pairs = list(zip(heads, streams, strict=True))
    counts = [paired + head.height + sum(map(len, rest)) for head, rest in pairs]
    for side, count in zip(sides, counts, strict=True):
        if count != counts[0]:
            raise DataError(
                f"it has {count:,} rows, but {sides[0].parts[0].path or 'the table'} beside it has "
                f"{counts[0]:,}. Rows are paired by position, so the counts must agree.",
                path=side.parts[0].path,
                row=paired,
            )
