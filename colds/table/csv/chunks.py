"""Cut text into chunks that end on a record and know their first line."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from colds.table.csv import stream
from colds.table.csv.dialect import Dialect
from colds.table.csv.marks import Marks
from colds.table.csv.sieve import Sieve

_MARKED_LINE = re.compile(rb"\xef\xbb\xbf(?<![^\r\n]...)(?!\n)")


@dataclass(frozen=True)
class Chunk:
    marks: Marks
    line: int
    unterminated: Container[int] = ()  # lines at which a file ends, without a line end

    @cached_property
    def sieve(self) -> Sieve:
        return Sieve(self.marks)

    @property
    def closed(self) -> bool:
        """Whether each line surely is a record of its own."""
        escape = self.marks.dialect.escape.encode()
        return self.marks.quotes is None and not (escape and escape in self.marks.data)

    def whole_records(self) -> Chunk | None:
        """The start whose reading nothing that follows can change."""
        marks, dialect = self.marks, self.marks.dialect
        if self.closed:
            return self
        if marks.trusted:
            end = marks.whole_records
        elif dialect.ascii:
            end = self.sieve.whole_records
        else:
            text = stream.decode(marks.data)
            end = stream.byte_length(text[: dialect.whole_records(text)])
        if end in (0, len(marks.data)):
            return self if end else None
        return Chunk(
            marks.head(end) if marks.trusted else Marks(marks.data[:end], dialect), self.line
        )


def chunks(location: str, pieces: Iterable[bytes], dialect: Dialect, line: int) -> Iterator[Chunk]:
    held, tried = b"", 0
    try:
        for piece in pieces:
            # Files that were joined end to end keep their byte order marks.
            held += _MARKED_LINE.sub(b"", piece) if b"\xef" in piece else piece
            # Waiting until an open record has doubled keeps the work linear in its length.
            if len(held) < min(2 * tried, stream.LONGEST_RECORD) or not held.endswith(
                (b"\r", b"\n")
            ):
                continue
            if chunk := Chunk(Marks(held, dialect), line).whole_records():
                yield chunk
                line += chunk.marks.lines
                held = held[len(chunk.marks.data) :]
            tried = len(held)
            if tried > stream.LONGEST_RECORD:
                raise stream.RecordTooLongError
    except stream.RecordTooLongError as error:
        raise error.at(location, line) from None
    if held:
        unterminated = held[-1] not in b"\r\n"
        marks = Marks(held + b"\n" * unterminated, dialect)
        yield Chunk(marks, line, [line + marks.lines - 1] * unterminated)
