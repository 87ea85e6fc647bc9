"""Arrow IPC files (Feather) and streams."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from colds.files.arrow import expecting, open_arrow, worth_threads
from colds.table.formats.arrow import ArrowReader, Slab, alike, fields_of

_FILE_MAGIC = b"ARROW1"
_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"


class IpcReader(ArrowReader):
    format_name = "Arrow IPC"

    def __init__(self, location: str, like: IpcReader | None = None) -> None:
        self.location = location
        with expecting(self.format_name, location), open_arrow(location) as file:
            schema = _open(file, [])[0]
        like = like if like and alike(like._schema, schema) else None
        self._schema: pa.Schema = like._schema if like else schema
        self.fields = like.fields if like else fields_of(schema, location)

    def slabs(self, names: list[str]) -> Iterator[Slab]:
        # With no field wanted, one is still read: it counts the rows.
        wanted = set(names)
        indices = [index for index, name in enumerate(self.fields) if name in wanted] or [0]
        first_row = 0
        with expecting(self.format_name, self.location), open_arrow(self.location) as file:
            for batch in _open(file, indices)[1]:
                read = partial(pa.Table.from_batches, [batch.select(names)])
                size = batch.get_total_buffer_size()
                yield Slab(read, self.location, first_row, batch.num_rows, size)
                first_row += batch.num_rows


def _open(file: Any, indices: list[int]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    options = pa.ipc.IpcReadOptions(included_fields=indices, use_threads=worth_threads(file))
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
