"""A delimited text file as a Reader."""

from __future__ import annotations

import bisect
import itertools
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import polars as pl

from colds.errors import DataError
from colds.files import display
from colds.table.csv import stream
from colds.table.csv.chunks import Chunk, chunks
from colds.table.csv.dialect import Dialect
from colds.table.csv.layout import find_layout
from colds.table.csv.marks import Marks
from colds.table.csv.repair import repair
from colds.table.csv.typed import Parser
from colds.table.csv.wide import ArrayParser, array_parser
from colds.table.formats.base import Block, Expected, Wanted

BLOCK_BYTES = 8 * 2**20
_BYTES_A_COLUMN = 4096  # each block costs a fixed time per column, so wide files get larger ones
_LARGEST_BLOCK = 64 * 2**20

# glibc returns freed memory to the system, to be faulted in again for the next block, until it has
# once freed a larger allocation. These pages are never touched.
bytes(31 * 2**20)


class _Parsers(NamedTuple):
    usual: Parser
    array: ArrayParser | None


class CsvReader:
    text = True

    def __init__(self, location: str, expected: Expected, block_bytes: int | None = None) -> None:
        self.location = location
        self.expected = expected
        self.layout = find_layout(location, expected)
        wide = min(len(self.layout.names) * _BYTES_A_COLUMN, _LARGEST_BLOCK)
        self.block_bytes = block_bytes or max(BLOCK_BYTES, wide)

    @cached_property
    def fields(self) -> Mapping[str, pl.DataType]:
        return dict.fromkeys(self.layout.names, pl.String())

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        return self.blocks_with((), wanted)

    def blocks_with(
        self, others: Sequence[CsvReader], wanted: Wanted
    ) -> Iterator[Callable[[], Block]]:
        """The blocks of this file and of others of the same `shape`. Small files share a block."""
        usual = Parser(self.layout, self.expected.csv, wanted)
        parser = _Parsers(usual, array_parser(self.layout, self.expected.csv, wanted, usual))
        small: list[tuple[CsvReader, bytes]] = []
        held = 0
        for reader in (self, *others):
            body = reader._small_body() if others else None
            if body is not None:
                small.append((reader, body))
                held += len(body)
            if body is None or held >= self.block_bytes:
                yield from self._joined(small, parser)
                small, held = [], 0
            if body is None:
                yield from reader._own_blocks(reader._body(self.block_bytes), parser)
        yield from self._joined(small, parser)

    @property
    def shape(self) -> object:
        return self.layout.dialect, self.layout.names, self.layout.spare, self.layout.header

    def _body(self, piece_bytes: int) -> Generator[bytes, None, None]:
        csv = self.expected.csv
        sizes = itertools.repeat(piece_bytes)
        with closing(stream.pieces(self.location, csv.encoding, sizes)) as source:
            body = stream.without_first_lines(source, self.layout.first_line - 1)
            yield from stream.without_last_lines(body, csv.skip_footer)

    def _own_blocks(self, body: Iterable[bytes], parser: _Parsers) -> Iterator[Callable[[], Block]]:
        path = display(self.location)
        for chunk in chunks(self.location, body, self.layout.dialect, self.layout.first_line):
            yield partial(self._block, chunk, parser, lambda line: {"path": path, "line": line})

    def _small_body(self) -> bytes | None:
        """All records, if they are few. None too for an error, which is raised in its turn."""
        try:
            with closing(self._body(self.block_bytes // 8)) as pieces:
                body = next(pieces, b"")
                whole = next(pieces, None) is None
        except (DataError, stream.RecordTooLongError):
            return None
        return body if whole else None

    def _joined(
        self, small: list[tuple[CsvReader, bytes]], parser: _Parsers
    ) -> Iterator[Callable[[], Block]]:
        small = [(reader, body) for reader, body in small if body.strip(b"\r\n")]
        if not small:
            return
        bodies = [body.rstrip(b"\r\n") + b"\n" for _, body in small]
        marks = Marks(b"".join(bodies), self.layout.dialect)
        quote = self.layout.dialect.quote.encode()
        closed = marks.quotes is None or not any(body.count(quote) % 2 for body in bodies)
        if not (closed and self._regular(marks) and (marks.ascii or BOM_UTF8 not in marks.data)):
            for reader, body in small:
                yield from reader._own_blocks([body], parser)
            return

        @cache
        def starts() -> list[int]:
            return [0, *itertools.accumulate(len(body.splitlines()) for body in bodies)]

        def locate(line: int) -> dict[str, Any]:
            index = bisect.bisect(starts(), line) - 1
            reader = small[index][0]
            line += reader.layout.first_line - starts()[index]
            return {"path": display(reader.location), "line": line}

        yield partial(self._block, Chunk(marks, 0), parser, locate)

    def _block(
        self, chunk: Chunk, parser: _Parsers, locate: Callable[[int], dict[str, Any]]
    ) -> Block:
        marks = _tidied(chunk.marks)
        frame = self._quickly(marks, parser)
        if frame is not None:
            lines = cache(partial(_lines, marks.data, marks.dialect, chunk.line))
            trimmed = all(map(_is_numbers, frame.dtypes)) or marks.trimmed
            return Block(frame, lambda row: locate(lines()[row]), (), trimmed)
        fixed = repair(chunk, self.layout, self.expected)
        return Block(
            parser.usual.parse(fixed.data, len(fixed.lines), '"', spare=0),
            lambda row: locate(fixed.lines[row]),
            [DataError(f.reason, column=f.column, **locate(f.line or 0)) for f in fixed.faults],
        )

    def _quickly(self, marks: Marks, parser: _Parsers) -> pl.DataFrame | None:
        """None if the records need the exact pass."""
        array = parser.array
        if array and array.worth_trying and marks.quotes is None and self._regular(marks):
            frame = array.parse(marks.data)
            if frame is not None and self._all_are_data(marks, frame):
                return frame
        # Polars refuses a long row, but only when it reads every column.
        if not self._regular(marks, none_longer=parser.usual.reads_all):
            return None
        quote = None if marks.quotes is None else self.layout.dialect.quote
        try:
            frame = parser.usual.parse(marks.data, marks.rows, quote, self.layout.spare)
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
            return None
        return frame if len(frame) == marks.rows and self._all_are_data(marks, frame) else None

    def _regular(self, marks: Marks, none_longer: bool = False) -> bool:
        """Whether every line is a sound record."""
        width, spare = len(self.layout.names), self.layout.spare
        if not (marks.trusted and marks.all_have(width + spare, spare, none_longer)):
            return False
        if width == 1 and _has_empty_rows(marks):
            return False
        return marks.ascii or _is_utf8(marks.data)

    def _all_are_data(self, marks: Marks, frame: pl.DataFrame) -> bool:
        """No row is empty, and none is the header of a file that was joined on."""
        numbers = (column for column in frame if column.dtype.is_numeric())
        full = next((column.name for column in numbers if not column.has_nulls()), "")
        if not full and _has_empty_rows(marks):
            return False
        header = self.layout.header
        if not header or len(self.layout.names) == 1 or full[:1].isalpha():
            return True
        return header.encode() not in marks.data


def _is_numbers(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or isinstance(dtype, pl.Array)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _has_empty_rows(marks: Marks) -> bool:
    if not marks.may_have_empty_rows:
        return False
    filler = re.escape(marks.dialect.plain_separator + marks.dialect.quote)
    return bool(re.search(rf"\n(?:[{filler}]|[^\S\n])*+\n", "\n" + stream.decode(marks.data)))


def _tidied(marks: Marks) -> Marks:
    """The same records without what would needlessly cost the exact pass."""
    data = marks.data
    if marks.returns is not None and marks.quotes is None and not marks.feeds.any():
        data = data.replace(b"\r", b"\n")
    if data.endswith((b"\n\n", b"\n\r\n")) and not marks.dialect.escape:
        data = data.rstrip(b"\r\n") + b"\n"
    return marks if data is marks.data else Marks(data, marks.dialect)


def _lines(data: bytes, dialect: Dialect, first: int) -> list[int]:
    return [line for line, _, _ in dialect.records(stream.decode(data), first)]
