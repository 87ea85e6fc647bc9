"""Locations to bytes."""

from colds.files.listing import files_under, list_files, suffix
from colds.files.locations import MARK, absolute, display, is_url, parent
from colds.files.read import open_file, read_bytes, start_reads
from colds.files.write import replacing

__all__ = [
    "MARK",
    "absolute",
    "display",
    "files_under",
    "is_url",
    "list_files",
    "open_file",
    "parent",
    "read_bytes",
    "replacing",
    "start_reads",
    "suffix",
]
