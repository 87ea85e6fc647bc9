"""JSON Lines through PyArrow's parser, for text that keeps to types that are known."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.json as pj

from colds.schema import masks
from colds.table.csv import stream
from colds.table.formats.arrow import frame_from
from colds.table.formats.json_values import innermost, largest

_SCALARS = {pl.Null: pa.null(), pl.Boolean: pa.bool_(), pl.String: pa.large_string()}


def read_typed(
    data: bytes, dtypes: Mapping[str, Any], others: bool
) -> tuple[pl.DataFrame, bool] | None:
    """The values, and whether their text is trimmed.

    None unless each line is an object of these types, with other keys only if `others`.
    """
    rows = _braced_lines(data)
    if not (rows and dtypes and (data.isascii() or stream.is_utf8(data))):
        return None
    schema = pa.schema({key: _in_arrow(dtype) for key, dtype in dtypes.items()})
    try:
        table = pj.read_json(
            pa.BufferReader(data),
            pj.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pj.ParseOptions(schema, unexpected_field_behavior="ignore" if others else "error"),
        )
        table.validate()
    except pa.ArrowException:
        return None
    frame, trimmed = frame_from(table, table.num_rows, "", dtypes)
    # A whole number past 2^53 would have been rounded.
    floats = (innermost(column) for column in frame.get_columns())
    exact = all(largest(each) < 2**53 for each in floats if each.dtype.is_float())
    return (frame, trimmed) if exact and frame.height == rows else None


def _braced_lines(data: bytes) -> int:
    """How many lines are not empty; 0 unless all of them start and end with a brace.

    No value goes on from `}` to `{`, so as many objects as such lines are one on each.
    """
    (ends,) = masks.where(data, (np.equal, "\n"))
    if (returns := masks.find(data, "\r")) is not None:
        ends |= returns
    edges = np.concatenate([[-1], masks.places(ends), [len(data)]])
    filled = np.flatnonzero(np.diff(edges) > 1)
    values = np.frombuffer(data, np.uint8)
    braced = (values[edges[filled] + 1] == ord("{")) & (values[edges[filled + 1] - 1] == ord("}"))
    return len(filled) if braced.all() else 0


def _in_arrow(dtype: Any) -> pa.DataType:
    if isinstance(dtype, pl.List):
        return pa.list_(_in_arrow(dtype.inner))
    if dtype.is_numeric():
        return pa.float64() if dtype.is_float() else pa.int64()
    return _SCALARS[dtype.base_type()]
