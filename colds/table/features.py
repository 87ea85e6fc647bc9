"""`features`: the label popped, classes encoded and numbers normalized, as expressions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from colds.errors import DataError, SchemaError, Skips
from colds.schema.cells import keep_where
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster
from colds.schema.schema import Location, Schema
from colds.table.io_source import Behind, lazy_frame
from colds.table.sources import Source, Table, open_table
from colds.table.stream import table_dtypes, typed_frames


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
    typed = _typed(table, max_errors)
    inputs = [name for name in schema.batched if name not in schema.targets]
    targets = typed.select(_encoded(schema, list(schema.targets))) if schema.targets else None
    return typed.select(_encoded(schema, inputs)), targets


def pixel_kinds(schema: Schema) -> dict[str, Raster]:
    """The batched columns that hold their pixels in the table."""
    kinds = {name: schema[name] for name in schema.batched}
    return {name: kind for name, kind in kinds.items() if isinstance(kind, Raster) and kind.pixels}


def _typed(table: Table, max_errors: int) -> pl.LazyFrame:
    """The batched columns as `scan` has them, but pixels as a batch has them."""
    names = table.schema.batched
    dtypes = table_dtypes(table, names)
    drawn = pixel_kinds(table.schema)
    sources = {name: name for name in names}
    for name, kind in drawn.items():
        for column in _rendered(kind, pl.Series(name, dtype=dtypes[name])):
            if sources.setdefault(column.name, name) != name:
                raise _repeated(column.name)
            dtypes[column.name] = column.dtype

    def frames(wanted: list[str]) -> Iterator[pl.DataFrame]:
        read = list(dict.fromkeys(sources[name] for name in wanted))
        for frame in typed_frames(table, read, Skips(max_errors), check_classes=True):
            cells = [frame.get_column(name) for name in read if name in drawn]
            columns = [column for each in cells for column in _rendered(drawn[each.name], each)]
            yield frame.with_columns(columns) if columns else frame

    return lazy_frame(dtypes, frames, Behind(table.queries))


def _rendered(kind: Raster, cells: pl.Series) -> list[pl.Series]:
    """A column of pixels, and its `_valid`. Pixels are missing if any of them is."""
    assert isinstance(cells.dtype, pl.Array)
    name, size = cells.name, cells.dtype.shape[:2]
    numbers = cells.alias("").reshape((-1,))
    stack = numbers.fill_null(0).to_numpy().reshape(-1, *cells.dtype.shape)
    known = numbers.is_not_null().to_numpy().reshape(-1, math.prod(cells.dtype.shape))
    present = np.asarray(known.all(axis=1))
    # A blank picture gives the shape and dtype where there is no other.
    blank = np.full_like(stack, kind.renderer.any_pixel, shape=(1, *cells.dtype.shape))
    some = stack if len(stack) and present.all() else stack[present] if present.any() else blank
    try:
        values, valid = kind.renderer.render_stack(some.reshape(len(some), *size, -1))
    except DataError as error:
        raise error.at(column=name) from None
    as_nan = values.dtype.kind == "f" and not kind.valid
    column = pl.Series(name, _spread(values, present, np.nan if as_nan else 0))
    if kind.valid:
        flags = present if valid is None else _spread(valid, present, False)
        return [column, pl.Series(f"{name}_valid", flags)]
    return [column if as_nan or present.all() else keep_where(pl.Series(present), column)]


def _spread(values: Values, present: Values, blank: float) -> Values:
    if len(values) == len(present) and present.all():
        return values
    spread = np.full_like(values, blank, shape=(len(present), *values.shape[1:]))
    spread[present] = values[: present.sum()]
    return spread


def _encoded(schema: Schema, names: list[str]) -> list[pl.Expr]:
    expressions = []
    for name in names:
        kind, column = schema[name], pl.selectors.by_name(name).as_expr()
        if isinstance(kind, Media):
            expressions.append(column)
        else:
            expressions += kind.to_features(name, kind.encode(column, name in schema.targets))
        if kind.valid and kind.stored is not kind:
            expressions.append(pl.selectors.by_name(f"{name}_valid").as_expr())
        elif kind.valid:
            expressions.append(kind.present(column).alias(f"{name}_valid"))
    counts = Counter(each.meta.output_name(raise_if_undetermined=False) for each in expressions)
    if repeated := [name for name, count in counts.items() if name and count > 1]:
        raise _repeated(repeated[0])
    return expressions


def _repeated(name: str) -> SchemaError:
    return SchemaError(f"Two features would be called {name!r}. Rename one column.")
