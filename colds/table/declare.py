"""A schema for a table that brings its own types."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from colds.errors import SchemaError
from colds.files import MARK
from colds.schema.kinds.column import DTYPES
from colds.schema.schema import Schema
from colds.table.match import match
from colds.table.sources import Table

_NAMES = {dtype.base_type(): name for name, dtype in DTYPES.items()} | {
    pl.Boolean: "bool",
    pl.Categorical: "string",
    pl.Enum: "string",
    pl.Decimal: "float64",
}


def all_declared(table: Table, but: Collection[str]) -> Table:
    """The table with each column declared as what it is."""
    schema = Schema(
        {name: _spec(name, dtype) for name, dtype in table.undeclared.items() if name not in but}
    )
    parts = [replace(part, match=match(schema, part.reader)) for part in table.parts]
    return Table(schema, parts, {k: v for k, v in table.undeclared.items() if k in but})


def refuse_embedded(first_row: Mapping[str, object], names: Collection[str]) -> None:
    """Files inside a pack look like text to a table, and would reach the batch undecoded."""
    for name in names:
        cell = first_row[name]
        if isinstance(cell, pl.Series) and MARK in (cell[0] or ""):
            raise SchemaError(
                f"Column {name!r} holds files, and only a schema says how to decode them. "
                "For a query over a pack, pass colds.Schema.load(pack)."
            )


def _spec(name: str, dtype: pl.DataType) -> dict[str, Any]:
    element: Any = dtype
    while isinstance(element, pl.Array):
        element = element.inner
    if element.base_type() not in _NAMES or (element != dtype and not element.is_numeric()):
        raise SchemaError(f"Column {name!r} is {dtype}, which has no batch form. Pass a schema.")
    type_name = _NAMES[element.base_type()]
    if isinstance(dtype, pl.Array):
        return {"type": "array", "shape": dtype.shape, "dtype": type_name}
    return {"type": type_name, "nullable": True}
