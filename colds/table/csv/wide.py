"""Many adjacent fields that make one array are parsed as one column, not as many."""

from __future__ import annotations

import io
from dataclasses import replace

import numpy as np
import polars as pl

from colds.schema.csv_options import CsvOptions
from colds.schema.numbers import all_finite
from colds.schema.pixel_text import parse_pixel_lines
from colds.table.csv.layout import Layout
from colds.table.csv.typed import Parser
from colds.table.formats.base import Grouped, Wanted

_FEWEST_FIELDS = 64  # below this, cutting each line in Python costs more than it saves


class ArrayParser:
    def __init__(
        self, layout: Layout, csv: CsvOptions, wanted: Wanted, start: int, count: int
    ) -> None:
        names = layout.names
        self._name, self._dtype = names[start], wanted[names[start]]
        self._start, self.count = start, count
        self._after = len(names) - start - count + layout.spare
        self._separator = layout.dialect.plain_separator
        narrow = names[: start + 1] + names[start + count :]
        others = {name: wanted[name] for name in narrow if name in wanted and name != self._name}
        self._others = Parser(replace(layout, names=narrow), csv, others)
        self.worth_trying = True
        # As in MNIST, where the class is as small a number as the pixels, no line need be cut.
        self._all_bytes = self._dtype == pl.UInt8 and self._others.dtypes == others
        self._positions = {name: index for index, name in enumerate(names) if name in others}

    def parse(self, data: bytes) -> pl.DataFrame | None:
        """For sound records without quotes. None unless the array's cells are plain numbers."""
        if self._all_bytes and (frame := self._as_bytes(data)) is not None:
            return frame
        self._all_bytes, separator = False, self._separator.encode()
        runs, others = [], []
        for line in io.BytesIO(data):
            *before, rest = line.rstrip(b"\r\n").split(separator, self._start)
            run, *after = rest.rsplit(separator, self._after)
            runs.append(run)
            others.append(separator.join([*before, b"0", *after]))
        numbers = self._numbers(runs)
        if numbers is None:
            self.worth_trying = False
            return None
        frame = self._others.parse(b"\n".join([*others, b""]), len(runs), None)
        return pl.DataFrame([*frame, numbers.reshape((-1, self.count)).alias(self._name)])

    def _as_bytes(self, data: bytes) -> pl.DataFrame | None:
        stop = self._start + self.count
        table = parse_pixel_lines(data, self._separator, stop + self._after)
        if table is None:
            return None
        dtypes = self._others.dtypes
        others = [
            pl.Series(name, table[:, index]).cast(dtypes.get(name, pl.String), strict=False)
            for name, index in self._positions.items()
        ]
        if any(column.has_nulls() or column.dtype == pl.String for column in others):
            return None
        pixels = np.ascontiguousarray(table[:, self._start : stop])
        return pl.DataFrame([*others, pl.Series(self._name, pixels)])

    def _numbers(self, runs: list[bytes]) -> pl.Series | None:
        if self._dtype == pl.UInt8:
            pixels = parse_pixel_lines(b"\n".join([*runs, b""]), self._separator, self.count)
            if pixels is not None:
                return pl.Series(pixels.ravel())
        # With the separator as its line end, Polars reads each value as a row.
        lines = self._separator.encode().join([b"0", *runs, b""])
        try:
            column = pl.read_csv(
                lines,
                schema={"0": self._dtype},
                separator="\n",
                eol_char=self._separator,
                quote_char=None,
            ).to_series()
        except pl.exceptions.ComputeError:
            return None
        whole = len(column) == len(runs) * self.count and not column.has_nulls()
        return column if whole and all_finite(column) else None


def array_parser(
    layout: Layout, csv: CsvOptions, wanted: Wanted, usual: Parser
) -> ArrayParser | None:
    """For the largest group, if its fields stand side by side and may be parsed as numbers."""
    group = max(wanted.groups if isinstance(wanted, Grouped) else (), key=len, default=())
    if len(group) < _FEWEST_FIELDS or group[0] not in usual.dtypes:
        return None
    start = layout.names.index(group[0])
    if layout.names[start : start + len(group)] != group:
        return None
    return ArrayParser(layout, csv, wanted, start, len(group))
