"""What the formats that PyArrow reads have in common."""

from __future__ import annotations

from collections import Counter

import polars as pl
import pyarrow as pa

from colds.errors import DataError
from colds.files import display
from colds.table.formats.base import Block

BLOCK_BYTES = 8 << 20


def fields_of(schema: pa.Schema, location: str) -> dict[str, pl.DataType]:
    for name, count in Counter(schema.names).items():
        if count > 1:
            raise DataError(f"{count} columns are named {name!r}.", path=display(location))
    return dict(_to_polars(pa.Table.from_batches([], schema), location).schema)


def block_of(table: pa.Table, rows: int, location: str, first_row: int) -> Block:
    # Polars trusts what it is handed, and a damaged file can hold anything.
    table.validate(full=True)
    frame = _to_polars(table, location) if table.num_columns else pl.DataFrame(height=rows)
    if frame.height != rows:
        raise pa.ArrowInvalid(f"{frame.height} rows are where {rows} should be")
    return Block(frame, lambda row: {"path": display(location), "row": first_row + row})


def _to_polars(table: pa.Table, location: str) -> pl.DataFrame:
    for index, field in enumerate(table.schema):
        dtype = field.type
        if (stand_in := _stand_in(dtype)) is not None:
            table = table.set_column(index, field.name, table.column(index).cast(stand_in))
        if isinstance(dtype, pa.FixedShapeTensorType):
            order = dtype.permutation or []
            if order != sorted(order):
                reason = "its tensors are stored transposed. Write them in row-major order."
                raise DataError(reason, path=display(location), column=field.name)
    try:
        frame = pl.DataFrame(table)
        wrapped = [name for name, dtype in frame.schema.items() if dtype.is_extension()]
        return (
            frame.with_columns(frame[name].ext.storage() for name in wrapped) if wrapped else frame
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(
            f"holds a type that Polars cannot read ({error}).", path=display(location)
        ) from None


def _stand_in(dtype: pa.DataType) -> pa.DataType | None:
    """For a type that Polars lacks, one that holds the same values."""
    if isinstance(dtype, pa.TimestampType) and (dtype.tz or "").startswith(("+", "-")):
        return pa.timestamp(dtype.unit, "UTC")
    return pa.string() if isinstance(dtype, pa.Decimal256Type) else None
