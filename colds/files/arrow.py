"""Hand files to PyArrow, and turn its complaints into DataErrors."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from colds.errors import DataError
from colds.files import remote
from colds.files.locations import display, is_url

_FEWEST_BYTES_FOR_THREADS = 2**18


@contextmanager
def expecting(format_name: str, location: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, IndexError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        if isinstance(error, OSError) and error.errno:
            reason = f"cannot be read ({os.strerror(error.errno)})."
        elif isinstance(error, pa.ArrowNotImplementedError):
            reason = f"is damaged, or holds a type that PyArrow cannot read ({cause})."
        else:
            reason = f"is cut, damaged or not {format_name} ({cause}). Copy or write it again."
        raise DataError(reason, path=display(location)) from None


def open_arrow(location: str, size: int | None = None) -> Any:
    """A file without read-ahead. Knowing the `size` saves a request."""
    if not is_url(location):
        return pa.OSFile(os.fsencode(location))
    return remote.open_file(location) if size is None else remote.RemoteFile(location, size)


def open_parquet(
    file: Any, footer: pq.FileMetaData | None = None, coded: Sequence[int] = ()
) -> pq.ParquetReader:
    reader = pq.ParquetReader()
    reader.open(
        file,
        metadata=footer,
        read_dictionary=coded or None,
        pre_buffer=False,
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
        # In nanoseconds, Spark's 9999-12-31 wraps round to 1816.
        coerce_int96_timestamp_unit="us",
    )
    return reader


def read_leaves(
    file: Any,
    footer: pq.FileMetaData,
    groups: Sequence[int],
    leaves: Sequence[int],
    coded: Sequence[int] = (),
) -> pa.Table:
    """These row groups of these Parquet columns, and no other bytes. `coded` as dictionaries."""
    if isinstance(file, remote.RemoteFile):
        chunks = (footer.row_group(group).column(leaf) for group in groups for leaf in leaves)
        file.preload([_span(chunk) for chunk in chunks if chunk.total_compressed_size])
    reader = open_parquet(file, footer, coded)
    return reader.read_row_groups(groups, column_indices=leaves, use_threads=worth_threads(file))


def worth_threads(file: Any) -> bool:
    """Arrow's threads can outlive the interpreter, so they never get a Python file."""
    return isinstance(file, pa.NativeFile) and file.size() > _FEWEST_BYTES_FOR_THREADS


def flatten(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """One value for each file of a column that holds a file, or a list of files, in a row."""
    return pa.chunked_array(
        [chunk.flatten() if is_list(column.type) else chunk for chunk in column.chunks],
        column.type.value_type if is_list(column.type) else column.type,
    )


def is_list(dtype: pa.DataType) -> bool:
    return isinstance(dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _span(chunk: pq.ColumnChunkMetaData) -> tuple[int, int]:
    start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
    return start, chunk.total_compressed_size
