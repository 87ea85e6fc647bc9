"""Rows of bytes written as decimal text, as data sets of pixels have them.

A general parser takes 15 ns a value. Here every byte is treated alike, by vector instructions:
each gets the value of the digits that end at it, and those before a delimiter are kept.
"""

from __future__ import annotations

import numpy as np
import numpy.typing as npt
import polars as pl

from colds.schema import masks

Bytes = npt.NDArray[np.uint8]
Flags = npt.NDArray[np.bool_]

_CHUNK = 1 << 19  # temporaries stay in the CPU's cache
_PAD = 4  # bytes of context before a delimiter: three digits, and proof that there is no fourth


def parse_pixel_cells(cells: pl.Series, separator: str, width: int) -> Bytes | None:
    """`(rows, width)` values; None unless each cell is exactly so many numbers up to 255."""
    mark, rows = separator.encode(), cells.cast(pl.Binary).to_list()
    lengths = np.fromiter(map(len, rows), np.int64, len(rows)) + 1
    if len(mark) != 1 or not rows or lengths.min() < 2 * width:
        return None
    values = np.empty((len(rows), width), np.uint8)
    step = _CHUNK // (4 * width) + 1
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        text = np.frombuffer(mark.join([mark * (_PAD - 1), *rows[some], b""]), np.uint8)
        ends = text[_PAD:] == mark[0]
        if not _all_have(ends, lengths[some], width) or (found := _numbers(text, ends)) is None:
            return None
        values[some] = found.reshape(-1, width)
    return values


def parse_pixel_lines(lines: bytes, separator: str, width: int) -> Bytes | None:
    """The same for lines that are known to have `width` fields each."""
    data, pieces = np.frombuffer(lines, np.uint8), []
    for start in range(0, len(data), _CHUNK):
        if start:
            text = data[start - _PAD : start + _CHUNK]
        else:
            text = np.append(np.zeros(_PAD, np.uint8), data[:_CHUNK])
        ends = (text[_PAD:] == ord(separator)) | (text[_PAD:] == ord("\n"))
        if (found := _numbers(text, ends)) is None:
            return None
        pieces.append(found)
    return np.concatenate(pieces).reshape(-1, width)


def _all_have(ends: Flags, lengths: npt.NDArray[np.int64], width: int) -> bool:
    """Whether `width` numbers end in each row."""
    counts = masks.count_through(masks.packed(ends), np.cumsum(lengths) - 1)
    return bool((np.diff(counts, prepend=0) == width).all())


def _numbers(window: Bytes, ends: Flags) -> Bytes | None:
    """The number before each of `ends`, which flags the bytes after the context."""
    digits = window - np.uint8(ord("0"))
    is_digit = digits < 10
    digits *= is_digit.view(np.uint8)
    other = (is_digit[_PAD:] == ends).any()
    two = is_digit[:-1] & is_digit[1:]
    hundreds = digits[1:-3] * (two[1:-2] & is_digit[3:-1]).view(np.uint8)
    numbers = digits[2:-2] * np.uint8(10)
    numbers += digits[3:-1]
    too_large = (hundreds + (numbers > 55).view(np.uint8)).max() > 2
    too_long, empty = (two[:-3] & two[2:-1]).any(), (ends > is_digit[3:-1]).any()
    hundreds *= np.uint8(100)
    numbers += hundreds
    if other or too_large or too_long or empty:
        return None
    # Polars filters without branches; NumPy's mispredictions would cost more than all the rest.
    return pl.Series(numbers).filter(pl.Series(ends)).to_numpy()
