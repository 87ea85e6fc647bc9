"""Cut text into chunks that end on a record and know their first line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from colds.table.csv import stream
from colds.table.csv.dialect import Dialect
from colds.table.csv.marks import Marks

_MARKED_LINE = re.compile(rb"\xef\xbb\xbf(?<![^\r\n]...)(?!\n)")


@dataclass(frozen=True)
class Chunk:
    marks: Marks
    line: int
    unterminated: bool = False  # the file ends here, without a line end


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
            marks = Marks(held, dialect)
            end = _whole_records(marks)
            if end:
                if end < len(held):
                    marks = marks.head(end) if marks.trusted else Marks(held[:end], dialect)
                yield Chunk(marks, line)
                line += marks.lines
            held = held[end:]
            tried = len(held)
            if tried > stream.LONGEST_RECORD:
                raise stream.RecordTooLongError
    except stream.RecordTooLongError as error:
        raise error.at(location, line) from None
    if held:
        unterminated = held[-1] not in b"\r\n"
        yield Chunk(Marks(held + b"\n" * unterminated, dialect), line, unterminated)


def _whole_records(marks: Marks) -> int:
    escape = marks.dialect.escape.encode()
    if marks.quotes is None and not (escape and escape in marks.data):
        return len(marks.data)
    if marks.trusted:
        return marks.whole_records
    text = stream.decode(marks.data)
    return stream.byte_length(text[: marks.dialect.whole_records(text)])
