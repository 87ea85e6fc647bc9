"""One pass over a table's good rows, with what its files hold: for summaries and for leaks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import xxhash

from colds import files
from colds.errors import DataError, Skips
from colds.jobs.cells import file_kinds
from colds.schema.cells import trim
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster
from colds.schema.schema import Schema
from colds.table.convert import Converter, Problem
from colds.table.formats.base import Block
from colds.table.io_source import frame_of
from colds.table.sources import Table
from colds.table.stream import good_rows, stream
from colds.threads import map_ordered, usable_cpus

_FILES_AT_A_TIME = 64
_FACTS = {
    "digest": pl.UInt64, "size": pl.String, "low": pl.Float64, "high": pl.Float64,
    "zeros": pl.Float64,
}  # fmt: skip


@dataclass(frozen=True)
class Rows:
    """The good rows of one block."""

    frame: pl.DataFrame
    place: Callable[[int], dict[str, Any]]
    # Of the cells of each column, in bad rows too and before any default: missing ones, and all.
    missing: dict[str, tuple[int, int]]


def blocks(table: Table) -> Iterator[Rows]:
    """Faults are passed over, since `check` reports them."""
    absent = {name for part in table.parts for name in part.match.absent}
    names = [name for name in table.schema if name not in absent]

    def process(converter: Converter, block: Block) -> tuple[Rows, list[Problem]]:
        values, problems = converter.convert(block)
        good = good_rows(block, problems)
        frame = frame_of([values[name] for name in names], len(good)).filter(good)
        missing = {name: _missing(converter, block, values[name]) for name in names}
        return Rows(frame, partial(_place, block, np.flatnonzero(good)), missing), []

    with suppress(DataError):
        yield from stream(table, names, Skips(math.inf, log=False), process)


def _place(block: Block, good: Values, row: int) -> dict[str, Any]:
    return block.place(int(good[row]))


def _missing(converter: Converter, block: Block, values: pl.Series) -> tuple[int, int]:
    part = converter.part
    kind = converter.table.schema[values.name].stored
    kind = kind.element if values.name in part.match.spread else kind
    fields = [block.frame[field] for field in part.match.fields.get(values.name, ())] or [values]
    count = 0
    for cells in fields:
        if cells.dtype == pl.String and not block.trimmed:
            cells = trim(cells)
        count += kind.without_marks(cells, part.origin).null_count()
    if values.dtype.is_float():
        count += int(values.is_nan().sum())
    return count, len(values) * len(fields)


def file_facts(
    schema: Schema, frame: pl.DataFrame, progress: Callable[[int], None]
) -> dict[str, pl.DataFrame]:
    """For each column of files, a row for each file that can be read: `row`, `file` and facts."""
    found = {}
    kinds = {name: kind for name, kind in file_kinds(schema).items() if name in frame}
    for name, kind in kinds.items():
        cells = frame[name].to_frame("file")
        cells = cells.with_row_index("row")
        if cells["file"].dtype.is_nested():
            cells = cells.explode("file")
        cells = cells.drop_nulls()
        facts = []
        chunks = (chunk["file"].to_list() for chunk in cells.iter_slices(_FILES_AT_A_TIME))
        for chunk in map_ordered(partial(_facts_of, kind), chunks, usable_cpus()):
            facts += chunk
            progress(len(chunk))
        found[name] = cells.hstack(pl.DataFrame(facts, _FACTS)).drop_nulls("digest")
    return found


def _facts_of(kind: Media, cells: list[Any]) -> list[dict[str, Any]]:
    read = files.start_reads(cell for cell in cells if isinstance(cell, str))
    measure = None
    if isinstance(kind, Raster):
        unsized = kind.replace(size=None, fit="stretch", resize=None, crop=None)
        measure = partial(_measure, kind, unsized)
    found: list[dict[str, Any]] = [{} for _ in cells]
    for facts, cell in zip(found, cells, strict=True):
        with suppress(DataError):
            content = read(cell) if isinstance(cell, str) else cell
            facts |= measure(content) if measure else {}
            facts["digest"] = xxhash.xxh3_64_intdigest(content)
    return found


def _measure(kind: Raster, unsized: Raster, content: bytes) -> dict[str, Any]:
    """A photo's header tells its size. Masks, depth and flow are decoded, for their range."""
    picture = kind.renderer.open(content)
    size = "{}x{}".format(*kind.renderer.upright(picture.header))
    if not kind.renderer.labels:
        return {"size": size}
    values = (kind if picture.header.sized else unsized).decode_file(content)
    known = values[np.isfinite(values) & (values != 0)]
    facts = {"size": size, "zeros": 1 - known.size / values.size}
    return facts | ({"low": float(known.min()), "high": float(known.max())} if known.size else {})
