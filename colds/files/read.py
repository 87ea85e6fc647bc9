"""Read what a location names."""

from __future__ import annotations

import errno
import io
import os
import stat
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, BinaryIO

import xxhash

from colds.errors import DataError
from colds.files import remote
from colds.files.locations import MARK, display, is_url

# Enough for 4,000 files a second at 30 ms each. Threads start only when they are needed.
REQUESTS_IN_FLIGHT = 128
_READ_AHEAD = 4 << 20
# Opening a pipe must not wait for a writer.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_LARGEST_MEMBER = 1 << 31


def open_file(location: str) -> BinaryIO:
    """A seekable binary file."""
    if MARK in location:
        return io.BytesIO(read_bytes(location))
    if is_url(location):
        raw: Any = remote.open_file(location)
        return io.BufferedReader(raw, _READ_AHEAD)
    try:
        return open(location, "rb")
    except OSError as error:
        raise _unreadable(location, error) from None


def read_bytes(location: str) -> bytes:
    if MARK in location:
        return _read_member(location)
    if is_url(location):
        return remote.read(location)
    try:
        return _read_local(location, 0, None)
    except OSError as error:
        raise _unreadable(location, error) from None


def read_range(location: str, offset: int, length: int) -> bytes:
    """Part of a file; less than `length` if the file ends first."""
    if length == 0:
        return b""
    if is_url(location):
        return remote.read_range(location, offset, length)
    try:
        return _read_local(location, offset, length)
    except OSError as error:
        raise DataError(f"cannot be read ({error.strerror}).", path=location) from None


def stamp(location: str) -> tuple[int, str]:
    """The size of the file that holds `location`, and text that changes with its content."""
    file = location.split(MARK)[1] if MARK in location else location
    if is_url(file):
        return remote.stamp(file)
    try:
        status = os.stat(file)
    except OSError as error:
        raise _unreadable(file, error) from None
    return status.st_size, f"{status.st_size:x}-{status.st_mtime_ns:x}"


def expect_version(file: str, version: str) -> None:
    if stamp(file)[1] != version:
        raise DataError("changed after it was scanned. Scan it again.", path=display(file))


def start_reads(
    locations: Iterable[str], read: Callable[[str], Any] = read_bytes
) -> Callable[[str], Any]:
    """Start the slow reads among `locations`, and return the function that collects any of them."""
    slow = dict.fromkeys(location for location in locations if "://" in location)
    if not slow:
        return read
    futures = {location: _pool(os.getpid()).submit(read, location) for location in slow}

    def collect(location: str) -> Any:
        future = futures.get(location)
        return read(location) if future is None else future.result()

    weakref.finalize(collect, _cancel, list(futures.values()))
    return collect


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(REQUESTS_IN_FLIGHT, thread_name_prefix="remote")


def _cancel(futures: list[Future[Any]]) -> None:
    for future in futures:
        future.cancel()


def _read_local(path: str, offset: int, length: int | None) -> bytes:
    """Each system call hands over the GIL, which a file object would do twice as often."""
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        if length is None:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "It is a folder, a pipe or a device")
            length = status.st_size
        elif offset:
            os.lseek(descriptor, offset, os.SEEK_SET)
        content = os.read(descriptor, length)
        while len(content) < length and (more := os.read(descriptor, length - len(content))):
            content += more
        return content
    finally:
        os.close(descriptor)


def _read_member(location: str) -> bytes:
    name, file, *place = location.split(MARK)
    match place:
        case [offset, length, checksum] if _is_number(offset, 18) and _is_number(length, 10):
            content = read_range(file, int(offset), min(int(length), _LARGEST_MEMBER))
            if str(xxhash.xxh3_64_intdigest(content)) == checksum:
                return content
            raise DataError(
                f"is cut or altered where it holds {name!r}. Copy the pack or pack it again.",
                path=display(file),
            )
        case [leaf, group, index, version] if all(_is_number(n, 9) for n in (leaf, group, index)):
            # Loose files and packs are read without loading PyArrow.
            from colds.files.embedded import read_embedded

            return read_embedded(file, version, int(leaf), int(group), int(index))
    raise DataError("a path cannot hold a NUL character.", path=name)


def _is_number(text: str, digits: int) -> bool:
    return text.isdecimal() and len(text) <= digits


def _unreadable(location: str, error: OSError) -> DataError:
    return DataError(
        f"cannot be read ({error.strerror}). Relative paths in a table start at the table's "
        "folder; pass root= to start them elsewhere.",
        path=location,
    )
