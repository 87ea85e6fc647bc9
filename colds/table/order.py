"""A row order that is the same on every run."""

from __future__ import annotations

import polars as pl

from colds.errors import SchemaError
from colds.files import MARK
from colds.table.plan import Plan, read_plan


def stable(frame: pl.LazyFrame, *, repeatable: bool = False) -> pl.LazyFrame:
    """The same rows, in an order that no run, thread count or folder changes.

    Files keep their order, a final sort has its ties broken by content, and rows without an order
    are sorted by content. A query that may not decide its own rows, such as `head` after a join,
    is run now, so that all its readers see one result. With `repeatable`, other processes must see
    that result too, and the query is refused if they would not.
    """
    plan = read_plan(frame)
    for query in plan.wrapped if repeatable else ():
        stable(query, repeatable=True)
    doubt = plan.doubt
    if plan.order.exact:
        ordered = frame
    elif plan.order.keys or not plan.order.meant:
        ordered = _by_content(frame, plan)
    else:
        ordered = frame
        doubt = doubt or "its order has ties, and the columns that would break them are gone"
    if doubt is None:
        return ordered
    if repeatable and plan.arbitrary:
        raise _unrepeatable(doubt)
    result = ordered.collect()
    if repeatable:
        from polars.testing import assert_frame_equal

        try:
            assert_frame_equal(result, ordered.collect())
        except AssertionError:
            raise _unrepeatable(doubt) from None
    return result.lazy()


def _unrepeatable(doubt: str) -> SchemaError:
    return SchemaError(
        f"This query does not give the same rows on every run: {doubt}. Sort by columns that tell "
        "all rows apart before that step and keep them, give random steps a seed, or write the "
        "result to a file and use that."
    )


def _by_content(frame: pl.LazyFrame, plan: Plan) -> pl.LazyFrame:
    """Sort by the query's own keys, then by every column.

    Absolute paths that move together keep their order, since only their common start changes.
    """
    schema = frame.collect_schema()
    keys = plan.order.keys
    leading = [
        _rounded(key.name, schema[key.name], float32_digits=6)
        if key.name in plan.sums and schema[key.name].is_float()
        else without_pack_place(key.name, schema[key.name])
        for key in keys
    ]
    # Whatever a sum's last bits could sway comes last, where it decides between near twins only.
    names = [name for name, dtype in schema.items() if dtype != pl.Object]
    floats = [name for name in names if schema[name].is_float()]
    late = [name for name in names if schema[name].is_nested()] + floats
    texts = [name for name in names if schema[name] == pl.String]
    content = [
        *(without_pack_place(name, schema[name]) for name in names if name not in late),
        *(_rounded(name, schema[name], float32_digits=4) for name in floats),
        *(pl.col(name) for name in late + texts),
    ]
    if not content:
        return frame
    return frame.sort(
        leading + content,
        descending=[key.descending for key in keys] + [False] * len(content),
        nulls_last=[key.nulls_last for key in keys] + [False] * len(content),
    )


def without_pack_place(name: str, dtype: pl.DataType) -> pl.Expr:
    """A column as rows are compared: a packed file counts by its path, not by where it lies."""
    column = pl.col(name)
    if dtype != pl.String:
        return column
    return column.str.splitn(MARK, 2).struct.field("field_0").alias(name)


def _rounded(name: str, dtype: pl.DataType, float32_digits: int) -> pl.Expr:
    digits = 11 if dtype == pl.Float64 else float32_digits
    return pl.col(name).cast(pl.Float64).round_sig_figs(digits)
