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


def parse_pixel_rows(text: bytes, separator: str, rows: int, width: int) -> Bytes | None:
    """`(rows, width)` values; None unless `text` is exactly such lines of numbers up to 255."""
    if len(separator.encode()) != 1 or separator.isdigit() or not text.endswith(b"\n"):
        return None
    data = np.frombuffer(text, np.uint8)
    values = np.empty(rows * width, np.uint8)
    found = lines = 0
    for start in range(0, len(data), _CHUNK):
        if start:
            window = data[start - _PAD : start + _CHUNK]
        else:
            window = np.concatenate([np.full(_PAD, _LINE_FEED, np.uint8), data[:_CHUNK]])
        parsed = _parse_window(window, ord(separator))
        if parsed is None or found + len(parsed[0]) > len(values):
            return None
        numbers, ends_line = parsed
        expected = ends_line[(-found - 1) % width :: width]
        if not expected.all() or np.count_nonzero(ends_line) != len(expected):
            return None
        values[found : found + len(numbers)] = numbers
        found, lines = found + len(numbers), lines + len(expected)
    return values.reshape(rows, width) if lines == rows else None


def _parse_window(window: Bytes, separator: int) -> tuple[Bytes, npt.NDArray[np.bool_]] | None:
    """The numbers that end after the window's context, and which of them end a line."""
    digits = window - np.uint8(ord("0"))
    is_digit = digits < 10
    digits *= is_digit.view(np.uint8)
    current, ends = window[_PAD:], ~is_digit[_PAD:]
    line_feeds = current == _LINE_FEED
    three = is_digit[1:-3] & is_digit[2:-2]
    hundreds = digits[1:-3] * three.view(np.uint8)
    below = digits[2:-2] * np.uint8(10) + digits[3:-1]
    wrong = ~(line_feeds | (current == separator)) | ~is_digit[3:-1] | (three & is_digit[:-4])
    wrong |= hundreds + (below > 55).view(np.uint8) > 2
    if (wrong & ends).any():
        return None
    numbers = (hundreds * np.uint8(100) + below).astype(np.uint16)
    numbers |= line_feeds.astype(np.uint16) << 8
    # Polars filters without branches; NumPy's mispredictions would cost more than all the rest.
    kept = pl.Series(numbers).filter(pl.Series(ends)).to_numpy()
    return kept.astype(np.uint8), kept > 255
