"""`features`: the label popped, classes encoded and numbers normalized, as expressions."""

from __future__ import annotations

from collections import Counter

import polars as pl

from colds.errors import SchemaError
from colds.schema.kinds.media import Media
from colds.schema.schema import Location, Schema
from colds.table.scan import lazy_table
from colds.table.sources import Source, open_table


def features(
    source: Source,
    schema: Schema | None = None,
    *,
    root: Location | None = None,
    max_errors: int = 0,
) -> tuple[pl.LazyFrame, pl.LazyFrame | None]:
    """`(X, y)`, whose rows line up. `y` is None without a target. Only a pack needs no schema."""
    table = open_table(source, schema, root)
    schema = table.schema
    if not schema.batched:
        raise SchemaError("features needs a schema with columns; colds.infer(source) makes one.")
    schema.require_fitted()
    typed = lazy_table(table, schema.batched, max_errors=max_errors, check_classes=True)
    inputs = [name for name in schema.batched if name not in schema.targets]
    targets = typed.select(_encoded(schema, list(schema.targets))) if schema.targets else None
    return typed.select(_encoded(schema, inputs)), targets


def _encoded(schema: Schema, names: list[str]) -> list[pl.Expr]:
    expressions = []
    for name in names:
        kind, column = schema[name], pl.selectors.by_name(name).as_expr()
        if isinstance(kind, Media):
            expressions.append(column)
            continue
        expressions += kind.to_features(name, kind.encode(column, name in schema.targets))
        if kind.valid:
            expressions.append(kind.present(column).alias(f"{name}_valid"))
    counts = Counter(each.meta.output_name(raise_if_undetermined=False) for each in expressions)
    if repeated := [name for name, count in counts.items() if name and count > 1]:
        raise SchemaError(f"Two features would be called {repeated[0]!r}. Rename one column.")
    return expressions
