"""JSON Lines read exactly, as Python objects, and the dtypes that hold their values."""

from __future__ import annotations

import itertools
import json
from typing import Any, NamedTuple

import msgspec
import polars as pl

from colds.errors import DataError, show

TEXT = pl.String()

_decode = msgspec.json.Decoder(dict[str, Any]).decode
_DEEPEST_LIST = 8
# Whole numbers that a float64 holds too, so that they can share a column with fractions.
_SMALL_INT = pl.Int32()


class Objects(NamedTuple):
    found: list[dict[str, Any]]
    faults: list[DataError]

    def values(self, key: str) -> list[Any]:
        return [item.get(key) for item in self.found]


def objects_in(data: bytes, first_line: int) -> Objects:
    lines = data.splitlines()
    try:
        return Objects(list(map(_decode, filter(None, lines))), [])
    except (ValueError, RecursionError):
        pass
    objects = Objects([], [])
    for number, text in enumerate(lines, first_line):
        try:
            objects.found.append(_decode(text))
        except (ValueError, RecursionError):
            try:
                objects.found.extend([_lenient(text)] if text.strip() else ())
            except DataError as error:
                objects.faults.append(error.at(line=number))
    return objects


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


def dtype_of(values: list[Any], depth: int = 0) -> pl.DataType:
    """The dtype that holds all of `values` unchanged; String, with JSON text, if none does."""
    types = set(map(type, values)) - {type(None)}
    if types == {list} and depth < _DEEPEST_LIST:
        items = itertools.chain.from_iterable(filter(None, values))
        return pl.List(dtype_of(list(items), depth + 1))
    if int in types and types <= {int, float}:
        integers = [v for v in values if type(v) is int] if float in types else filter(None, values)
        whole = _integer_dtype(max(map(abs, integers), default=0))
        return common(whole, pl.Float64()) if float in types else whole
    if not types:
        return pl.Null()
    return pl.Float64() if types == {float} else pl.Boolean() if types == {bool} else TEXT


def dtype_of_column(column: pl.Series) -> pl.DataType:
    """As `dtype_of`, for values that are typed already."""
    if isinstance(column.dtype, pl.List):
        return pl.List(dtype_of_column(column.alias("").explode()))
    return _integer_dtype(largest(column)) if column.dtype.is_integer() else column.dtype


def innermost(column: pl.Series) -> pl.Series:
    return innermost(column.alias("").explode()) if isinstance(column.dtype, pl.List) else column


def largest(numbers: Any) -> Any:
    return max(-(numbers.min() or 0), numbers.max() or 0)


def _integer_dtype(size: int) -> pl.DataType:
    return _SMALL_INT if size <= 2**53 else pl.Int64() if size < 2**63 else TEXT


def common(one: Any, other: Any) -> pl.DataType:
    if isinstance(one, pl.List) and isinstance(other, pl.List):
        return pl.List(common(one.inner, other.inner))
    for narrow, wide in ((one, other), (other, one)):
        if narrow in (wide, pl.Null) or (narrow == _SMALL_INT and wide.is_numeric()):
            return wide  # type: ignore[no-any-return]
    return TEXT


def final(dtype: Any) -> pl.DataType:
    if isinstance(dtype, pl.List):
        return pl.List(final(dtype.inner))
    return pl.Int64() if dtype == _SMALL_INT else TEXT if dtype == pl.Null else dtype


def stored(values: list[Any], dtype: Any, decimal: str) -> list[Any]:
    if isinstance(dtype, pl.List):
        return [value and stored(value, dtype.inner, decimal) for value in values]
    if dtype.is_float() and int in set(map(type, values)):
        return [None if value is None else float(value) for value in values]
    if dtype == TEXT and not set(map(type, values)) <= {str, type(None)}:
        return [v if v is None or isinstance(v, str) else _as_text(v, decimal) for v in values]
    return values


def _as_text(value: Any, decimal: str) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text.replace(".", decimal) if type(value) is float else text
