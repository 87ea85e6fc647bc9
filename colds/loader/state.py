"""A Loader's place in its order, as small JSON that every later release must load."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xxhash

from colds.errors import SchemaError
from colds.files import MARK
from colds.loader.store import RowStore
from colds.schema.kinds.base import Values

VERSION = 1

_WHAT_DIFFERS = {
    "seed": "another seed",
    "order": "another shuffle or weights setting",
    "rows": "a table with another number of rows",
    "table": "a table with other values, or in another order",
}


class Cursor(NamedTuple):
    epoch: int = 0
    row: int = 0  # rows of this epoch that all ranks together have delivered
    first_epoch: int = 0  # of the loop that is under way


def write_state(cursor: Cursor, identity: Mapping[str, Any]) -> dict[str, Any]:
    return {"version": VERSION, **identity, **cursor._asdict()}


def read_state(state: Mapping[str, Any], identity: Mapping[str, Any]) -> Cursor:
    if not isinstance(state, Mapping) or "version" not in state:
        raise SchemaError("This is not a Loader's state; state_dict() gives one.")
    if state["version"] != VERSION:
        raise SchemaError(
            f"This state has version {state['version']!r}, and this colds reads version "
            f"{VERSION}. Upgrade colds."
        )
    for key, what in _WHAT_DIFFERS.items():
        if state.get(key) != identity[key]:
            raise SchemaError(
                f"This state was saved with {what} ({key} {state.get(key)!r}, now "
                f"{identity[key]!r}). Resuming would repeat some rows and miss others."
            )
    numbers: list[Any] = [state.get(key) for key in Cursor._fields]
    cursor = Cursor(*numbers)
    whole = all(type(number) is int and number >= 0 for number in cursor)
    if not whole or cursor.row >= max(identity["rows"], 1) or cursor.first_epoch > cursor.epoch:
        raise SchemaError(f"This state is damaged: {cursor._asdict()} is no place in the order.")
    return cursor


def fingerprint(store: RowStore, keys: list[str], paths: set[str]) -> str:
    """A digest of the encoded values. Files count by name, so a data set may move or be packed."""
    digests = {key: xxhash.xxh3_64() for key in sorted(keys)}
    for columns in store.chunks():
        for key, digest in digests.items():
            digest.update(_canonical(columns[key], key in paths))
    return xxhash.xxh3_64_hexdigest(b"".join(digest.digest() for digest in digests.values()))


def _canonical(column: Values | pl.Series, paths: bool) -> bytes:
    if isinstance(column, np.ndarray):
        narrow = column.ndim == 1 and column.dtype.kind in "iu"
        return (column.astype("<i8") if narrow else column).tobytes()
    while isinstance(column.dtype, pl.List | pl.Array):
        column = column.explode(empty_as_null=True)
    if column.dtype == pl.Binary:
        column = column.bin.size()
    if column.dtype != pl.String:
        return column.cast(pl.Float64).fill_null(-1).to_numpy().tobytes()
    if paths:
        column = column.str.extract(f"([^/{MARK}]*)(?:{MARK}|$)")
    text: str = (column.fill_null("") + "\0").str.join("").item()
    return text.encode()
