"""From a chunk to a block: straight through Polars if it is regular, and otherwise repaired."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from colds.errors import DataError
from colds.table.csv import stream
from colds.table.csv.chunks import Chunk
from colds.table.csv.layout import Layout
from colds.table.csv.marks import Marks
from colds.table.csv.repair import repair
from colds.table.csv.typed import Parser
from colds.table.csv.wide import array_parser
from colds.table.formats.base import Block, Expected, Wanted

Locate = Callable[[int], dict[str, Any]]  # from a chunk's line to a file and its line


class BlockParser:
    """For the chunks of files with one layout."""

    def __init__(self, layout: Layout, expected: Expected, wanted: Wanted) -> None:
        self.layout, self.expected = layout, expected
        self._usual = Parser(layout, expected.csv, wanted)
        self._array = array_parser(layout, expected.csv, wanted, self._usual)

    @property
    def columns(self) -> int:
        """How many Polars is given."""
        array = self._array
        return len(self.layout.names) - (array.count if array and array.worth_trying else 0)

    def parse(self, chunk: Chunk, locate: Locate) -> Block:
        frame = self._quickly(chunk.marks)
        if frame is None:
            return self._exactly(chunk, locate)
        lines = cache(lambda: chunk.sieve.lines + chunk.line)
        trimmed = _all_numbers(frame) or chunk.marks.trimmed
        return Block(frame, lambda row: locate(int(lines()[row])), (), trimmed)

    def _exactly(self, chunk: Chunk, locate: Locate) -> Block:
        fixed = repair(chunk, self.layout, self.expected)
        quote = fixed.quote if fixed.quote.encode() in fixed.data else None
        frame = None
        if self._array and self._array.worth_trying and fixed.rows and not (quote or fixed.short):
            frame = self._array.parse(fixed.data)
        if frame is None:
            frame = self._usual.parse(fixed.data, fixed.rows, quote, fixed.short)
        dialect = replace(self.layout.dialect, quote=quote or "")
        trimmed = not fixed.rows or _all_numbers(frame) or Marks(fixed.data, dialect).trimmed
        lines = cache(fixed.lines)
        faults = [DataError(f.reason, column=f.column, **locate(f.line or 0)) for f in fixed.faults]
        return Block(frame, lambda row: locate(int(lines()[row])), faults, trimmed)

    def _quickly(self, marks: Marks) -> pl.DataFrame | None:
        """None if the records need the exact pass."""
        array = self._array
        if array and array.worth_trying and marks.quotes is None and self._regular(marks):
            frame = array.parse(marks.data)
            if frame is not None and self._all_are_data(marks, frame):
                return frame
        # Polars refuses a long row, but only when it reads every column.
        if not self._regular(marks, none_longer=self._usual.reads_all):
            return None
        quote = None if marks.quotes is None else self.layout.dialect.quote
        try:
            frame = self._usual.parse(marks.data, marks.rows, quote)
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
            return None
        return frame if len(frame) == marks.rows and self._all_are_data(marks, frame) else None

    def _regular(self, marks: Marks, none_longer: bool = False) -> bool:
        """Whether every line is a sound record."""
        width, spare = len(self.layout.names), self.layout.spare
        if not (marks.trusted and marks.all_have(width + spare, spare, none_longer)):
            return False
        if width == 1 and _has_empty_rows(marks):
            return False
        return marks.ascii or stream.is_utf8(marks.data)

    def _all_are_data(self, marks: Marks, frame: pl.DataFrame) -> bool:
        """No row is empty, and none is the header of a file that was joined on."""
        numbers = (column for column in frame if _is_numbers(column.dtype))
        full = next((column.name for column in numbers if not column.has_nulls()), "")
        if not full and _has_empty_rows(marks):
            return False
        header = self.layout.header
        if not header or len(self.layout.names) == 1 or full[:1].isalpha():
            return True
        return header.encode() not in marks.data


def _is_numbers(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or isinstance(dtype, pl.Array)


def _all_numbers(frame: pl.DataFrame) -> bool:
    return all(map(_is_numbers, frame.dtypes))


def _has_empty_rows(marks: Marks) -> bool:
    if not marks.may_have_empty_rows:
        return False
    filler = re.escape(marks.dialect.plain_separator + marks.dialect.quote)
    return bool(re.search(rf"\n(?:[{filler}]|[^\S\n])*+\n", "\n" + stream.decode(marks.data)))
