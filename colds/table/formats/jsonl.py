"""JSON Lines: one object a line."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
import polars as pl

from colds.errors import DataError, show
from colds.files import display
from colds.table.csv import header_key, stream
from colds.table.formats.base import Block, Expected, Wanted
from colds.table.io_source import frame_of

_decode = msgspec.json.Decoder(dict[str, Any]).decode
_TEXT = pl.String()
BLOCK_BYTES = 2**20  # small, so that a block's Python objects stay in the CPU's cache
_DEEPEST_LIST = 8
# Whole numbers that a float64 holds too, so that they can share a column with fractions.
_SMALL_INT = pl.Int32()


class JsonLinesReader:
    """Without a schema the whole file decides keys and types; with one, other keys are text."""

    text = False

    def __init__(self, location: str, expected: Expected, block_bytes: int = BLOCK_BYTES) -> None:
        self.location = location
        self.block_bytes = block_bytes
        self._required = {*map(header_key, expected.names)}
        self._declared = self._required | {*map(header_key, expected.arrays)}
        self.fields: Mapping[str, pl.DataType] = self._survey()

    def _survey(self) -> dict[str, pl.DataType]:
        found: dict[str, pl.DataType] = {}
        first_fault = None
        for line, lines in self._lines(2**16):
            objects, _, faults = self._objects(line, lines)
            first_fault = first_fault or next(iter(faults), None)
            for key in dict.fromkeys(itertools.chain.from_iterable(objects)):
                values: list[Any] = [item.get(key) for item in objects]
                if header_key(key) in self._declared:  # where most are lists, all count as lists
                    lists = [value for value in values if isinstance(value, list)]
                    values = lists if 2 * len(lists) >= len(values) - values.count(None) else [""]
                elif self._declared:
                    values = [""]
                found[key] = _common(found.get(key, pl.Null()), _dtype(values))
            typed = {header_key(key) for key, dtype in found.items() if dtype != pl.Null}
            if self._declared and self._required <= typed:
                break
        if not found:
            raise first_fault or DataError("holds no JSON object.", path=display(self.location))
        return {key: _final(dtype) for key, dtype in found.items()}

    def _lines(self, first_size: int) -> Iterator[tuple[int, list[bytes]]]:
        line = 1
        sizes = itertools.chain([first_size], itertools.repeat(self.block_bytes))
        try:
            with closing(stream.pieces(self.location, None, sizes)) as pieces:
                for lines in map(bytes.splitlines, pieces):
                    yield line, lines
                    line += len(lines)
        except stream.RecordTooLongError as error:
            raise error.at(self.location, line) from None

    def _objects(
        self, first: int, lines: list[bytes]
    ) -> tuple[list[dict[str, Any]], list[int], list[DataError]]:
        try:
            return list(map(_decode, lines)), list(range(first, first + len(lines))), []
        except (ValueError, RecursionError):
            pass
        objects, numbers, faults = [], [], []
        for number, text in enumerate(lines, first):
            if text.strip():
                try:
                    objects.append(_lenient(text))
                    numbers.append(number)
                except DataError as error:
                    faults.append(error.at(path=display(self.location), line=number))
        return objects, numbers, faults

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        for line, lines in self._lines(self.block_bytes):
            yield partial(self._block, line, lines, list(wanted))

    def _block(self, first: int, lines: list[bytes], keys: list[str]) -> Block:
        objects, numbers, faults = self._objects(first, lines)
        columns = [self._column(key, [item.get(key) for item in objects]) for key in keys]
        frame = frame_of(columns, len(objects))
        return Block(
            frame, lambda row: {"path": display(self.location), "line": numbers[row]}, faults
        )

    def _column(self, key: str, values: list[Any]) -> pl.Series:
        dtype = self.fields[key]
        if header_key(key) in self._declared:  # its kind converts whatever this block holds
            if isinstance(dtype, pl.List):
                values = [v if v is None or isinstance(v, list) else [v] for v in values]
            found = _dtype(values)
            if found != pl.Null:
                same_form = isinstance(found, pl.List) == isinstance(dtype, pl.List)
                dtype = _final(found) if same_form else _TEXT
        return pl.Series(key, _stored(values, dtype), dtype)


def _lenient(line: bytes) -> dict[str, Any]:
    """Also takes the NaN and Infinity that Python's own writer puts out."""
    try:
        value = json.loads(line.decode("utf-8-sig"), parse_float=_finite_or_text)
        json.dumps(value, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except UnicodeError:
        problem = "has text that is not UTF-8"
    except (ValueError, RecursionError) as error:
        problem = f"is not JSON ({getattr(error, 'msg', error)})"
    else:
        if isinstance(value, dict):
            return value
        problem = "is not a JSON object"
    if line.lstrip().startswith(b"["):
        problem = "starts a JSON array"
    raise DataError(
        f"{problem}: {show(line[:200].decode(errors='replace'))}. JSON Lines has one whole "
        "object on each line, in UTF-8."
    )


def _finite_or_text(number: str) -> float | str:
    return number if abs(float(number)) == float("inf") else float(number)


def _dtype(values: list[Any], depth: int = 0) -> pl.DataType:
    """The dtype that holds all of `values` unchanged; String, with JSON text, if none does."""
    types = set(map(type, values)) - {type(None)}
    if types == {list} and depth < _DEEPEST_LIST:
        items = itertools.chain.from_iterable(filter(None, values))
        return pl.List(_dtype(list(items), depth + 1))
    if int in types and types <= {int, float}:
        integers = [v for v in values if type(v) is int] if float in types else filter(None, values)
        largest = max(map(abs, integers), default=0)
        whole = _SMALL_INT if largest <= 2**53 else pl.Int64() if largest < 2**63 else _TEXT
        return _common(whole, pl.Float64()) if float in types else whole
    if not types:
        return pl.Null()
    return pl.Float64() if types == {float} else pl.Boolean() if types == {bool} else _TEXT


def _common(one: Any, other: Any) -> pl.DataType:
    if isinstance(one, pl.List) and isinstance(other, pl.List):
        return pl.List(_common(one.inner, other.inner))
    for narrow, wide in ((one, other), (other, one)):
        if narrow in (wide, pl.Null) or (narrow == _SMALL_INT and wide.is_numeric()):
            return wide  # type: ignore[no-any-return]
    return _TEXT


def _final(dtype: Any) -> pl.DataType:
    if isinstance(dtype, pl.List):
        return pl.List(_final(dtype.inner))
    return pl.Int64() if dtype == _SMALL_INT else _TEXT if dtype == pl.Null else dtype


def _stored(values: list[Any], dtype: Any) -> list[Any]:
    if isinstance(dtype, pl.List):
        return [value and _stored(value, dtype.inner) for value in values]
    if dtype.is_float() and int in set(map(type, values)):
        return [None if value is None else float(value) for value in values]
    if dtype == _TEXT and not set(map(type, values)) <= {str, type(None)}:
        as_json = partial(json.dumps, ensure_ascii=False)
        return [v if v is None or isinstance(v, str) else as_json(v) for v in values]
    return values
