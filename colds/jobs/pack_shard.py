"""One shard's work: fetch and check its media, and write it, unless an earlier run has."""

from __future__ import annotations

from collections.abc import Generator, Iterator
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
from colds.jobs.cells import file_kinds, files_of, locations_in
from colds.jobs.inspector import Cells, Inspector, Verdict
from colds.jobs.pack_folder import writing
from colds.jobs.pack_writer import Row, Stored, write_shard
from colds.schema.schema import Schema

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
    ) -> Generator[Verdict, None, None]:
        inspector = Inspector(self.schema, keep=True, presize=self.presize)
        chunk_rows = max(1, min(64, self.shard_rows // _CHUNKS_IN_A_SHARD))
        return inspector.verdicts(first_row, frame, threads, chunk_rows)

    def _keep_good(self, verdicts: Iterator[Verdict], skipped: list[DataError]) -> Iterator[Row]:
        for number, (row, cells, errors, _, contents) in enumerate(verdicts):
            if size_of(contents) > MOST_ROW_BYTES:
                errors = [DataError("a row of a pack holds at most 1 GiB of files.", row=row)]
            if not errors:
                yield number, {name: self._stored(cells[name], contents[name]) for name in cells}
            elif len(skipped) < self.max_errors:
                skipped.append(errors[0])
            else:
                raise errors[0]

    def _stored(self, cell: Any, content: Any) -> Any:
        if cell is None or isinstance(cell, list):
            return cell and list(map(self._stored, cell, content))
        path = files.display(cell).removeprefix(self.base) if isinstance(cell, str) else None
        return Stored(content, path)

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


def size_of(contents: Cells) -> int:
    return sum(len(file) for cell in contents.values() for file in files_of(cell))


def _version(location: str) -> str:
    try:
        return stamp(location)[1]
    except DataError:
        return ""


def _rows_in(location: str) -> int | None:
    with suppress(DataError), expecting("Parquet", location), open_arrow(location) as file:
        return int(pq.read_metadata(file).num_rows)
    return None
