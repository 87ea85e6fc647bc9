"""`pack`: a table, its media and its schema as Parquet shards.

Each `shard` fetches its files and goes through the `writer`; the `folder` then takes all at once.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from colds import files
from colds.errors import DataError, SchemaError, Skips
from colds.files import named
from colds.jobs.cells import file_kinds, in_parts, locations_in, size_of
from colds.jobs.executors import Executor, Progress, require_executor, run
from colds.jobs.pack.folder import PackFolder
from colds.jobs.pack.shard import Packing, Units
from colds.jobs.pack.writer import require_storable
from colds.schema.schema import Location, Schema
from colds.table.keys import whole_number
from colds.table.sources import Source, Table, open_table
from colds.table.stream import table_dtypes, typed_frames
from colds.threads import usable_cpus

_SHARD_BYTES = 256 << 20
# A shard's table and its index are read in one piece.
_SHARD_TABLE_BYTES = 32 << 20
_MOST_ROWS_WITH_FILES = 1 << 16
_SAMPLE_ROWS = 16
_PLACE_IN_A_PACK = r"\x00[^\x00]+(\x00\d+){3}(\x00[^\x00]+)?$"


class Packed(NamedTuple):
    path: str
    rows: int
    shards: int
    size: int  # in bytes
    skipped: list[DataError]


def pack(
    source: Source,
    schema: Schema | None,
    out: Location,
    *,
    presize: bool = False,
    overwrite: bool = False,
    root: Location | None = None,
    max_errors: int = 0,
    shard_rows: int | None = None,
    executor: Executor = "threads",
    progress: Progress = None,
) -> Packed:
    """Write the pack `out`, whole or not at all. Running it again keeps the finished shards.

    Every file is decoded once, to be sure that it can be. `presize` stores the pixels of image-like
    columns at the schema's size in place of the files.
    """
    require_executor(executor)
    if shard_rows is not None:
        whole_number("shard_rows", shard_rows, least=1)
    skips = Skips(whole_number("max_errors", max_errors, least=0))
    folder = PackFolder(out, overwrite)
    table = open_table(source, schema, root)
    table.schema.require_fitted()
    schema_text = _storable(table.schema).to_toml()
    if presize and not any(
        getattr(kind, "size", None) for kind in file_kinds(table.schema).values()
    ):
        raise SchemaError(
            "presize needs an image-like column of files with a size=(height, width)."
        )
    empty = pl.DataFrame(schema=table_dtypes(table, table.names))
    require_storable(empty)
    base, sample = _survey(table, root is not None, max_errors)
    packing = Packing(table.schema, schema_text, folder.staging, base, presize, max_errors)
    packing = replace(packing, shard_rows=shard_rows or _rows_to_a_shard(packing, sample))

    def parts() -> Iterator[tuple[int, pl.DataFrame]]:
        frames = (_without_places(frame, table) for frame in _frames(table, table.names, skips))
        found = in_parts(frames, packing.shard_rows)
        yield next(found, (0, empty))
        yield from found

    staged, units = {}, Units()
    with folder.claimed():
        with closing(run(packing.stage, parts(), executor)) as results:
            for shard, location, skipped, its_units in results:
                staged[shard] = location
                for error in skipped:
                    skips.add(error)
                packing.require_one_unit(units, its_units)
                if progress:
                    progress(shard.rows + len(skipped))
        folder.finish(schema_text, staged)
    rows, size = sum(shard.rows for shard in staged), sum(shard.size for shard in staged)
    return Packed(files.display(folder.location), rows, len(staged), size, skips.errors)


def _frames(table: Table, names: list[str], skips: Skips) -> Iterator[pl.DataFrame]:
    return typed_frames(table, names, skips, check_classes=True)


def _storable(schema: Schema) -> Schema:
    """The schema without what the stored values make needless and a file should not hold.

    That is a Polars expression, and any URL, which could carry a token.
    """

    def is_dropped(option: str, value: Any) -> bool:
        is_url = option in ("path", "expr", "default") and "://" in str(value)
        return is_url or isinstance(value, pl.Expr) or option == "hosts"

    media = file_kinds(schema)
    kinds = {}
    for name, kind in schema.columns.items():
        if name not in media and not isinstance(kind.expr, pl.Expr):
            continue
        options = kind.options()
        kept = {k: v for k, v in options.items() if not is_dropped(k, v)}
        # When serving, the column must then be asked for, and not be taken for missing.
        if {"path", "expr"} & (options.keys() - kept.keys()):
            kept.pop("default", None)
        kinds[name] = type(kind)(**kept)
        if isinstance(kind.expr, pl.Expr) and not kinds[name].required:
            raise SchemaError(
                f"A pack cannot hold the Polars expression of {name!r}, without which that column "
                "would be taken for missing. Write it as SQL text."
            )
    return schema | kinds


def _survey(table: Table, rooted: bool, max_errors: int) -> tuple[str, pl.DataFrame]:
    """The folder that stored paths start from, and the first rows. A bad table fails early."""
    media = pl.selectors.by_name(file_kinds(table.schema))
    sample = pl.DataFrame()
    common: list[str] = []
    for frame in _frames(table, table.names, Skips(max_errors, log=False)):
        if not sample.height:
            sample = frame.head(1024)
        loose = [file for file in locations_in(frame.select(media)) if files.MARK not in file]
        if loose:
            common = [os.path.commonprefix([*common, *map(files.display, loose)])]  # noqa: RUF071
        if not file_kinds(table.schema) and sample.height:
            break
    start = "".join(common)[: "".join(common).rfind("/") + 1]
    # Where the table's own paths started, if all files are under that.
    known = [part.origin.root for part in table.parts if rooted or part.path]
    roots = {files.display(root).rstrip("/") + "/" for root in known} or named.folders()
    return max(filter(start.startswith, roots), key=len, default=start), sample


def _rows_to_a_shard(packing: Packing, sample: pl.DataFrame) -> int:
    """A power of two, so that a mended source is cut as before and finished shards are kept."""
    if not sample.height:
        return 1
    rows = _SHARD_TABLE_BYTES * sample.height / max(1, sample.estimated_size())
    if file_kinds(packing.schema):
        verdicts = packing.fetch(0, sample.head(_SAMPLE_ROWS), usable_cpus())
        sizes = [size_of(verdict.contents) for verdict in verdicts]
        rows = min(rows, _MOST_ROWS_WITH_FILES, _SHARD_BYTES * len(sizes) / max(1, sum(sizes)))
    return 1 << max(0, int(rows).bit_length() - 1)


def _without_places(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Of another pack's files that the schema does not declare, only the names are kept."""
    undeclared = pl.selectors.by_name(table.undeclared)
    texts = undeclared & pl.selectors.string()
    lists = undeclared & pl.selectors.list(pl.selectors.string())
    return frame.with_columns(
        texts.str.replace(_PLACE_IN_A_PACK, ""),
        lists.list.eval(pl.element().str.replace(_PLACE_IN_A_PACK, "")),
    )
