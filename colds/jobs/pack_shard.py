"""One shard's work: fetch and check its media, and write it, unless an earlier run has."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
import pyarrow.parquet as pq
import xxhash

from colds import files
from colds.errors import DataError
from colds.files import packs
from colds.files.arrow import expecting, open_arrow
from colds.files.locations import child
from colds.files.read import stamp
from colds.jobs.inspector import Cells, Inspector, file_kinds, files_of
from colds.jobs.pack_folder import writing
from colds.jobs.pack_writer import Cell, Row, Stored, write_shard
from colds.schema.schema import Schema
from colds.threads import map_ordered

# Parquet counts a page's bytes in 32 bits, and a page holds whole rows.
MOST_ROW_BYTES = 1 << 30
_CHUNKS_IN_A_SHARD = 32


class Staged(NamedTuple):
    shard: packs.Shard
    location: str
    skipped: list[DataError]


@dataclass(frozen=True)
class Packing:
    schema: Schema
    schema_text: str
    staging: str
    base: str  # the start that stored paths leave out
    presize: bool
    max_errors: int
    shard_rows: int = 1

    def stage(self, part: tuple[int, pl.DataFrame], threads: int) -> Staged:
        first_row, frame = part
        skipped: list[DataError] = []
        location = child(self.staging, f"{first_row}-{self._fingerprint(frame)}")
        rows = _rows_in(location)
        # A shard that lacks rows is made anew, so that they are reported, or found mended.
        if rows != frame.height:
            with (
                writing(location) as temporary,
                closing(self.fetch(first_row, frame, threads)) as fetched,
            ):
                good = self._keep_good(fetched, skipped)
                write_shard(temporary, frame, file_kinds(self.schema), good)
        number = first_row // self.shard_rows
        shard = packs.describe_shard(location, number, frame.height - len(skipped))
        return Staged(shard, location, skipped)

    def fetch(
        self, first_row: int, frame: pl.DataFrame, threads: int
    ) -> Generator[Any, None, None]:
        """Each row's files as they will be stored, or what is wrong with them."""
        inspector = Inspector(self.schema)
        media = frame.select(pl.selectors.by_name(inspector.kinds))
        step = max(1, min(64, self.shard_rows // _CHUNKS_IN_A_SHARD))
        chunks = (
            (start, chunk, files.start_reads(locations_in(chunk)))
            for start in range(0, media.height, step)
            for chunk in [media.slice(start, step)]
        )

        def fetch_chunk(item: tuple[int, pl.DataFrame, Callable[[str], bytes]]) -> list[Any]:
            start, chunk, read = item
            rows = enumerate(chunk.iter_rows(named=True), first_row + start)
            return [self._fetch_row(inspector, row, cells, read) for row, cells in rows]

        with closing(map_ordered(fetch_chunk, chunks, threads)) as results:
            for chunk in results:
                yield from chunk

    def _fetch_row(
        self, inspector: Inspector, row: int, cells: Cells, read: Callable[[str], bytes]
    ) -> dict[str, Cell] | DataError:
        def store(name: str, file: str | bytes) -> Stored:
            content = read(file) if isinstance(file, str) else file
            path = files.display(file).removeprefix(self.base) if isinstance(file, str) else None
            return Stored(inspector.kinds[name].presize(content) if self.presize else content, path)

        try:
            stored = {name: _each(store, name, cell) for name, cell in cells.items()}
            contents = {name: _each(_content, name, cell) for name, cell in stored.items()}
            errors = inspector.inspect(row, contents).errors
        except DataError as error:
            errors = [error.at()]
        if errors:
            # Bytes have no name, so the row is tried again from its locations.
            return (inspector.inspect(row, cells).errors or errors)[0]
        if sum(len(file) for cell in contents.values() for file in files_of(cell)) > MOST_ROW_BYTES:
            return DataError("a row of a pack holds at most 1 GiB of files.", row=row)
        return stored

    def _keep_good(self, fetched: Iterator[Any], skipped: list[DataError]) -> Iterator[Row]:
        for number, result in enumerate(fetched):
            if not isinstance(result, DataError):
                yield number, result
            elif len(skipped) < self.max_errors:
                skipped.append(result)
            else:
                raise result

    def _fingerprint(self, frame: pl.DataFrame) -> str:
        """Changes with anything that would change the shard, the media files included."""
        settings = (packs.FORMAT, pl.__version__, self.schema_text, self.base, self.presize)
        digest = xxhash.xxh3_128(repr((settings, list(frame.schema.items()))).encode())
        digest.update(frame.hash_rows().to_numpy().tobytes())
        locations = locations_in(frame.select(pl.selectors.by_name(file_kinds(self.schema))))
        # A member's location already changes with its content.
        loose = [location for location in locations if files.MARK not in location]
        version = files.start_reads(loose, _version)
        digest.update("\n".join(map(version, loose)).encode())
        return digest.hexdigest()


def locations_in(media: pl.DataFrame) -> list[str]:
    texts = (column for column in media if column.dtype in (pl.String, pl.List(pl.String)))
    return [file for column in texts for cell in column.to_list() for file in files_of(cell)]


def _each(function: Callable[[str, Any], Any], name: str, cell: Any) -> Any:
    if isinstance(cell, list):
        return [function(name, file) for file in cell]
    return None if cell is None else function(name, cell)


def _content(name: str, file: Stored) -> bytes:
    return file.content


def _version(location: str) -> str:
    try:
        return stamp(location)[1]
    except DataError:
        return ""


def _rows_in(location: str) -> int | None:
    with suppress(DataError), expecting("Parquet", location), open_arrow(location) as file:
        return int(pq.read_metadata(file).num_rows)
    return None
