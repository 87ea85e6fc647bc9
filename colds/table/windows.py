"""Sliding windows over a table's rows."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from colds.errors import DataError, SchemaError
from colds.table.io_source import Behind, lazy_frame
from colds.table.keys import (
    Ids,
    Names,
    column_names,
    group_ids,
    require_present,
    time_ranks,
    whole_number,
)
from colds.table.order import stable
from colds.table.plan import read_plan
from colds.table.scan import scan

_BLOCK_BYTES = 16 << 20


def windows(
    source: Any,
    columns: Names,
    size: int,
    *,
    horizon: int = 0,
    stride: int = 1,
    group: Names = None,
    order_by: Names = None,
    root: str | os.PathLike[str] | None = None,
) -> pl.LazyFrame:
    """One row for each run of `size` rows that lies within a group.

    Each of `columns` holds the run's values, and `<name>_next` the `horizon` values after them.
    Other columns hold the value of the run's last row.
    """
    size = whole_number("size", size, least=1)
    horizon = whole_number("horizon", horizon, least=0)
    stride = whole_number("stride", stride, least=1)
    table = scan(source, None, root=root)
    schema = table.collect_schema()
    columns = column_names("columns", columns, schema)
    group = column_names("group", group, schema)
    order_by = column_names("order_by", order_by, schema)
    if not columns:
        raise SchemaError("columns must name at least one column to make windows of.")
    if not order_by and not read_plan(table).order.meant:
        raise SchemaError(
            "The rows of this query have no order (a join or group-by loses it), so windows would "
            "hold unrelated rows. Pass order_by."
        )

    outputs = {}
    for name in schema:
        outputs[name] = _Output(name, 0, size) if name in columns else _Output(name, size - 1)
        if horizon and name in columns:
            if f"{name}_next" in schema:
                raise SchemaError(f"horizon adds a column '{name}_next'; rename the table's own.")
            outputs[f"{name}_next"] = _Output(name, size, horizon)
    result = pl.Schema({name: out.dtype(schema[out.source]) for name, out in outputs.items()})
    query = _Windows(
        stable(table, repeatable=True), outputs, size + horizon, stride, group, order_by
    )
    return lazy_frame(result, query.blocks, Behind(root=read_plan(table).root))


@dataclass(frozen=True)
class _Output:
    source: str
    offset: int  # from the window's first row
    length: int | None = None  # None: one value, not a sequence

    def dtype(self, element: pl.DataType) -> pl.DataType:
        if self.length is None:
            return element
        if element in (pl.String, pl.Binary):
            return pl.List(element)
        return pl.Array(element, self.length)

    def take(self, column: pl.Series, rows: Ids, starts: Ids) -> pl.Series:
        places = starts[:, None] + np.arange(self.offset, self.offset + (self.length or 1))
        values = column.gather(rows[places.ravel()])
        if self.length is None:
            return values
        if isinstance(column.dtype, pl.List):
            # `reshape` would spread the elements of the lists themselves.
            runs = pl.Series(pa.FixedSizeListArray.from_arrays(values.to_arrow(), self.length))
        else:
            inner = column.dtype.shape if isinstance(column.dtype, pl.Array) else ()
            runs = values.reshape((len(starts), self.length, *inner))
        return runs.cast(self.dtype(column.dtype))


@dataclass(frozen=True)
class _Windows:
    table: pl.LazyFrame
    outputs: dict[str, _Output]
    span: int  # rows that a window and its horizon cover
    stride: int
    group: list[str]
    order_by: list[str]

    def blocks(self, wanted: list[str]) -> Iterator[pl.DataFrame]:
        """Windows overlap, so they are made a block at a time from one copy of the rows."""
        outputs = {name: self.outputs[name] for name in wanted or list(self.outputs)[:1]}
        sources = [output.source for output in outputs.values()]
        table = self.table.select(*dict.fromkeys(sources + self.group + self.order_by))
        frame = table.collect().rechunk()
        if frame.is_empty():
            return
        rows, starts = self._locate(frame)
        # Besides its value, each element takes two indices while it is gathered.
        window_bytes = sum(
            (output.length or 1) * (frame[output.source].estimated_size() / frame.height + 16)
            for output in outputs.values()
        )
        step = math.ceil(_BLOCK_BYTES / window_bytes)
        for first in range(0, len(starts), step):
            chosen = starts[first : first + step]
            block = {
                name: out.take(frame[out.source], rows, chosen) for name, out in outputs.items()
            }
            yield pl.DataFrame(block)

    def _locate(self, frame: pl.DataFrame) -> tuple[Ids, Ids]:
        """The rows in order of group and time, and the places among them where windows start."""
        groups = times = np.zeros(frame.height, np.int64)
        if self.group:
            require_present(frame[self.group], "group")
            groups = group_ids(frame[self.group])
        if self.order_by:
            times = time_ranks(frame[self.order_by])
        rows = np.argsort(groups * frame.height + times, kind="stable")
        sizes = np.bincount(groups)
        if sizes.max() < self.span:
            raise DataError(
                f"A window takes {self.span} rows (size and horizon), but the "
                f"{'longest group' if self.group else 'table'} has {sizes.max()}."
            )
        within = np.arange(frame.height) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        fits = within + self.span <= np.repeat(sizes, sizes)
        return rows, np.flatnonzero(fits & (within % self.stride == 0))
