"""The structure of a piece of CSV, found 64 bytes at a time.

Each mask holds one bit for each byte. A few passes of word arithmetic prove what Polars' parser
takes on trust: that quotes pair up, and that each record has as many fields as it should.
"""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np
import numpy.typing as npt

from colds.table.csv.dialect import WHITESPACE, Dialect

Mask = npt.NDArray[np.uint64]

_STEP = 2**19  # bytes compared at a time, so that the result stays in the CPU's cache
_ONE = np.uint64(1)


class Marks:
    """`data` starts at a record's start and ends with a line end."""

    def __init__(self, data: bytes, dialect: Dialect) -> None:
        self.data = data
        self.dialect = dialect
        # As int8, every byte of a non-ASCII character is below the space too.
        self.feeds, self._low, self._separators = self._where(
            (np.equal, "\n"), (np.less_equal, " "), (np.equal, dialect.plain_separator)
        )
        self._only_feeds_are_low = np.array_equal(self.feeds, self._low)
        self.returns = None if self._only_feeds_are_low else self._find("\r")
        self.quotes = self._find(dialect.quote) if dialect.quote else None

    def _find(self, character: str) -> Mask | None:
        return self._where((np.equal, character))[0] if character.encode() in self.data else None

    def _where(self, *tests: tuple[np.ufunc, str]) -> list[Mask]:
        values = np.frombuffer(self.data, np.int8)
        masks = [np.empty((len(values) + 63) // 64 * 8, np.uint8) for _ in tests]
        found = np.empty(min(_STEP, len(values)), bool)
        for mask in masks:
            mask[-8:] = 0
        for start in range(0, len(values), _STEP):
            part = values[start : start + _STEP]
            for (compare, character), mask in zip(tests, masks, strict=True):
                hits = compare(part, ord(character), out=found[: len(part)])
                bits = np.packbits(hits, bitorder="little")
                mask[start // 8 : start // 8 + len(bits)] = bits
        return [mask.view("<u8") for mask in masks]

    @cached_property
    def lines(self) -> int:
        if self.returns is None:
            return _count(self.feeds)
        return _count(self.feeds) + _count(self.returns & ~_before(self.feeds))

    @cached_property
    def inside(self) -> Mask | None:
        """From each opening quote up to its closing one."""
        if self.quotes is None:
            return None
        parity = self.quotes.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            parity ^= parity << shift
        odd_so_far = np.bitwise_xor.accumulate(parity >> 63)
        parity[1:] ^= -odd_so_far[:-1]
        return parity

    def _outside(self, mask: Mask) -> Mask:
        return mask if self.inside is None else mask & ~self.inside

    @cached_property
    def ends(self) -> Mask:
        return self._outside(self.feeds)

    @cached_property
    def starts(self) -> Mask:
        starts = _after(self.ends)
        starts[0] |= _ONE
        return starts

    @cached_property
    def separators(self) -> Mask:
        return self._outside(self._separators)

    @cached_property
    def _edges(self) -> Mask:
        edges = self.separators | self.ends
        return edges if self.returns is None else edges | self._outside(self.returns)

    @cached_property
    def _spaces(self) -> Mask:
        """Bytes in fields that are, or may be part of, white space."""
        return self._low & ~self._edges

    @cached_property
    def trusted(self) -> bool:
        """Whether the masks read the text as the dialect's grammar does."""
        data, dialect = self.data, self.dialect
        if dialect.separator not in (dialect.plain_separator, WHITESPACE):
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
        if self.returns is not None and (self._outside(self.returns) & ~_before(self.feeds)).any():
            return False
        if self.quotes is None or self.inside is None:
            return True
        fences = self._edges | self.quotes
        stray_opening = self.quotes & self.inside & ~(_after(fences) | self.starts)
        stray_closing = self.quotes & ~self.inside & ~_before(fences)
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
        for count in ("lines", "rows"):
            vars(head).pop(count, None)
        return head

    @cached_property
    def rows(self) -> int:
        return self.lines if self.quotes is None else _count(self.ends)

    def all_have(self, width: int, empty_at_end: int, none_longer: bool = False) -> bool:
        """Whether each record has `width` fields, of which the last few are empty."""
        separators, ends = self.separators, self.ends
        if self.inside is not None and self.inside[-1] >> 63:
            return False
        if self.dialect.separator == WHITESPACE:
            loose = separators & (self.starts | _before(self._edges))
            if loose.any():
                return False
        if empty_at_end:
            last = ends
            if self.returns is not None:
                last = (ends & ~_after(self.returns)) | self._outside(self.returns)
            for _ in range(empty_at_end):
                last = _before(last)
                if (last & ~separators).any():
                    return False

        if none_longer:
            return _count(separators) == self.rows * (width - 1)

        # At each line end, the separators so far must be `width - 1` for each record so far.
        step = np.multiply(np.bitwise_count(ends), 1 - width, dtype=np.int32)
        step += np.bitwise_count(separators)
        balance = np.cumsum(step, dtype=np.int32)
        balance -= step
        while len(ends):  # each round takes every word's next line end
            balance -= width - 1
            below = ends - _ONE
            later = ends & below
            below ^= ends
            below &= separators
            if np.logical_and(balance + np.bitwise_count(below), ends != 0).any():
                return False
            words = np.flatnonzero(later != 0)
            ends, separators, balance = later[words], separators[words], balance[words]
        return True

    @property
    def ascii(self) -> bool:
        return self._only_feeds_are_low or self.data.isascii()

    @property
    def may_have_empty_rows(self) -> bool:
        """False if every record's first field starts with something visible."""
        blank = self._edges | self._spaces
        if self.quotes is not None:
            blank |= self.quotes & _before(self.quotes | self._spaces)
        return bool((self.starts & blank).any())

    @property
    def trimmed(self) -> bool:
        """True only if no field has white space at either end, and none is a quoted nothing."""
        if self.quotes is None and self._only_feeds_are_low:
            return True
        first, last = _after(self._edges) | self.starts, _before(self._edges)
        if self.quotes is not None:
            first, last = first | _after(first & self.quotes), last | _before(last & self.quotes)
            if (first & last & self.quotes).any():
                return False
        return not (self._spaces & (first | last)).any()


def _count(mask: Mask) -> int:
    return int(np.bitwise_count(mask).sum(dtype=np.uint32))


def _after(mask: Mask) -> Mask:
    """The bytes that follow a marked one."""
    moved = mask << _ONE
    moved[1:] |= mask[:-1] >> 63
    return moved


def _before(mask: Mask) -> Mask:
    moved = mask >> _ONE
    moved[:-1] |= mask[1:] << 63
    return moved
