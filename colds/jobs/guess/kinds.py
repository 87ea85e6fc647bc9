"""From a column's profile to its kind."""

from __future__ import annotations

import math
import re
from typing import Any

import polars as pl

from colds.errors import SchemaError, show
from colds.jobs.guess.media import media_kind
from colds.jobs.guess.profile import Grid, Numbers, Profile
from colds.schema.kinds.array import Array
from colds.schema.kinds.base import Kind
from colds.schema.kinds.boolean import Bool
from colds.schema.kinds.column import DTYPES, Column
from colds.schema.kinds.image import Image
from colds.schema.kinds.label import Label
from colds.table.csv.guess import SURE_MARKS
from colds.table.forms import type_name

Choice = tuple[Kind, str]

SMALLEST_SIDE = 8
_SENTINELS = (-99, -200, -999, -9999, -99999, -999999, -99.9, -999.9, -9999.9, -32768)
_TRUTHS = ({"true", "false"}, {"yes", "no"}, {"t", "f"}, {"y", "n"})
_GROUPED_OR_FRACTION = re.compile(r"[+-]?\d+([.,]\d+)*").fullmatch
_LONGEST_CLASS = 100
_MOST_NUMBERED_CLASSES = 100


def choose(name: str, profile: Profile, target: bool) -> Choice | None:
    """None for a column that no kind describes."""
    chosen = _filled_kind(name, profile, target)
    if chosen is None:
        return None
    kind, reason = chosen
    missing = ([f"{profile.empty:,} empty"] if profile.empty else []) + list(map(repr, kind.na))
    if not missing:
        return chosen
    reason += f". Missing: {', '.join(missing)}"
    if isinstance(kind, Label) and not target:
        return kind.replace(nullable=True), f"{reason}; they get an id of their own"
    try:
        return kind.replace(valid=True), f"{reason}; {name}_valid marks them (or set a default)"
    except SchemaError as error:
        return kind.replace(nullable=True, feature=False), f"{reason}. Not in the batch: {error}"


def _filled_kind(name: str, profile: Profile, target: bool) -> Choice | None:
    dtype, marks = profile.dtype, tuple(sorted(profile.marks))
    sure = tuple(mark for mark in marks if mark in SURE_MARKS)
    if profile.grid and profile.grid.sound:
        size = dtype.shape if isinstance(dtype, pl.Array) else min(profile.grid.sizes)
        kind, reason = grid_kind(profile.grid, size, separator=profile.grid.separator)
        return kind.replace(na=marks), reason
    if media := media_kind(name, profile.samples):
        return media[0].replace(na=marks), media[1]
    if dtype is not None and not isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return _typed(name, profile, dtype, target)

    spelled = type_name(profile.forms)
    if spelled in ("int64", "float64") and dtype is None:
        return _number(name, profile, spelled, target)
    if spelled in ("date", "datetime"):
        return Column(spelled, na=marks), "written year first"  # type: ignore[arg-type]
    if profile.formats and len(profile.formats) == 1:
        (format,) = profile.formats
        kind = Column("datetime" if "%H" in format else "date", format=format, na=marks)
        return kind, "the only order of day and month that fits every cell"
    if profile.formats:
        formats = " or ".join(map(repr, profile.formats))
        return Column(
            "string", na=marks
        ), f"dates, but day or month may be first: set format {formats}"
    words = {word.lower() for word in (profile.distinct or set()) - profile.marks}
    if spelled == "bool" or words in _TRUTHS:
        return Bool(na=marks), " or ".join(sorted(words, reverse=True))
    first = str(profile.samples[0][0]) if profile.samples else ""
    cells = [str(cell) for cell, _ in profile.samples]
    if "," in "".join(cells) and all(map(_GROUPED_OR_FRACTION, cells)):
        return Column("string", na=marks), "numbers with commas: set decimal or thousands"
    classes = len((profile.distinct or set()) - set(sure))
    repeats = 0 < 2 * classes <= profile.rows - profile.empty
    if profile.samples and profile.longest <= _LONGEST_CLASS and (target or repeats):
        return Label(na=sure), f"{classes:,} distinct values" if classes else "the target"
    return Column("string"), f"text such as {show(first)}" if first else "no values"


def _typed(name: str, profile: Profile, dtype: pl.DataType, target: bool) -> Choice | None:
    reason = f"stored as {dtype}"
    if dtype == pl.Boolean:
        return Bool(), reason
    if target and dtype.is_integer() and _numbers_classes(name, profile):
        return Label(), "the target, with a few whole numbers"
    names: list[Any] = [name for name, known in DTYPES.items() if known == dtype.base_type()]
    if dtype.is_decimal():
        names = ["float64"]
    return (Column(names[0]), reason) if names else None


def _number(name: str, profile: Profile, spelled: str, target: bool) -> Choice:
    numbers = profile.numbers
    na: tuple[Any, ...] = tuple(sorted(profile.marks))
    low, *others = numbers.lowest or [0]
    if low in _SENTINELS and others and others[0] > low / 10:
        na += (int(low) if low.is_integer() else low,)
        low = others[0]
    if target and spelled == "int64" and _numbers_classes(name, profile):
        return Label(na=na), "the target, with a few whole numbers; for regression, use float32"
    dtype: Any = spelled
    if spelled == "int64" and numbers.within(-1e9, 1e9):  # more may be a timestamp, and grow
        dtype = "int32"
    elif spelled == "float64" and numbers.single and numbers.within(-(2**24), 2**24):
        dtype = "float32"
    return Column(dtype, na=na), f"from {low:.16g} to {numbers.highest:.16g}"


def _numbers_classes(name: str, profile: Profile) -> bool:
    count, numbers = len(profile.distinct or ()), profile.numbers
    if re.search("label|class", name, re.IGNORECASE) and numbers.within(-1, 100_000):
        return True
    return numbers.within(-1, _MOST_NUMBERED_CLASSES) and numbers.highest < 2 * count


def square_side(count: int) -> int | None:
    side = math.isqrt(count)
    return side if side * side == count and side >= SMALLEST_SIDE else None


def grid_kind(grid: Grid, size: int | tuple[int, ...], **source: Any) -> Choice:
    dtype = _element_dtype(grid.numbers)
    side = square_side(size) if isinstance(size, int) else None
    if side and dtype == "uint8" and not grid.gaps:
        pixels = Array((side, side), dtype="uint8", **source)
        return Image(pixels=pixels, channels=1), f"{size:,} values from 0 to 255: a square picture"
    shape = (size,) if isinstance(size, int) else size
    reason = f"{math.prod(shape):,} numbers in every row"
    return Array(shape, dtype=dtype, valid=grid.gaps, **source), reason


def _element_dtype(numbers: Numbers) -> Any:
    if numbers.whole:
        return (
            "uint8" if numbers.within(0, 255) else "int32" if numbers.within(-1e9, 1e9) else "int64"
        )
    return "float32" if numbers.single else "float64"
