"""Polars' parser, for text whose structure is known to be sound."""

from __future__ import annotations

import codecs

import polars as pl
import polars.selectors as cs

from colds.schema.csv_options import CsvOptions
from colds.schema.numbers import all_finite
from colds.table.csv.layout import Layout
from colds.table.formats.base import Wanted

_TEXT = pl.String()


class Parser:
    """Parses the blocks of one file, and stops asking for a dtype that a column has missed."""

    def __init__(self, layout: Layout, csv: CsvOptions, wanted: Wanted) -> None:
        self.layout = layout
        self.wanted = list(wanted)
        self.reads_all = not layout.spare and self.wanted == list(layout.names)
        plain_floats = csv.decimal == "." and csv.thousands != "."
        self.dtypes = {
            name: dtype
            for name, dtype in wanted.items()
            if dtype.is_integer() or (dtype.is_float() and plain_floats)
        }

    def parse(self, data: bytes, rows: int, quote: str | None, short: bool = False) -> pl.DataFrame:
        """With `short`, rows may lack their last fields."""
        dtypes = self.dtypes
        if not self.wanted:
            return pl.DataFrame(height=rows)
        if not rows:
            return pl.DataFrame(schema={name: dtypes.get(name, _TEXT) for name in self.wanted})
        try:
            frame = self._read(data, dtypes, quote, short)
            if _finite(frame):
                return frame
        except pl.exceptions.ComputeError:
            pass
        text = self._read(data, {}, quote, short)
        typed = {name: _cast(text[name].alias(""), dtype) for name, dtype in dtypes.items()}
        fitting = {name: column.alias(name) for name, column in typed.items() if column is not None}
        self.dtypes = {name: dtypes[name] for name in fitting}
        return pl.DataFrame([fitting.get(column.name, column) for column in text])

    def _read(self, data: bytes, dtypes: Wanted, quote: str | None, short: bool) -> pl.DataFrame:
        names, spare = self.layout.names, self.layout.spare
        schema = {name: dtypes.get(name, _TEXT) for name in names}
        schema |= {"\n" * (index + 1): _TEXT for index in range(spare)}  # no trimmed name is so
        # Polars takes a leading `x^` for a zlib stream, drops a leading byte order mark, and
        # refuses a short first row.
        guarded = short or data.startswith((b"x", codecs.BOM_UTF8))
        separator = self.layout.dialect.plain_separator
        table = pl.scan_csv(
            separator.join("0" * len(schema)).encode() + b"\n" + data if guarded else data,
            has_header=False,
            schema=schema,
            separator=separator,
            quote_char=quote,
            infer_schema_length=0,
            credential_provider=None,
        )
        if list(schema) != self.wanted:
            positions = {name: index for index, name in enumerate(names)}
            table = table.select(cs.by_index([positions[name] for name in self.wanted]))
        frame = table.collect()
        return frame.slice(1) if guarded else frame


def _finite(frame: pl.DataFrame) -> bool:
    return all(all_finite(column) or column.is_finite().all() for column in frame.get_columns())


def _cast(text: pl.Series, dtype: pl.DataType) -> pl.Series | None:
    """The column in `dtype`, if every cell is a plain spelling of it."""
    text = text.str.strip_chars_start(" \t")
    typed = text.cast(dtype, strict=False)
    if typed.null_count() > text.null_count() + (text == "").sum():
        return None
    return typed if not dtype.is_float() or typed.is_finite().all() else None
