"""Columns from the `record_defaults` of TensorFlow's `decode_csv`, without TensorFlow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from colds.errors import SchemaError, show
from colds.schema.kinds.base import Kind
from colds.schema.kinds.column import Column

_FORMS = "Use [0], [0.0] or ['text']; [] for a required float32; or a dtype for a required column."


def record_default_columns(names: Sequence[str], record_defaults: Sequence[Any]) -> dict[str, Kind]:
    """A default gives its column's type; an empty one, or a bare dtype, makes it required."""
    if isinstance(names, str):
        raise SchemaError(f"names is a list of column names, not the text {show(names)}.")
    if len(names) != len(record_defaults):
        raise SchemaError(
            f"There are {len(names)} names and {len(record_defaults)} record_defaults; "
            "each column needs one of both."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise SchemaError(f"names holds {repeated[0]!r} more than once.")
    columns: dict[str, Kind] = {}
    for name, default in zip(names, record_defaults, strict=True):
        try:
            columns[name] = _column(default)
        except (SchemaError, TypeError, ValueError):
            raise SchemaError(
                f"Column {name!r}: {show(default)} is not a record default. {_FORMS}"
            ) from None
    return columns


def _column(default: Any) -> Column:
    if isinstance(default, type | np.dtype) or hasattr(default, "as_numpy_dtype"):
        values = np.empty(0, getattr(default, "as_numpy_dtype", default))
        declared = default not in (int, float)
    else:
        values = np.asarray(default)
        items = default if isinstance(default, list | tuple) else [default]
        declared = any(hasattr(item, "dtype") for item in items)
    if values.size > 1 or values.ndim > 1 or values.dtype.kind not in "iufSUO":
        raise ValueError
    value = values.item() if values.size else None
    if values.dtype.kind in "SUO":
        if values.size and not isinstance(value, str | bytes):
            raise ValueError
        return Column("string", default=value.decode() if isinstance(value, bytes) else value)
    dtype: Any = values.dtype.name
    if not declared and values.dtype.kind == "f":
        dtype = "float32"
    elif not declared and -(2**31) <= (value or 0) < 2**31:
        dtype = "int32"
    return Column(dtype, default=value)
