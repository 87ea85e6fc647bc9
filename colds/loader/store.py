"""The encoded table, ready for random access: in memory while it fits, else in mapped files.

The files have no name, so the system removes them however the process ends.
"""

from __future__ import annotations

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa

from colds.errors import ColdsError
from colds.schema.kinds.base import Values
from colds.table.encode import Columns, Encoded

MEMORY_BUDGET = 512 << 20
_CHUNK_BYTES = 8 << 20
_FEW_ROWS = 8  # so many slices cost less than one `take`
_PACKED_BYTES, _LEAST_PACKED_ROWS = 1 << 18, 1024


class RowStore:
    """Fixed-size values of a row lie side by side in one record, so that a row is one fetch."""

    def __init__(self, blocks: Iterable[Encoded]) -> None:
        self.height = 0
        self.keys: list[str] = []
        self._dtype = np.dtype([])
        self._fixed: list[str] = []
        self._loose: list[pl.DataFrame] = []  # text, lists and whatever may be null
        self._spilled: list[pa.RecordBatch] = []
        # Untouched pages cost nothing, and filling them in place saves a second copy.
        self._records: Values = np.empty(MEMORY_BUDGET, np.uint8)
        self.size = 0
        source = (block for block in blocks if block.height)
        for block in source:
            records, loose = self._split(block)
            if self.size > MEMORY_BUDGET:
                self._spill(block, source)
                break
            start = self.height * self._dtype.itemsize
            self._pack(records, self._records[start : start + block.height * self._dtype.itemsize])
            self._loose += [loose] if loose.width else []
            self.height += block.height
        else:
            self._loose = [pl.concat(self._loose, rechunk=True)] if self._loose else []
        width = self._dtype.itemsize
        self._records = self._records[: self.height * width].reshape(self.height, width)

    def _split(self, block: Encoded) -> tuple[list[Values], pl.DataFrame]:
        columns = block.columns
        if not self.keys:
            arrays = {key: each for key, each in columns.items() if isinstance(each, np.ndarray)}
            self.keys, self._fixed = list(columns), list(arrays)
            fields = [
                (f"f{i}", each.dtype, each.shape[1:]) for i, each in enumerate(arrays.values())
            ]
            self._dtype = np.dtype(sorted(fields, key=lambda f: -f[1].alignment), align=True)
        loose = pl.DataFrame({
            str(i): column
            for i, key in enumerate(self.keys)
            if isinstance(column := columns[key], pl.Series)
        })  # fmt: skip
        self.size += block.height * self._dtype.itemsize + _size_of(loose)
        return [np.asarray(columns[key]) for key in self._fixed], loose

    def _pack(self, arrays: list[Values], memory: Values) -> Values:
        if arrays:
            records = memory.view(self._dtype)
            # Each column passes over all the records, which should stay in the CPU's cache.
            step = max(_LEAST_PACKED_ROWS, _PACKED_BYTES // self._dtype.itemsize)
            fields = [records[f"f{index}"] for index in range(len(arrays))]
            for start in range(0, len(records), step):
                for field, array in zip(fields, arrays, strict=True):
                    field[start : start + step] = array[start : start + step]
        return memory

    def _spill(self, block: Encoded | None, rest: Iterator[Encoded]) -> None:
        try:
            with ExitStack() as stack:
                fixed, loose = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
                fixed.write(self._records[: self.height * self._dtype.itemsize].data)
                self._records = np.empty(0, np.uint8)
                writer = None
                while block is not None:
                    arrays, frame = self._split(block)
                    memory = np.zeros(block.height * self._dtype.itemsize, np.uint8)
                    fixed.write(self._pack(arrays, memory).data)
                    for each in [*self._loose, frame] if frame.width else []:
                        table = each.to_arrow(compat_level=pl.CompatLevel.oldest())
                        writer = writer or pa.ipc.new_stream(loose, table.schema)
                        writer.write_table(table)
                    self._loose = []
                    self.height += block.height
                    block = next(rest, None)
                if self._fixed:
                    self._records = np.frombuffer(_mapped(fixed), np.uint8)
                if writer is not None:
                    writer.close()
                    self._spilled = list(pa.ipc.open_stream(pa.py_buffer(_mapped(loose))))
                    self._starts = np.cumsum([0] + [len(batch) for batch in self._spilled])
        except OSError as error:
            raise ColdsError(
                f"The table does not fit in memory, and writing it to {tempfile.gettempdir()} "
                f"failed: {error}. Set TMPDIR to a folder on a disk with room."
            ) from error

    def take(self, rows: Values) -> Columns:
        """These rows, in memory of their own. Arrays are strided views of the records."""
        columns: Columns = {}
        if self._fixed:
            records = self._records.take(rows, axis=0).view(self._dtype)[:, 0]
            columns = {key: records[f"f{index}"] for index, key in enumerate(self._fixed)}
        if self._loose or self._spilled:
            frame = self._loose[0][rows] if self._loose else self._take_spilled(rows)
            columns |= {self.keys[int(column.name)]: column for column in frame.get_columns()}
        return columns

    def _take_spilled(self, rows: Values) -> pl.DataFrame:
        """Batch by batch: Arrow's own `take` would first join them all in memory."""
        order = rows.argsort()
        ascending = rows[order]
        bounds = ascending.searchsorted(self._starts)
        taken = []
        for i in np.flatnonzero(np.diff(bounds)).tolist():
            batch, within = self._spilled[i], ascending[bounds[i] : bounds[i + 1]] - self._starts[i]
            if len(within) > _FEW_ROWS:
                taken.append(batch.take(within))
            else:
                taken += (batch.slice(row, 1) for row in within.tolist())
        return pl.DataFrame(pa.Table.from_batches(taken).combine_chunks())[order.argsort()]

    def chunks(self) -> Iterator[Columns]:
        """The whole table, in order."""
        step = max(1, _CHUNK_BYTES * self.height // max(self.size, 1))
        for start in range(0, self.height, step):
            yield self.take(np.arange(start, min(start + step, self.height)))


def _size_of(frame: pl.DataFrame) -> int:
    """Polars' estimate leaves out the 16-byte view that each text has."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.width


def _mapped(file: IO[bytes]) -> mmap.mmap:
    file.flush()
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
