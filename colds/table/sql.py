"""SQL over named tables."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from colds.errors import SchemaError, nearest
from colds.schema.sql_text import with_float_literals
from colds.table.compute import WIDER_TYPES
from colds.table.scan import scan

_MISSING_NAME = re.compile(r"""(?:relation|column|named|name) ["']([^"']+)["']""")


def sql(query: str, /, **tables: Any) -> pl.LazyFrame:
    """Run a query lazily. A table is anything that `scan` takes, and no other file is reached."""
    frames = {name: scan(source, None).cast(WIDER_TYPES) for name, source in tables.items()}
    try:
        result = _planned(query, frames)
        result.collect_schema()
        _require_fitting_types(query, frames)
    except pl.exceptions.PolarsError as error:
        raise SchemaError(_explain(error, frames)) from None
    return result


def _planned(query: str, frames: dict[str, pl.LazyFrame]) -> pl.LazyFrame:
    context = pl.SQLContext(frames, allow_file_reads=False, allow_file_writes=False)
    return context.execute(with_float_literals(query))


def _require_fitting_types(query: str, frames: dict[str, pl.LazyFrame]) -> None:
    """Polars finds some mismatches only by running the query, for which empty tables do."""
    try:
        _planned(query, {name: frame.clear() for name, frame in frames.items()}).collect()
    except pl.exceptions.PolarsError as error:
        if str(error).startswith(("cannot compare", "invalid series dtype")):
            raise


def _explain(error: Exception, frames: dict[str, pl.LazyFrame]) -> str:
    reason = re.split(r"\n\n|; valid columns", str(error))[0].rstrip(". \n")
    columns = {name: frame.collect_schema().names() for name, frame in frames.items()}
    missing = _MISSING_NAME.search(reason)
    known = [*columns, *(name for names in columns.values() for name in names)]
    hint = nearest(missing[1], known) if missing and missing[1] not in known else ""
    listed = "; ".join(f"{table}({_some(names)})" for table, names in columns.items())
    tables = f"Its tables are: {listed}." if listed else 'Name its tables: sql(query, t="t.csv").'
    return f"The query cannot run: {reason}.{hint} {tables}"


def _some(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
