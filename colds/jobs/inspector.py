"""Open and decode each row's files as a Loader would, to learn what is wrong with them.

Nothing is resampled or normalized, since no file can fail there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Hashable, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xxhash

from colds import files
from colds.errors import DataError
from colds.files.turns import Read, Turns
from colds.jobs.cells import file_kinds, files_of, locations_in, size_of
from colds.loader.media import MediaColumns
from colds.loader.media.group import Group, Shot
from colds.media.augment import Choices
from colds.media.opencv import one_thread
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.schema import Schema
from colds.threads import map_ordered

Cells = dict[str, Any]

_GROUP_BYTES = 4 << 20  # of files and their pixels, before those are decoded


class Form(NamedTuple):
    """Cells of one form are sure to share a batch."""

    shape: tuple[int, ...]
    unit: Hashable  # such as a bit depth or a sample rate, on which all batches must agree


class FileFacts(NamedTuple):
    digest: int
    size: str | None = None  # "heightxwidth"
    # Of masks, depth and flow: the range of their values, and the share that is 0 or unknown.
    low: float | None = None
    high: float | None = None
    zeros: float | None = None


class Verdict(NamedTuple):
    row: int
    cells: Cells
    errors: list[DataError]
    forms: dict[str, Form]
    contents: Cells
    facts: dict[str, list[FileFacts]]


class Inspector:
    def __init__(
        self, schema: Schema, keep: bool = False, presize: bool = False, measure: bool = False
    ) -> None:
        """Verdicts get the files' bytes with `keep`, sized by `presize`; facts with `measure`."""
        self._arguments = schema, keep, presize, measure
        self._keep, self._presize, self._measure = keep, presize, measure
        self.kinds = file_kinds(schema)
        self._batched = [name for name in schema.batched if name in self.kinds]
        # Columns that enter no batch need agree neither with the others nor among their rows.
        sets = [self._batched, *([name] for name in self.kinds if name not in self._batched)]
        self._sets = [self._columns(names) for names in sets if names]
        self._turns = Turns()

    def __reduce__(self) -> tuple[Any, ...]:
        return Inspector, self._arguments

    def verdicts(
        self, first_row: int, frame: pl.DataFrame, threads: int, chunk_rows: int = 64
    ) -> Generator[Verdict, None, None]:
        """One for each row, in order."""
        media = frame.select(pl.selectors.by_name(self.kinds))
        chunks = (
            (first_row + number * chunk_rows, chunk, files.start_reads(locations_in(chunk)))
            for number, chunk in enumerate(media.iter_slices(chunk_rows))
        )
        with closing(map_ordered(lambda item: self._judge_chunk(*item), chunks, threads)) as judged:
            for verdicts in judged:
                yield from verdicts

    def misfit(self, name: str, *batches: list[Verdict]) -> DataError | None:
        """Why a Loader would refuse these batches of a column's cells, if it would."""
        columns = self._columns([name])
        return next(filter(None, (_refusal(columns, batch) for batch in batches)), None)

    def _columns(self, names: list[str]) -> MediaColumns:
        return MediaColumns({name: self.kinds[name].for_loader() for name in names}, table_rows=1)

    def _judge_chunk(self, first_row: int, chunk: pl.DataFrame, read: Read) -> list[Verdict]:
        rows = enumerate(chunk.iter_rows(named=True), first_row)
        verdicts: list[Verdict] = []
        while len(verdicts) < chunk.height:
            groups = [
                Group(each, Choices(each.augmentations, np.empty((chunk.height, 0))), read)
                for each in self._sets
            ]
            with one_thread:
                # Sizing decodes each file as it is read, which no thread should wait for.
                with nullcontext(read) if self._presize else self._turns.taking(read) as in_turn:
                    opened = self._open(groups, rows, in_turn)
                for columns, group in zip(self._sets, groups, strict=True):
                    self._decode(columns, group, opened)
            verdicts += map(self._finished, opened)
        return verdicts

    def _open(
        self, groups: list[Group], rows: Iterator[tuple[int, Cells]], read: Read
    ) -> list[Verdict]:
        """Takes as many rows as are worth decoding together."""
        opened: list[Verdict] = []
        size = 0
        for place, (row, cells) in enumerate(rows):
            opened.append(verdict := Verdict(row, cells, [], {}, {}, {}))
            try:
                for name, cell in cells.items():
                    verdict.contents[name] = self._fetch(name, cell, read)
            except DataError as error:
                verdict.errors.append(error.at(column=name))
                continue
            for columns, group in zip(self._sets, groups, strict=True):
                size -= group.pixels
                pairs = [(name, verdict.contents[name]) for name in columns.kinds]
                if pairs[0][1] is not None or pairs[0][0] in self._batched:
                    group.add(place, row, pairs)
                size += group.pixels
            if (size := size + size_of(verdict.contents)) >= _GROUP_BYTES:
                break
        return opened

    def _fetch(self, name: str, cell: Any, read: Read) -> Any:
        if cell is None or isinstance(cell, list):
            return cell and [self._fetch(name, file, read) for file in cell]
        content = read(cell) if isinstance(cell, str) else cell
        return self.kinds[name].presize(content) if self._presize else content

    def _decode(self, columns: MediaColumns, group: Group, opened: list[Verdict]) -> None:
        """Gives the verdicts their errors, forms and facts."""
        for shot in group.shots:
            # The frames of a sequence are compared at their size.
            if not shot.sequence:
                shot.recipe = shot.renderer.unplaced(shot.header)
        decoded = group.decode()
        for place, error in group.errors.items():
            opened[place].errors.append(error.at())
        shots: defaultdict[tuple[str, int], list[Shot]] = defaultdict(list)
        for shot in group.shots:
            shots[shot.name, shot.place].append(shot)
        for name, cells in decoded.items():
            kind = columns.kinds[name]
            padded = name not in columns.rasters and _is_padded(kind, cells)
            for place, values in cells.items():
                verdict, own = opened[place], shots.get((name, place))
                if name in self._batched:
                    verdict.forms[name] = _form(own) if own else _file_form(values, padded)
                if self._measure and own:
                    verdict.facts[name] = [_picture_facts(kind, shot) for shot in own]
                elif self._measure:
                    digests = map(xxhash.xxh3_64_intdigest, files_of(verdict.contents[name]))
                    verdict.facts[name] = list(map(FileFacts, digests))

    def _finished(self, verdict: Verdict) -> Verdict:
        if verdict.errors:
            errors = self._errors(verdict) or verdict.errors
            return Verdict(verdict.row, verdict.cells, errors, {}, {}, {})
        if not self._keep:
            verdict.contents.clear()
        return verdict

    def _errors(self, verdict: Verdict) -> list[DataError]:
        """Bytes have no name, and a row stops at its first bad file, so each is tried again."""
        attempts = [(self._batched, verdict.cells)] + [
            ([name], {name: file}) for name in self.kinds for file in files_of(verdict.cells[name])
        ]
        found = (
            _refusal(self._columns(names), [verdict._replace(cells=cells)])
            for names, cells in attempts
        )
        return list({str(error): error for error in found if error}.values())


def _refusal(columns: MediaColumns, rows: list[Verdict]) -> DataError | None:
    """Makes the batch itself. The error is a copy: a traceback would keep files' bytes alive."""
    cells = {name: [row.cells[name] for row in rows] for name in columns.kinds}
    batch = columns.start(cells, np.array([row.row for row in rows]), np.empty((len(rows), 0)))
    batch.fill(0, len(rows))
    try:
        for error in batch.errors.values():
            raise error
        batch.arrays()
    except DataError as error:
        return error.at()
    return None


def _form(shots: list[Shot]) -> Form:
    shot = shots[0]
    renderer, dtype = shot.renderer, shot.values.dtype
    size = renderer.geometry.size or renderer.upright(shot.header)[:2]
    shape = (len(shots), *size) if shot.sequence else size
    return Form(shape, renderer.unit(dtype))


def _is_padded(kind: Media, cells: Mapping[int, Values]) -> bool:
    """A flag for each step of the first axis says that a batch pads the cells to one length."""
    with suppress(DataError):
        some = list(cells.values())[:1]
        return np.ndim(kind.for_loader().collate("", some).get("_valid", 0)) == 2
    return False


def _file_form(values: Values, padded: bool) -> Form:
    unit = getattr(values, "dtype", None), getattr(values, "sample_rate", None)
    return Form(np.shape(values)[padded:], unit)


def _picture_facts(kind: Media, shot: Shot) -> FileFacts:
    size = "{}x{}".format(*shot.renderer.upright(shot.header))
    digest, values = xxhash.xxh3_64_intdigest(shot.file), shot.values
    if not shot.renderer.labels:
        return FileFacts(digest, size)
    known = values[values != 0]
    known = known[np.isfinite(known)] if known.dtype.kind == "f" else known
    if not known.size:
        return FileFacts(digest, size, zeros=1)
    ends = np.array([known.min(), known.max()])
    if scale := getattr(kind, "scale", None):
        ends = np.multiply(ends, scale, dtype=np.float32)
    return FileFacts(digest, size, float(ends[0]), float(ends[1]), 1 - known.size / values.size)
