"""Arrow IPC files (Feather) and streams."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from colds.files.arrow import expecting, open_arrow
from colds.table.formats.arrow import BLOCK_BYTES, block_of, fields_of
from colds.table.formats.base import Block, Wanted

_FILE_MAGIC = b"ARROW1"
_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"


class IpcReader:
    text = False

    def __init__(self, location: str) -> None:
        self.location = location
        with expecting("Arrow IPC", location), open_arrow(location) as file:
            self.fields = fields_of(_open(file, [])[0], location)

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        # With no field wanted, one is still read: it counts the rows.
        indices = [index for index, name in enumerate(self.fields) if name in wanted] or [0]
        first_row = 0
        with expecting("Arrow IPC", self.location), open_arrow(self.location) as file:
            for table in _gather(_open(file, indices)[1]):
                yield partial(self._block, table.select(list(wanted)), table.num_rows, first_row)
                first_row += table.num_rows

    def _block(self, table: pa.Table, rows: int, first_row: int) -> Block:
        with expecting("Arrow IPC", self.location):
            return block_of(table, rows, self.location, first_row)


def _open(file: Any, indices: list[int]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    options = pa.ipc.IpcReadOptions(included_fields=indices)
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(_STREAM_END)))
    ending = file.read()
    file.seek(0)
    if not ending.endswith(_FILE_MAGIC):
        if ending != _STREAM_END:
            # PyArrow would take a stream that is cut between two batches for a whole one.
            raise pa.ArrowInvalid("it has no end marker")
        stream = pa.ipc.open_stream(file, options=options)
        return stream.schema, iter(stream)
    reader = pa.ipc.open_file(file, options=options)
    return reader.schema, map(reader.get_batch, range(reader.num_record_batches))


def _gather(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Record batches, put together until they are worth a block."""
    pending, size = [], 0
    for batch in batches:
        pending.append(batch)
        size += batch.get_total_buffer_size()
        if size >= BLOCK_BYTES:
            yield pa.Table.from_batches(pending)
            pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending)
