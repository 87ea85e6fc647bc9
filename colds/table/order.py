"""A row order that is the same on every run."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from colds.errors import SchemaError
from colds.files import MARK
from colds.table.distinct import Ids, distinct, stable_argsort
from colds.table.io_source import Behind, lazy_frame, pick
from colds.table.plan import Plan, read_plan
from colds.threads import map_ordered, usable_cpus

_BLOCK_ROWS = 1 << 17
_SPARSE = 1 << 10  # with this many possible numbers for each row, few rows are likely to tie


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


class _SortKey(NamedTuple):
    name: str
    value: pl.Expr
    descending: bool = False
    nulls_last: bool = False


def _by_content(frame: pl.LazyFrame, plan: Plan) -> pl.LazyFrame:
    schema = frame.collect_schema()
    keys = _sort_keys(schema, plan)
    if not keys:
        return frame

    def blocks(wanted: list[str]) -> Iterator[pl.DataFrame]:
        table = frame.collect()
        order = _sorting(table, keys)
        table = pick(table, wanted or table.columns[:1]).rechunk()
        for first in range(0, len(order), _BLOCK_ROWS):
            yield table[order[first : first + _BLOCK_ROWS]]

    return lazy_frame(schema, blocks, Behind(root=plan.root, checks=plan.checks))


def _sort_keys(schema: pl.Schema, plan: Plan) -> list[_SortKey]:
    """The query's own keys, then every column.

    Absolute paths that move together keep their order, since only their common start changes.
    """
    keys = []
    for name, *direction in plan.order.keys:
        if name in plan.sums and schema[name].is_float():
            keys.append(_SortKey(name, _rounded(name, schema[name], float32_digits=6), *direction))
        else:
            keys.append(_SortKey(name, without_pack_place(name, schema[name]), *direction))
    # Whatever a sum's last bits could sway comes last, where it decides between near twins only.
    names = [name for name, dtype in schema.items() if dtype != pl.Object]
    floats = [name for name in names if schema[name].is_float()]
    late = [name for name in names if schema[name].is_nested()] + floats
    texts = [name for name in names if schema[name] == pl.String]
    early = [name for name in names if not (schema[name].is_nested() or schema[name].is_float())]
    return [
        *keys,
        *(_SortKey(name, without_pack_place(name, schema[name])) for name in early),
        *(_SortKey(name, _rounded(name, schema[name], float32_digits=4)) for name in floats),
        *(_SortKey(name, pl.col(name)) for name in late + texts),
    ]


def _sorting(table: pl.DataFrame, keys: list[_SortKey]) -> Ids:
    """The rows in sorted order.

    One number sorts several times faster than many columns. So the first keys' ranks become the
    digits of a number, and only rows that still tie need all keys.
    """
    numbers, count = np.zeros(table.height, np.int64), 1
    flat = itertools.takewhile(lambda key: not table[key.name].dtype.is_nested(), keys)
    with closing(map_ordered(partial(_digits, table), flat, min(usable_cpus(), 4))) as found:
        for digits, base in found:
            # The row's own number must fit in too.
            if (count * base).bit_length() + table.height.bit_length() > 63:
                break
            numbers *= base
            numbers += digits
            if (count := count * base) > _SPARSE * table.height:
                break
    order = stable_argsort(numbers)
    numbers = numbers.take(order)
    follows = np.flatnonzero(numbers[1:] == numbers[:-1])
    tied = np.zeros(table.height, bool)
    tied[follows] = tied[follows + 1] = True
    twins = order[tied]
    values = table[twins].lazy().select(key.value.alias(str(n)) for n, key in enumerate(keys))
    by_all = values.with_row_index().sort(
        map(str, range(len(keys))),
        descending=[key.descending for key in keys],
        nulls_last=[key.nulls_last for key in keys],
    )
    order[tied] = twins[by_all.select("index").collect().to_series()]
    return order


def _digits(table: pl.DataFrame, key: _SortKey) -> tuple[Ids, int]:
    """Each row's rank by one key, and a number above them all."""
    cells, places = distinct(table[key.name])
    ranks = cells.select(key.value.rank("dense", descending=key.descending)).to_series()
    base = int(ranks.fill_null(0).to_numpy().max(initial=0)) + 2
    return ranks.fill_null(base - 1 if key.nulls_last else 0).to_numpy().take(places), base


def without_pack_place(name: str, dtype: pl.DataType) -> pl.Expr:
    """A column as rows are compared: a packed file counts by its path, not by where it lies."""
    column = pl.col(name)
    if dtype != pl.String:
        return column
    return column.str.splitn(MARK, 2).struct.field("field_0").alias(name)


def _rounded(name: str, dtype: pl.DataType, float32_digits: int) -> pl.Expr:
    digits = 11 if dtype == pl.Float64 else float32_digits
    return pl.col(name).cast(pl.Float64).round_sig_figs(digits)
