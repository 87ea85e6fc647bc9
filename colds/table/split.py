"""Parts of a table that share no row or group, and lose none."""

from __future__ import annotations

import itertools
import math
import numbers
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from colds.errors import SchemaError, show
from colds.seeding import permutation, stream_key
from colds.table.distinct import Ids, stable_argsort
from colds.table.keys import (
    Names,
    column_names,
    group_ids,
    require_present,
    time_order,
    whole_number,
)
from colds.table.order import stable
from colds.table.scan import scan


def split(
    source: Any,
    fractions: Sequence[float],
    *,
    seed: int = 0,
    stratify: Names = None,
    group: Names = None,
    order_by: Names = None,
    root: str | os.PathLike[str] | None = None,
) -> list[pl.LazyFrame]:
    """One LazyFrame for each fraction, with its rows in the table's order.

    `stratify` keeps each class's share in every part, `group` keeps rows that share a value
    together, and `order_by` puts the later rows in the later part.
    """
    shares = _shares(fractions)
    table = stable(scan(source, None, root=root), repeatable=True)
    parts = _assign(table, shares, seed, stratify, group, order_by)
    return [_rows(table, parts == part) for part in range(len(shares))]


def folds(
    source: Any,
    k: int,
    *,
    seed: int = 0,
    stratify: Names = None,
    group: Names = None,
    order_by: Names = None,
    root: str | os.PathLike[str] | None = None,
) -> list[tuple[pl.LazyFrame, pl.LazyFrame]]:
    """`k` pairs of (train, test), in which every row is tested once. Options are `split`'s."""
    k = whole_number("k", k, least=2)
    table = stable(scan(source, None, root=root), repeatable=True)
    parts = _assign(table, [1 / k] * k, seed, stratify, group, order_by)
    return [(_rows(table, parts != part), _rows(table, parts == part)) for part in range(k)]


def _shares(fractions: Sequence[float]) -> list[float]:
    listed = list(fractions) if isinstance(fractions, Iterable) else []
    positive = all(isinstance(share, numbers.Real) and share > 0 for share in listed)
    if not positive or not math.isclose(sum(listed), 1, abs_tol=1e-6):
        raise SchemaError(
            f"fractions must be above 0 and add up to 1, such as [0.9, 0.1], not {show(fractions)}."
        )
    return [float(share / sum(listed)) for share in listed]


def _rows(table: pl.LazyFrame, chosen: Any) -> pl.LazyFrame:
    return table.filter(pl.Series(chosen))


def _assign(
    table: pl.LazyFrame,
    shares: list[float],
    seed: int,
    stratify: Names,
    group: Names,
    order_by: Names,
) -> Ids:
    """The part of each row."""
    schema = table.collect_schema()
    key = stream_key(whole_number("seed", seed), "split")
    stratify = column_names("stratify", stratify, schema)
    group = column_names("group", group, schema)
    order_by = column_names("order_by", order_by, schema)
    if stratify and order_by:
        raise SchemaError(
            "order_by alone decides each row's part, so stratify cannot apply. Keep one of them."
        )
    needed = list(dict.fromkeys(stratify + group + order_by))
    keys = table.select(needed or [pl.len()]).collect()
    rows = keys.height if needed else keys.item()
    classes = group_ids(keys[stratify]) if stratify else None
    if group:
        require_present(keys[group], "group")
        groups = group_ids(keys[group])
        sizes = np.bincount(groups)
        _require_enough(len(sizes), "groups", shares)
        if not order_by:
            return _deal_groups(groups, sizes, classes, shares, key).take(groups)
        ends = np.full_like(sizes, np.iinfo(np.int64).min)
        np.maximum.at(ends, groups, time_order(keys[order_by]))
        order = stable_argsort(ends)
        starts = _cuts(np.append(0, np.cumsum(sizes[order])), shares)
        return starts.searchsorted(np.argsort(order), "right").take(groups)
    if order_by:
        times = time_order(keys[order_by])
        ascending = np.sort(times)
        bounds = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1], rows > 0])
        _require_enough(len(bounds) - 1, "distinct values of order_by", shares)
        return ascending[bounds[_cuts(bounds, shares)]].searchsorted(times, "right")
    _require_enough(rows, "rows", shares)
    return _deal_rows(rows, classes, shares, key)


def _require_enough(count: int, noun: str, shares: list[float]) -> None:
    if count < len(shares):
        raise SchemaError(f"{len(shares)} parts need as many {noun}; the table has {count}.")


def _cuts(bounds: Ids, shares: list[float]) -> Ids:
    """The run at which each later part starts, where runs of rows lie between `bounds`.

    The rows come as near to the shares as they can, and no part is empty.
    """
    middles, starts = (bounds[:-1] + bounds[1:]) / 2, [0]
    for part, share in enumerate(np.cumsum(shares[:-1]), start=1):
        nearest = int(np.searchsorted(middles, share * bounds[-1]))
        starts.append(min(max(nearest, starts[-1] + 1), len(middles) - len(shares) + part))
    return np.array(starts[1:], np.int64)


def _deal_rows(rows: int, classes: Ids | None, shares: list[float], key: int) -> Ids:
    """Shuffle each class, and give every part its share of it, rounded up or down."""
    counts = np.array([rows]) if classes is None else np.bincount(classes)
    # Classes take turns in a random order, so the seed also decides where the rare ones go.
    turns = permutation(stream_key(key, "classes"), len(counts))
    quotas = _round_quotas(counts[turns], shares)
    if not (totals := quotas.sum(axis=0)).all():
        empty = shares[totals.argmin()]
        raise SchemaError(f"{empty:g} of {rows} rows is no row; give that part more.")
    shuffled = permutation(key, rows)
    if classes is not None:
        turn_of = np.empty(len(turns), np.min_scalar_type(len(turns)))
        turn_of[turns] = np.arange(len(turns))
        shuffled = shuffled.take(stable_argsort(turn_of.take(classes).take(shuffled)))
    names = np.arange(len(shares), dtype=np.min_scalar_type(len(shares)))
    parts = np.empty(rows, names.dtype)
    parts[shuffled] = np.repeat(np.tile(names, len(counts)), quotas.ravel())
    return parts


def _round_quotas(counts: Ids, shares: list[float]) -> Ids:
    """Rows of each class for each part. A class's odd rows go to the parts furthest behind."""
    sizes = np.flatnonzero(np.bincount(counts)) if len(counts) > 1 else counts
    size_of = sizes.searchsorted(counts)
    exact = np.round(np.outer(sizes, shares), 6)
    whole = exact.astype(np.int64)
    odd = sizes - whole.sum(axis=1)
    remainders = [
        {part: remainder for part, remainder in enumerate(row) if remainder}
        for row in (exact - whole).tolist()
    ]
    odd = np.minimum(odd, list(map(len, remainders)))
    steps = list(zip(remainders, map(range, odd), strict=True))
    owed = [0.0] * len(shares)
    takers: list[int] = []
    for fractions, odd_rows in map(steps.__getitem__, size_of.tolist()):
        for part in fractions:
            owed[part] += fractions[part]
        first = len(takers)
        for number in odd_rows:
            most = -math.inf
            for part in fractions:
                if owed[part] > most and not (number and part in takers[first:]):
                    most, taker = owed[part], part
            owed[taker] -= 1
            takers.append(taker)
    quotas: Ids = whole.take(size_of, axis=0)
    quotas[np.arange(len(counts)).repeat(odd[size_of]), takers] += 1
    return quotas


def _deal_groups(
    groups: Ids, sizes: Ids, classes: Ids | None, shares: list[float], key: int
) -> Ids:
    """Give each group to the part in which its classes are furthest behind their shares.

    Large groups go first, so that small ones can even out what they leave. Groups of like size
    come in a random order.
    """
    shuffled = permutation(key, len(sizes))
    order = shuffled[stable_argsort(64 - np.frexp(sizes[shuffled])[1])]
    totals = [len(groups)] if classes is None else np.bincount(classes).tolist()
    if classes is None:
        # Groups of one size share one list.
        alike = {size: [(0, size)] for size in np.flatnonzero(np.bincount(sizes)).tolist()}
        contents = map(alike.__getitem__, sizes[order].tolist())
    else:
        turns = np.argsort(order).take(groups)
        cells, counts = np.unique(turns * len(totals) + classes, return_counts=True)
        pairs = zip((cells % len(totals)).tolist(), counts.tolist(), strict=True)
        lengths = np.bincount(cells // len(totals)).tolist()
        contents = map(list, map(partial(itertools.islice, pairs), lengths))

    everyone = [(part, share, [0] * len(totals)) for part, share in enumerate(shares)]
    empty = dict(enumerate(everyone))
    chosen: list[int] = []
    for members in contents:
        best = math.inf
        must_fill = empty and len(empty) == len(sizes) - len(chosen)
        for part, share, held in empty.values() if must_fill else everyone:
            fullness = 0.0
            for label, count in members:
                fullness += count * (held[label] + count / 2) / totals[label] / share
            if fullness < best:
                best, taker, taken = fullness, part, held
        for label, count in members:
            taken[label] += count
        if empty:
            empty.pop(taker, None)
        chosen.append(taker)
    parts = np.empty(len(sizes), np.min_scalar_type(len(shares)))
    parts[order] = chosen
    return parts
