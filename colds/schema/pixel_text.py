"""Rows of bytes written as decimal text, as data sets of pixels have them.

A general parser takes 15 ns a value. Here every byte is treated alike, by vector instructions:
each gets the value of the digits that end at it, and those before a delimiter are kept.
"""

from __future__ import annotations

import numpy as np
import numpy.typing as npt
import polars as pl

Bytes = npt.NDArray[np.uint8]

_CHUNK = 1 << 18  # temporaries stay in the CPU's cache
_LINE_FEED = 10
_PAD = 4  # bytes of context before a delimiter: three digits, and proof that there is no fourth


def parse_pixel_cells(cells: pl.Series, separator: str, width: int) -> Bytes | None:
    """As `parse_pixel_rows`, for text without nulls."""
    text = cells.alias("").str.join("\n").cast(pl.Binary).item() + b"\n"
    return parse_pixel_rows(text, separator, len(cells), width)


def parse_pixel_rows(text: bytes, separator: str, rows: int, width: int) -> Bytes | None:
    """`(rows, width)` values; None unless `text` is exactly such lines of numbers up to 255."""
    if len(separator.encode()) != 1 or separator.isdigit() or not text.endswith(b"\n"):
        return None
    data = np.frombuffer(text, np.uint8)
    numbers, ends = np.empty(len(data), np.uint8), np.empty(len(data), bool)
    for start in range(0, len(data), _CHUNK):
        span = slice(start, start + _CHUNK)
        if start:
            window = data[start - _PAD : span.stop]
        else:
            window = np.concatenate([np.full(_PAD, _LINE_FEED, np.uint8), data[span]])
        if not _parse_window(window, numbers[span], ends[span]):
            return None
    # Polars filters without branches; NumPy's mispredictions would cost more than all the rest.
    mask = pl.Series(ends)
    delimiters = pl.Series(data).filter(mask).to_numpy()
    line = np.frombuffer(separator.encode() * (width - 1) + b"\n", np.uint8)
    if len(delimiters) != rows * width or (delimiters.reshape(rows, width) != line).any():
        return None
    return pl.Series(numbers).filter(mask).to_numpy().reshape(rows, width)


def _parse_window(window: Bytes, numbers: Bytes, ends: npt.NDArray[np.bool_]) -> bool:
    """For each byte after the context: the number before it, and whether it ends that number."""
    digits = window - np.uint8(ord("0"))
    is_digit = digits < 10
    digits *= is_digit.view(np.uint8)
    np.logical_not(is_digit[_PAD:], out=ends)
    two = is_digit[:-1] & is_digit[1:]
    hundreds = digits[1:-3] * (two[1:-2] & is_digit[3:-1]).view(np.uint8)
    np.multiply(digits[2:-2], np.uint8(10), out=numbers)
    numbers += digits[3:-1]
    too_large = (hundreds + (numbers > 55).view(np.uint8)).max() > 2
    too_long, empty = (two[:-3] & two[2:-1]).any(), (ends > is_digit[3:-1]).any()
    hundreds *= np.uint8(100)
    numbers += hundreds
    return not (too_large or too_long or empty)
