"""Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow.parquet as pq

from colds.files.arrow import open_arrow
from colds.table.formats.arrow import BLOCK_BYTES, block_of, fields_of
from colds.table.formats.base import Block, Wanted


class ParquetReader:
    text = False

    def __init__(self, location: str) -> None:
        self.location = location
        with open_arrow(location, "Parquet") as file:
            parquet = pq.ParquetFile(file)
            self._footer = parquet.metadata
            self.fields = fields_of(parquet.schema_arrow, location)

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        groups: list[int] = []
        first_row = rows = size = 0
        for index in range(self._footer.num_row_groups):
            group = self._footer.row_group(index)
            groups.append(index)
            rows += group.num_rows
            size += group.total_byte_size
            if size >= BLOCK_BYTES or index + 1 == self._footer.num_row_groups:
                yield partial(self._read, list(wanted), groups, first_row, rows)
                groups, first_row, rows, size = [], first_row + rows, 0, 0

    def _read(self, names: list[str], groups: list[int], first_row: int, rows: int) -> Block:
        with open_arrow(self.location, "Parquet") as file:
            parquet = pq.ParquetFile(file, metadata=self._footer, page_checksum_verification=True)
            table = parquet.read_row_groups(groups, names).select(names)
            return block_of(table, rows, self.location, first_row)
