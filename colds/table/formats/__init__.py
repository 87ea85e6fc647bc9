"""Open a table in whichever format it has."""

from __future__ import annotations

from colds.files import open_file, suffix
from colds.table.formats.base import Expected, Reader

_DELIMITED = {"csv", "tsv", "txt"}
_PARQUET = {"parquet", "pq"}
_IPC = {"arrow", "arrows", "feather", "ipc"}
_JSON_LINES = {"jsonl", "ndjson", "json"}


def open_reader(location: str, expected: Expected) -> Reader:
    """The extension decides the format; without a known one, the first bytes do."""
    extension = suffix(location).removeprefix(".")
    if extension not in _DELIMITED | _PARQUET | _IPC | _JSON_LINES:
        extension = _by_content(location)
    if extension in _PARQUET:
        from colds.table.formats.parquet import ParquetReader

        return ParquetReader(location)
    if extension in _IPC:
        from colds.table.formats.ipc import IpcReader

        return IpcReader(location)
    if extension in _JSON_LINES:
        from colds.table.formats.jsonl import JsonLinesReader

        return JsonLinesReader(location, expected)
    from colds.table.csv import CsvReader

    return CsvReader(location, expected)


def _by_content(location: str) -> str:
    with open_file(location) as file:
        start = file.read(8)
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return "arrow"
    return "jsonl" if start.startswith(b'{"') else "csv"
