"""One shard's work: fetch and check its media, and write it, unless an earlier run has."""

from __future__ import annotations

from collections.abc import Generator, Hashable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl
import pyarrow.parquet as pq
import xxhash

from colds import files
from colds.errors import DataError, Skips
from colds.files import packs
from colds.files.arrow import expecting, open_arrow
from colds.files.locations import child
from colds.files.read import stamp
from colds.jobs.cells import file_kinds, locations_in, size_of
from colds.jobs.pack.folder import writing
from colds.jobs.pack.writer import Row, Stored, write_shard
from colds.loader.media import name_of
from colds.schema.schema import Schema

if TYPE_CHECKING:
    from colds.jobs.inspector import Inspector, Verdict

# A row for each column and each bit depth or sample rate in it.
Units = dict[tuple[str, Hashable], "Verdict"]

# Parquet counts a page's bytes in 32 bits, and a page holds whole rows.
MOST_ROW_BYTES = 1 << 30
_CHUNKS_IN_A_SHARD = 32


class Staged(NamedTuple):
    shard: packs.Shard
    location: str
    skipped: list[DataError]
    units: Units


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
        skips = Skips(self.max_errors, log=False)
        location = child(self.staging, f"{first_row}-{self._fingerprint(frame)}")
        kinds, units = file_kinds(self.schema), Units()
        # A shard that lacks rows is made anew, so that they are reported, or found mended.
        if _rows_in(location) == frame.height:
            firsts = (row for name in kinds for row in frame[name].is_not_null().arg_true()[:1])
            for row in set(firsts):
                for verdict in self.fetch(first_row + row, frame[row : row + 1], 1):
                    self.require_one_unit(units, _units_of(verdict))
        else:
            with (
                writing(location) as temporary,
                closing(self.fetch(first_row, frame, threads)) as fetched,
            ):
                write_shard(temporary, frame, kinds, self._keep_good(fetched, skips, units))
        number = first_row // self.shard_rows
        shard = packs.describe_shard(location, number, frame.height - len(skips.errors))
        return Staged(shard, location, skips.errors, units)

    def fetch(
        self, first_row: int, frame: pl.DataFrame, threads: int
    ) -> Generator[Verdict, None, None]:
        chunk_rows = max(1, min(64, self.shard_rows // _CHUNKS_IN_A_SHARD))
        yield from self._inspector.verdicts(first_row, frame, threads, chunk_rows)

    @cached_property
    def _inspector(self) -> Inspector:
        from colds.jobs.inspector import Inspector  # loads OpenCV

        return Inspector(self.schema, keep=True, presize=self.presize)

    def require_one_unit(self, known: Units, new: Units) -> None:
        """Refuses files that no Loader takes together. Neither is the bad one, to be skipped."""
        for (name, unit), row in new.items():
            if (name, unit) in known:
                continue
            for other in (other for key, other in known.items() if key[0] == name):
                if error := self._inspector.misfit(name, [other], [row]):
                    raise error.at(path=name_of(row.cells[name]), row=row.row)
            known[name, unit] = row._replace(contents={})

    def _keep_good(self, verdicts: Iterator[Verdict], skips: Skips, units: Units) -> Iterator[Row]:
        for number, verdict in enumerate(verdicts):
            row, cells, errors, _, contents, _ = verdict
            if size_of(contents) > MOST_ROW_BYTES:
                errors = [DataError("a row of a pack holds at most 1 GiB of files.")]
            if not errors:
                self.require_one_unit(units, _units_of(verdict))
                yield number, {name: self._stored(cells[name], contents[name]) for name in cells}
            else:
                skips.add(errors[0] if errors[0].path else errors[0].at(row=row))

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


def _units_of(verdict: Verdict) -> Units:
    return {(name, form.unit): verdict for name, form in verdict.forms.items()}


def _version(location: str) -> str:
    try:
        return stamp(location)[1]
    except DataError:
        return ""


def _rows_in(location: str) -> int | None:
    with suppress(DataError), expecting("Parquet", location), open_arrow(location) as file:
        return int(pq.read_metadata(file).num_rows)
    return None
