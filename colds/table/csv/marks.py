"""The structure of a piece of CSV.

A few passes over its masks prove what Polars' parser takes on trust: that quotes pair up, and that
each record has as many fields as it should.
"""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np
import numpy.typing as npt

from colds.schema.masks import (
    ONE,
    Mask,
    Places,
    after,
    before,
    between,
    count,
    find,
    places,
    where,
)
from colds.table.csv.dialect import WHITESPACE, Dialect


class Marks:
    """`data` starts at a record's start and ends with a line end."""

    def __init__(self, data: bytes, dialect: Dialect) -> None:
        self.data = data
        self.dialect = dialect
        # `low` is white space, control characters, and all that is not ASCII.
        self.feeds, self.low, self.all_separators = where(
            data, (np.equal, "\n"), (np.less_equal, " "), (np.equal, dialect.plain_separator)
        )
        self._only_feeds_are_low = np.array_equal(self.feeds, self.low)
        self.returns = None if self._only_feeds_are_low else find(data, "\r")
        self.quotes = find(data, dialect.quote)

    @cached_property
    def breaks(self) -> Mask:
        """The last byte of each line."""
        if self.returns is None:
            return self.feeds
        return self.feeds | (self.returns & ~before(self.feeds))

    @cached_property
    def lines(self) -> int:
        return count(self.breaks)

    @cached_property
    def inside(self) -> Mask | None:
        """From each opening quote up to its closing one."""
        return None if self.quotes is None else between(self.quotes)

    def _outside(self, mask: Mask) -> Mask:
        return mask if self.inside is None else mask & ~self.inside

    @cached_property
    def ends(self) -> Mask:
        return self._outside(self.feeds)

    @cached_property
    def starts(self) -> Mask:
        return after(self.ends, start=True)

    @cached_property
    def separators(self) -> Mask:
        return self._outside(self.all_separators)

    @cached_property
    def _edges(self) -> Mask:
        edges = self.separators | self.ends
        return edges if self.returns is None else edges | self._outside(self.returns)

    @cached_property
    def _spaces(self) -> Mask:
        """Bytes in fields that are, or may be part of, white space."""
        return self.low & ~self._edges

    @cached_property
    def trusted(self) -> bool:
        """Whether the masks read the text as the dialect's grammar does."""
        data, dialect = self.data, self.dialect
        if not dialect.ascii:
            return False
        if dialect.separator == WHITESPACE and b"\t" in data:
            return False
        if dialect.escape and dialect.escape.encode() in data:
            return False
        comment = dialect.comment.encode()
        if (
            comment
            and comment[:1] in data
            and (data.startswith(comment) or b"\n" + comment in data)
        ):
            return False
        if self.returns is not None and (self._outside(self.returns) & ~before(self.feeds)).any():
            return False
        if self.quotes is None or self.inside is None:
            return True
        fences = self._edges | self.quotes
        stray_opening = self.quotes & self.inside & ~(after(fences) | self.starts)
        stray_closing = self.quotes & ~self.inside & ~before(fences)
        return not (stray_opening.any() or stray_closing.any())

    @property
    def whole_records(self) -> int:
        """The length up to the end of the last complete record."""
        words = np.flatnonzero(self.ends)
        return int(words[-1]) * 64 + int(self.ends[words[-1]]).bit_length() if len(words) else 0

    def head(self, length: int) -> Marks:
        """The marks of the first whole records, without reading them again."""
        head = copy.copy(self)
        head.data = self.data[:length]
        for name, mask in vars(self).items():
            if isinstance(mask, np.ndarray):
                vars(head)[name] = kept = mask[: (length + 63) // 64].copy()
                kept[-1] &= ~np.uint64(0) >> np.uint64(-length % 64)
        for name in ("lines", "rows", "ascii"):
            vars(head).pop(name, None)
        return head

    @cached_property
    def rows(self) -> int:
        return self.lines if self.quotes is None else count(self.ends)

    def all_have(self, width: int, empty_at_end: int, none_longer: bool = False) -> bool:
        """Whether each record has `width` fields, of which the last few are empty."""
        separators, ends = self.separators, self.ends
        if self.inside is not None and self.inside[-1] >> 63:
            return False
        if self.dialect.separator == WHITESPACE:
            loose = separators & (self.starts | before(self._edges))
            if loose.any():
                return False
        if empty_at_end:
            last = ends
            if self.returns is not None:
                last = (ends & ~after(self.returns)) | self._outside(self.returns)
            for _ in range(empty_at_end):
                last = before(last)
                if (last & ~separators).any():
                    return False

        if none_longer:
            return count(separators) == self.rows * (width - 1)

        # At each line end, the separators so far must be `width - 1` for each record so far.
        step = np.multiply(np.bitwise_count(ends), 1 - width, dtype=np.int32)
        step += np.bitwise_count(separators)
        balance = np.cumsum(step, dtype=np.int32)
        balance -= step
        while len(ends):  # each round takes every word's next line end
            balance -= width - 1
            below = ends - ONE
            later = ends & below
            below ^= ends
            below &= separators
            if np.logical_and(balance + np.bitwise_count(below), ends != 0).any():
                return False
            words = np.flatnonzero(later != 0)
            ends, separators, balance = later[words], separators[words], balance[words]
        return True

    @cached_property
    def ascii(self) -> bool:
        return self._only_feeds_are_low or self.data.isascii()

    @property
    def may_have_empty_rows(self) -> bool:
        """False if every record's first field starts with something visible."""
        blank = self._edges | self._spaces
        if self.quotes is not None:
            blank |= self.quotes & before(self.quotes | self._spaces)
        return bool((self.starts & blank).any())

    @property
    def trimmed(self) -> bool:
        """True only if no field has white space at either end, and none is a quoted nothing."""
        if self.quotes is None and self._only_feeds_are_low:
            return True
        first, last = after(self._edges) | self.starts, before(self._edges)
        if self.quotes is not None:
            first, last = first | after(first & self.quotes), last | before(last & self.quotes)
            if (first & last & self.quotes).any():
                return False
        doubts = self._spaces & (first | last)
        if not doubts.any() or self.ascii:
            return not doubts.any()
        values = np.frombuffer(self.data, np.uint8)
        return not may_be_spaces(values, places(doubts & first), places(doubts & last))


def may_be_spaces(values: npt.NDArray[np.uint8], firsts: Places, lasts: Places) -> bool:
    """Whether white space may start at one of `firsts`, or end at one of `lasts`, in UTF-8."""
    starts, ends = values.take(firsts, mode="clip"), values.take(lasts, mode="clip")
    if min(starts.view(np.int8).min(initial=127), ends.view(np.int8).min(initial=127)) > ord(" "):
        return False
    # Beyond ASCII, white space is 0xC2 and one more byte, or 0xE1 to 0xE3 and two more.
    two = np.append(starts, values.take(lasts[ends > 127] - 1, mode="clip")) == 0xC2
    three = np.append(starts, values.take(lasts[ends > 127] - 2, mode="clip")) - np.uint8(0xE1) < 3
    return bool(two.any() or three.any() or (np.append(starts, ends) <= ord(" ")).any())
