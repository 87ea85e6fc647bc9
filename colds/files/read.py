"""Read what a location names."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import BinaryIO

from colds.errors import DataError
from colds.files.locations import display


def open_file(location: str) -> BinaryIO:
    """A seekable binary file."""
    try:
        return open(location, "rb")
    except OSError as error:
        raise _unreadable(location, error) from None


def read_bytes(location: str) -> bytes:
    try:
        with open(location, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise _unreadable(location, error) from None


def start_reads(locations: Iterable[str]) -> Callable[[str], bytes]:
    """Start the slow reads among `locations`, and return the function that collects any of them."""
    return read_bytes


def _unreadable(location: str, error: OSError) -> DataError:
    return DataError(
        f"cannot be read ({error.strerror}). Relative paths in a table start at the table's "
        "folder; pass root= to start them elsewhere.",
        path=display(location),
    )
