"""A text file, however it is compressed and encoded, as pieces of UTF-8 that end on a line."""

from __future__ import annotations

import bz2
import codecs
import lzma
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import IO, Any

from isal import igzip, isal_zlib

from colds.errors import DataError
from colds.files import display, is_url, open_file

LONGEST_RECORD = 64 * 2**20

_GzipError: Any = isal_zlib.error

# Bytes that an encoding refuses become 0xFF, which is never UTF-8, so each is reported on its line.
codecs.register_error("colds.mark", lambda error: ("\udcff", error.end))


class RecordTooLongError(Exception):
    """Raised where the line number is not known; the consumer turns it into a DataError."""

    def at(self, location: str, line: int) -> DataError:
        return DataError(
            f"this record is longer than the limit of {LONGEST_RECORD >> 20} MiB. Look for a quote "
            "that is never closed, and keep large values in files of their own.",
            path=display(location),
            line=line,
        )


def _zstd(file: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, "zstd")


_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": igzip.open,
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd,
}
_COMPRESSED = re.compile(b"|".join(b"(%b)" % start for start in _COMPRESSIONS))
_LINE = re.compile(rb"[^\r\n]*+\r?\n?")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def pieces(
    location: str, encoding: str | None, sizes: Iterable[int]
) -> Generator[bytes, None, None]:
    """Whole lines, about as many bytes at a time as the endless `sizes` say."""
    held: list[bytes | memoryview] = []
    with closing(_utf8(location, encoding, iter(sizes))) as reads:
        for data, last in reads:
            # A final CR may be half of a CRLF.
            end = 0 if last else data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if end and end == len(data) and not held:
                yield data
            elif end:
                yield b"".join([*held, memoryview(data)[:end]])
                held = []
            if end < len(data):
                held.append(data[end:])
                if sum(map(len, held)) > LONGEST_RECORD:
                    raise RecordTooLongError
    if rest := b"".join(held):
        yield rest


def _utf8(
    location: str, encoding: str | None, sizes: Iterator[int]
) -> Generator[tuple[bytes, bool], None, None]:
    """Runs of bytes, each with whether it is the file's last."""
    try:
        with open_file(location) as file:
            magic = _COMPRESSED.match(file.read(10))
            file.seek(0)
            opener = magic and list(_COMPRESSIONS.values())[(magic.lastindex or 0) - 1]
            with opener(file) if opener else file as plain:
                data = plain.read(size := max(next(sizes), 4))
                marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark))
                codec = codecs.lookup(next(marked, encoding or "utf-8"))
                decoder = codec.name != "utf-8" and codec.incrementaldecoder("colds.mark")
                exact = not (decoder or opener or is_url(location))
                text = data.removeprefix(codecs.BOM_UTF8)
                while True:
                    # A decompressor may check the file's end only when it is asked for more.
                    last = not data if opener else len(data) < size
                    yield _encode(decoder.decode(text, last)) if decoder else text, last
                    if last:
                        return
                    size = _to_line_end(plain, next(sizes)) if exact else next(sizes)
                    text = data = plain.read(size)
    except (OSError, EOFError, _GzipError, lzma.LZMAError, UnicodeError) as error:
        raise DataError(
            f"cannot be read to its end ({error}). It may be cut off or damaged; copy it again.",
            path=display(location),
        ) from None


def _to_line_end(file: IO[bytes], size: int) -> int:
    """A read of this length ends on a line, and so need not be cut and copied."""
    start = file.tell()
    file.seek(start + size - 1)
    rest = file.readline(2**16)
    file.seek(start)
    return size - 1 + max(len(rest), 1)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    """Text in which each byte that is not UTF-8 stays, as a lone surrogate."""
    return data.decode(errors="surrogateescape")


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def byte_length(text: str) -> int:
    return len(_encode(text))


def without_first_lines(source: Iterable[bytes], count: int) -> Iterator[bytes]:
    for piece in source:
        start = 0
        while count and start < len(piece) and (line := _LINE.match(piece, start)):
            start, count = line.end(), count - 1
        if start < len(piece):
            yield piece[start:]


def without_last_lines(source: Iterable[bytes], count: int) -> Iterator[bytes]:
    """Blank lines at the very end are not counted."""
    if not count:
        yield from source
        return
    held = b""
    for piece in source:
        held += piece
        end = len(held.rstrip())
        for _ in range(count):
            end -= held.endswith(b"\r\n", 0, end) + 1
            end = max(held.rfind(eol, 0, max(end, 0)) for eol in (b"\n", b"\r")) + 1
            if not end:
                break
        if end:
            yield held[:end]
            held = held[end:]


def without_idle_blanks(source: Iterable[bytes]) -> Iterator[bytes]:
    """Where a blank line is a row: those at the end are not, nor those that CR CR LF makes."""
    held = b""
    for index, piece in enumerate(source):
        if not index and b"\r\r\n" in piece:  # the line above has left its CR LF
            piece = piece.removeprefix(b"\r\n")
        held += piece.replace(b"\r\r\n", b"\r\n")
        if (end := len(held.rstrip())) and (line := _LINE.match(held, end)):
            yield held[: line.end()]
            held = held[line.end() :]
