"""Parts of a table that share no row or group, and lose none."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from colds.errors import SchemaError, show
from colds.seeding import permutation, stream_key
from colds.table.keys import (
    Ids,
    Names,
    column_names,
    group_ids,
    require_present,
    time_ranks,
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
    classes = group_ids(keys[stratify]) if stratify else np.zeros(rows, np.int64)

    # A unit is what must stay in one part: a group, a moment or a row.
    if group:
        require_present(keys[group], "group")
        units, noun = group_ids(keys[group]), "groups"
    elif order_by:
        units, noun = time_ranks(keys[order_by]), "distinct values of order_by"
    else:
        units, noun = np.arange(rows), "rows"
    sizes = np.bincount(units)
    if len(sizes) < len(shares):
        raise SchemaError(f"{len(shares)} parts need as many {noun}; the table has {len(sizes)}.")

    if order_by:
        ends = np.zeros_like(sizes)
        np.maximum.at(ends, units, time_ranks(keys[order_by]) if group else units)
        return _cut(np.argsort(ends, kind="stable"), sizes, shares)[units]
    if group:
        return _deal_groups(units, sizes, classes, shares, key)[units]
    return _deal_rows(classes, shares, key)


def _cut(order: Ids, sizes: Ids, shares: list[float]) -> Ids:
    """Cut units, taken in `order`, where the rows come nearest to the shares. No part is empty."""
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    parts = np.zeros_like(sizes)
    start = 0
    for part, share in enumerate(np.cumsum(shares[:-1]), start=1):
        nearest = int(np.searchsorted(middles, share * sizes.sum()))
        start = min(max(nearest, start + 1), len(sizes) - len(shares) + part)
        parts[order[start:]] = part
    return parts


def _deal_rows(classes: Ids, shares: list[float], key: int) -> Ids:
    """Shuffle each class, and give every part its share of it, rounded up or down."""
    counts = np.bincount(classes)
    # Classes take turns in a random order, so the seed also decides where the rare ones go.
    turns = permutation(stream_key(key, "classes"), len(counts))
    quotas = _round_quotas(counts[turns], shares)
    shuffled = permutation(key, len(classes))
    if len(counts) > 1:
        shuffled = shuffled[np.argsort(np.argsort(turns)[classes[shuffled]], kind="stable")]
    parts = np.empty_like(classes)
    parts[shuffled] = np.repeat(np.tile(np.arange(len(shares)), len(counts)), quotas.ravel())
    if not quotas.sum(axis=0).all():
        empty = shares[quotas.sum(axis=0).argmin()]
        raise SchemaError(f"{empty:g} of {len(classes)} rows is no row; give that part more.")
    return parts


def _round_quotas(counts: Ids, shares: list[float]) -> Ids:
    """Rows of each class for each part. A class's odd rows go to the parts furthest behind."""
    exact = np.round(np.outer(counts, shares), 6)
    quotas = exact.astype(np.int64)
    odd = (counts - quotas.sum(axis=1)).tolist()
    owed = [0.0] * len(shares)
    for turn, remainders in enumerate((exact - quotas).tolist()):
        owed = [debt + remainder for debt, remainder in zip(owed, remainders, strict=True)]
        takers = [part for part, remainder in enumerate(remainders) if remainder]
        for part in sorted(takers, key=owed.__getitem__, reverse=True)[: odd[turn]]:
            quotas[turn, part] += 1
            owed[part] -= 1
    return quotas


def _deal_groups(groups: Ids, sizes: Ids, classes: Ids, shares: list[float], key: int) -> Ids:
    """Give each group to the part in which its classes are furthest behind their shares.

    Large groups go first, so that small ones can even out what they leave. Groups of like size
    come in a random order.
    """
    shuffled = permutation(key, len(sizes))
    order = shuffled[np.argsort(-np.frexp(sizes[shuffled])[1], kind="stable")]
    totals = np.bincount(classes).tolist()
    cells, counts = np.unique(groups * len(totals) + classes, return_counts=True)
    bounds = np.searchsorted(cells // len(totals), np.arange(len(sizes) + 1)).tolist()
    contents = list(zip((cells % len(totals)).tolist(), counts.tolist(), strict=True))

    held = [[0] * len(totals) for _ in shares]
    empty = set(range(len(shares)))
    parts = np.empty_like(sizes)
    for turn, group in enumerate(order.tolist()):
        members = contents[bounds[group] : bounds[group + 1]]
        best = math.inf
        for part in sorted(empty) if len(empty) == len(sizes) - turn else range(len(shares)):
            fullness = 0.0
            for label, count in members:
                fullness += count * (held[part][label] + count / 2) / totals[label] / shares[part]
            if fullness < best:
                best, chosen = fullness, part
        for label, count in members:
            held[chosen][label] += count
        empty.discard(chosen)
        parts[group] = chosen
    return parts
