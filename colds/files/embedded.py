"""Files inside Parquet that colds did not write, which can be read only by whole row groups."""

from __future__ import annotations

import threading
from collections import OrderedDict
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from colds.errors import DataError
from colds.files.arrow import expecting, flatten, open_arrow, read_leaves
from colds.files.locations import display
from colds.files.read import expect_version

KEPT_BYTES = 256 << 20

_kept: OrderedDict[tuple[str, str, int, int], pa.ChunkedArray] = OrderedDict()
_kept_lock = threading.Lock()
# Threads that want the same row group wait for one of them to read it.
_reading = [threading.Lock() for _ in range(64)]


def read_embedded(file: str, version: str, leaf: int, group: int, index: int) -> bytes:
    key = (file, version, leaf, group)
    with _reading[hash(key) % len(_reading)]:
        values = _kept.get(key)
        if values is None:
            values = _read_group(*key)
        _keep(key, values)
    content: bytes | None = values[index].as_py() if index < len(values) else None
    if content is None:
        raise DataError("holds no file where a cell says that it does.", path=display(file))
    return content


def _keep(key: tuple[str, str, int, int], values: pa.ChunkedArray) -> None:
    with _kept_lock:
        is_new = key not in _kept
        _kept[key] = values
        _kept.move_to_end(key)
        while is_new and len(_kept) > 1 and sum(v.nbytes for v in _kept.values()) > KEPT_BYTES:
            _kept.popitem(last=False)


def _read_group(file: str, version: str, leaf: int, group: int) -> pa.ChunkedArray:
    expect_version(file, version)
    with expecting("Parquet", file), open_arrow(file) as source:
        table = read_leaves(source, _footer(file, version), [group], [leaf])
        return flatten(table.column(0)).flatten()[0]


@lru_cache(maxsize=256)
def _footer(file: str, version: str) -> pq.FileMetaData:
    with open_arrow(file) as source:
        return pq.read_metadata(source)
