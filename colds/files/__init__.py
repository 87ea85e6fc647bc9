"""Locations to bytes."""

from colds.files.read import display, open_file, read_bytes, start_reads

__all__ = ["display", "open_file", "read_bytes", "start_reads"]
