"""Locations to bytes."""

from colds.files.listing import list_files
from colds.files.read import display, open_file, read_bytes, start_reads

__all__ = ["display", "list_files", "open_file", "read_bytes", "start_reads"]
