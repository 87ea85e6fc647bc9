"""Open a table in whichever format it has."""

from __future__ import annotations

from colds.files import open_file, suffix
from colds.table.formats.base import Expected, Reader

_ENDINGS = {
    "csv": (".csv", ".tsv", ".txt"),
    "parquet": (".parquet", ".pq"),
    "ipc": (".arrow", ".arrows", ".feather", ".ipc"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
}
_STARTS = {
    "parquet": (b"PAR1\x15",),
    "ipc": (b"ARROW1\0\0", b"\xff\xff\xff\xff"),
    "jsonl": (b'{"',),
}


def format_of(location: str) -> str:
    """The file's ending decides; without a known one, its first bytes do."""
    ending = suffix(location)
    for name, endings in _ENDINGS.items():
        if ending in endings:
            return name
    with open_file(location) as file:
        start = file.read(8)
    return next((name for name, starts in _STARTS.items() if start.startswith(starts)), "csv")


def open_reader(location: str, expected: Expected, like: Reader | None = None) -> Reader:
    """`like` is the file before. What two shards have in common is worked out once."""
    match format_of(location):
        case "parquet":
            from colds.table.formats.parquet import ParquetReader

            return ParquetReader(location, like if isinstance(like, ParquetReader) else None)
        case "ipc":
            from colds.table.formats.ipc import IpcReader

            return IpcReader(location, like if isinstance(like, IpcReader) else None)
        case "jsonl":
            from colds.table.formats.jsonl import JsonLinesReader

            return JsonLinesReader(location, expected)
    from colds.table.csv import CsvReader

    return CsvReader(location, expected, like=like if isinstance(like, CsvReader) else None)
