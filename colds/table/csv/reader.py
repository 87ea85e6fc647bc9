"""A delimited text file as a Reader."""

from __future__ import annotations

import bisect
import copy
import itertools
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from colds.errors import DataError
from colds.files import display
from colds.table.csv import stream
from colds.table.csv.blocks import BlockParser
from colds.table.csv.chunks import Chunk, chunks
from colds.table.csv.layout import Layout, has_blank_rows
from colds.table.csv.marks import Marks
from colds.table.csv.start import find_layout
from colds.table.formats.base import Block, Expected, Wanted

BLOCK_BYTES = 8 * 2**20
_BYTES_A_COLUMN = 4096  # each block costs a fixed time per column, so wide files get larger ones
_LARGEST_BLOCK = 64 * 2**20

# glibc returns freed memory to the system, to be faulted in again for the next block, until it has
# once freed a larger allocation. These pages are never touched.
bytes(31 * 2**20)


class CsvReader:
    text = True

    def __init__(
        self,
        location: str,
        expected: Expected,
        block_bytes: int | None = None,
        like: CsvReader | None = None,
    ) -> None:
        """`like` is the file before, whose layout this one may share."""
        self.location = location
        self.expected = expected
        self.layout: Layout = find_layout(location, expected, like.layout if like else None)
        names = self.layout.names
        self.fields: Mapping[str, pl.DataType] = (
            like.fields
            if like and like.layout is self.layout
            else dict.fromkeys(names, pl.String())
        )
        self._block_bytes = block_bytes

    @property
    def shape(self) -> object:
        return self.layout.dialect, self.layout.names, self.layout.spare, self.layout.header

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        return self.blocks_with((), wanted)

    def in_small_blocks(self) -> CsvReader:
        small = copy.copy(self)
        small._block_bytes = BLOCK_BYTES // 16
        return small

    def start(self, size: int) -> Block | None:
        """The records in about the first `size` bytes, as text."""
        parser = BlockParser(self.layout, self.expected, self.fields)
        with closing(self._body(lambda: min(size, self._size(parser)))) as body:
            return next((parse() for parse in self.blocks_from(body, parser)), None)

    def blocks_with(
        self, others: Sequence[CsvReader], wanted: Wanted
    ) -> Iterator[Callable[[], Block]]:
        """The blocks of this file and of others of the same `shape`. Small files share a block."""
        parser = BlockParser(self.layout, self.expected, wanted)
        small: list[tuple[CsvReader, bytes]] = []
        held = 0
        for reader in (self, *others):
            body = reader._small_body(self._size(parser) // 8) if others else None
            if body:
                small.append((reader, body))
                held += len(body)
            if body is None or held >= self._size(parser):
                yield from _Joined(small).blocks(parser)
                small, held = [], 0
            if body is None:
                yield from reader.blocks_from(reader._body(partial(self._size, parser)), parser)
        yield from _Joined(small).blocks(parser)

    def blocks_from(
        self, body: Iterable[bytes], parser: BlockParser
    ) -> Iterator[Callable[[], Block]]:
        path = display(self.location)
        for chunk in chunks(self.location, body, self.layout.dialect, self.layout.first_line):
            yield partial(parser.parse, chunk, lambda line: {"path": path, "line": line})

    def _size(self, parser: BlockParser) -> int:
        wide = min(parser.columns * _BYTES_A_COLUMN, _LARGEST_BLOCK)
        return self._block_bytes or max(BLOCK_BYTES, wide)

    def _body(self, size: Callable[[], int]) -> Generator[bytes, None, None]:
        csv = self.expected.csv
        sizes = iter(size, None)
        with closing(stream.pieces(self.location, csv.encoding, sizes)) as source:
            body = stream.without_first_lines(source, self.layout.first_line - 1)
            body = stream.without_last_lines(body, csv.skip_footer)
            blank_rows = has_blank_rows(self.layout, self.expected)
            yield from stream.without_idle_blanks(body) if blank_rows else body

    def _small_body(self, most: int) -> bytes | None:
        """All records, if they are few. None too for an error, which is raised in its turn."""
        try:
            with closing(self._body(lambda: most)) as pieces:
                body = next(pieces, b"")
                whole = next(pieces, None) is None
        except (DataError, stream.RecordTooLongError):
            return None
        return body if whole else None


class _Joined:
    """The records of small files, end to end. It holds the lines that have no line end."""

    def __init__(self, small: list[tuple[CsvReader, bytes]]) -> None:
        self._small = small
        # After a final CR too, a line feed adds no line.
        self._bodies = [body if body.endswith(b"\n") else body + b"\n" for _, body in small]

    def blocks(self, parser: BlockParser) -> Iterator[Callable[[], Block]]:
        if not self._small:
            return
        chunk = Chunk(Marks(b"".join(self._bodies), parser.layout.dialect), 0, self)
        if self._apart(chunk) and (chunk.marks.ascii or BOM_UTF8 not in chunk.marks.data):
            yield partial(parser.parse, chunk, self._locate)
        else:
            for reader, body in self._small:
                yield from reader.blocks_from([body], parser)

    def _apart(self, chunk: Chunk) -> bool:
        """Whether no record runs on into the next file."""
        if chunk.closed:
            return True
        if not chunk.marks.dialect.ascii or chunk.sieve.suspect.any():
            return False
        ends = np.cumsum(list(map(len, self._bodies))) - 1
        return bool(np.isin(ends, chunk.sieve.lasts).all())

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(len(body.splitlines()) for body in self._bodies)]

    def _locate(self, line: int) -> dict[str, Any]:
        index = bisect.bisect(self._starts, line) - 1
        reader = self._small[index][0]
        line += reader.layout.first_line - self._starts[index]
        return {"path": display(reader.location), "line": line}

    def __contains__(self, line: Any) -> bool:
        index = bisect.bisect(self._starts, line) - 1
        return self._starts[index + 1] == line + 1 and self._small[index][1][-1] not in b"\r\n"
