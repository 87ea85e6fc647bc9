"""Write a table in the format that its name tells, whole or not at all."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl

from colds import files
from colds.errors import SchemaError, show

Formulas = Literal["refuse", "escape", "keep"]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SINKS: dict[str, Callable[..., object]] = {
    ".parquet": pl.LazyFrame.sink_parquet,
    ".arrow": pl.LazyFrame.sink_ipc,
    ".jsonl": pl.LazyFrame.sink_ndjson,
    ".ndjson": pl.LazyFrame.sink_ndjson,
}
_FORMULA = r"^\s*[=+@-]"
_HARMLESS = r"^\s*([=+@-]|-+|[+-][\d.,]+([eE][+-]?\d+)?%?)\s*$"  # a lone sign, or a number


def require_format(path: Path) -> None:
    if path.suffix.lower() not in _SEPARATORS | _SINKS:
        endings = ", ".join(_SEPARATORS | _SINKS)
        raise SchemaError(f"{path}: the ending chooses the format, and is one of {endings}.")


def export(frame: pl.LazyFrame, path: Path, formulas: Formulas = "refuse") -> None:
    """`path` may be one of the frame's own sources."""
    require_format(path)
    ending, dtypes = path.suffix.lower(), frame.collect_schema()
    for name, dtype in dtypes.items():
        is_text_file = ending not in (".parquet", ".arrow")
        if (dtype == pl.Binary and is_text_file) or (dtype.is_nested() and ending in _SEPARATORS):
            raise SchemaError(
                f"Column {name!r} is {dtype}, which a {ending} file cannot hold. "
                "Leave it out, or write .parquet."
            )
    with files.replacing(path) as temporary:
        if ending in _SINKS:
            _SINKS[ending](frame, temporary)
            return
        _guarded(frame, formulas).sink_csv(
            temporary,
            separator=_SEPARATORS[ending],
            null_value='""' if len(dtypes) == 1 else "",  # readers skip a blank line
        )


def _guarded(frame: pl.LazyFrame, formulas: Formulas) -> pl.LazyFrame:
    if formulas == "keep":
        return frame
    guard = partial(_as_text, escape=formulas == "escape")
    names = frame.collect_schema().names()
    texts = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    cells = texts.cast(pl.String).map_batches(guard, pl.String, is_elementwise=True)
    header = guard(pl.Series("the header", names, pl.String))
    return frame.with_columns(cells).rename(dict(zip(names, header, strict=True)))


def _as_text(cells: pl.Series, escape: bool) -> pl.Series:
    cells = cells.alias("cells")  # Polars takes a name such as ^a$ for a pattern
    risky = cells.str.contains(_FORMULA)
    if not risky.any() or not (risky := risky & ~cells.str.contains(_HARMLESS)).any():
        return cells
    if escape:
        return pl.select(pl.when(risky).then("'" + cells).otherwise(cells)).to_series()
    raise SchemaError(
        f"A spreadsheet would run the text {show(cells.filter(risky)[0])} as a formula, so nothing "
        "was written. Pass --formulas keep to write such text as it is, or --formulas escape to "
        "put ' before it; or write .parquet or .jsonl."
    )
