"""Between LazyFrames and streams of DataFrames. Polars marks both calls here as unstable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl
from polars.io.plugins import register_io_source

_ROWS_PER_FRAME = 65_536
_BEHIND = "colds_behind"


class Behind(NamedTuple):
    """What a later look at the plan could not otherwise see."""

    queries: Sequence[pl.LazyFrame] = ()  # that the source reads
    root: str | None = None  # where paths start that it leaves relative, having no schema
    # Each raises if a schema would read the files otherwise than the source has, having none.
    checks: Sequence[Callable[[Any], None]] = ()


def lazy_frame(
    schema: pl.Schema,
    produce: Callable[[list[str]], Iterator[pl.DataFrame]],
    behind: Behind | None = None,
) -> pl.LazyFrame:
    """`produce` gets the columns that a query needs, and yields frames that have at least those."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        columns = list(schema) if columns is None else columns
        tested = [] if predicate is None else predicate.meta.root_names()
        for frame in produce(list(dict.fromkeys(columns + tested))):
            if limit is not None:
                frame = frame.head(limit)
                limit -= frame.height
            if predicate is not None:
                frame = frame.filter(predicate)
            yield frame if frame.columns == columns else pick(frame, columns)
            if limit == 0:
                return

    setattr(source, _BEHIND, behind)
    return register_io_source(source, schema=schema, is_pure=True, explain_name="colds")


def behind_scan(scan_function: object) -> Behind:
    """What `lazy_frame` was told, from the function that its node in a plan holds."""
    return getattr(getattr(scan_function, "io_source", None), _BEHIND, None) or Behind()


def frames_of(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Run a query, and give its rows in order, a bounded number at a time."""
    return iter(frame.collect_batches(chunk_size=_ROWS_PER_FRAME))


def pick(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Columns by their literal names (`select` reads `^a$` and `*` as patterns), or just rows."""
    return frame_of([frame.get_column(name) for name in names], frame.height)


def frame_of(columns: list[pl.Series], height: int) -> pl.DataFrame:
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)
