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
from numpy.lib.stride_tricks import sliding_window_view

from colds.errors import DataError, SchemaError
from colds.table.distinct import Ids, stable_argsort
from colds.table.io_source import Behind, lazy_frame, pick
from colds.table.keys import (
    Names,
    column_names,
    group_ids,
    require_present,
    time_order,
    whole_number,
)
from colds.table.order import stable
from colds.table.plan import read_plan
from colds.table.scan import scan

_BLOCK_BYTES = 16 << 20
# NumPy copies each run of these whole; others are gathered value by value.
_PLAIN = (pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8)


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
    schema, plan = table.collect_schema(), read_plan(table)
    columns = column_names("columns", columns, schema)
    group = column_names("group", group, schema)
    order_by = column_names("order_by", order_by, schema)
    if not columns:
        raise SchemaError("columns must name at least one column to make windows of.")
    if not order_by and not plan.order.meant:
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
    return lazy_frame(result, query.blocks, Behind(root=plan.root, checks=plan.checks))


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

    def take(self, column: pl.Series, starts: Ids) -> pl.Series:
        firsts = starts + self.offset
        if self.length is None:
            return column.gather(firsts)
        if column.dtype in _PLAIN and not column.has_nulls():
            return pl.Series(sliding_window_view(column.to_numpy(), self.length)[firsts])
        values = column.gather((firsts[:, None] + np.arange(self.length)).ravel())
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
        frame = table.collect()
        if frame.is_empty():
            return
        rows, starts = self._locate(frame)
        frame = pick(frame, list(dict.fromkeys(sources))).rechunk()
        frame = frame if rows is None else frame[rows]
        # Besides its value, each element takes two indices while it is gathered.
        window_bytes = sum(
            (output.length or 1) * (frame[output.source].estimated_size() / frame.height + 16)
            for output in outputs.values()
        )
        step = math.ceil(_BLOCK_BYTES / window_bytes)
        for first in range(0, len(starts), step):
            chosen = starts[first : first + step]
            block = {name: out.take(frame[out.source], chosen) for name, out in outputs.items()}
            yield pl.DataFrame(block)

    def _locate(self, frame: pl.DataFrame) -> tuple[Ids | None, Ids]:
        """The rows in order of group and time, and the places among them where windows start."""
        rows, sizes = None, np.array([frame.height])
        require_present(frame[self.group], "group")
        if self.order_by:
            times = time_order(frame[self.order_by])
            rows = stable_argsort(times) if (times[1:] < times[:-1]).any() else None
        if self.group:
            groups = group_ids(frame[self.group])
            rows = stable_argsort(groups) if rows is None else rows[stable_argsort(groups[rows])]
            sizes = np.bincount(groups)
        if sizes.max() < self.span:
            raise DataError(
                f"A window takes {self.span} rows (size and horizon), but the "
                f"{'longest group' if self.group else 'table'} has {sizes.max()}."
            )
        counts = np.maximum((sizes - self.span) // self.stride + 1, 0)
        # Window k of all starts at k strides, plus the rows that earlier groups left over.
        spare = sizes - counts * self.stride
        skipped = np.repeat(np.cumsum(spare) - spare, counts)
        return rows, np.arange(len(skipped)) * self.stride + skipped
