"""Part the records that masks can vouch for from the few that only the grammar can read.

The text is cut into spans: records, if all its quotes pair up as they should, and otherwise lines.
A span that is not `suspect` is one record, provided that a record starts there.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from colds.schema import masks
from colds.schema.masks import Mask, Places, after, before
from colds.table.csv.dialect import WHITESPACE
from colds.table.csv.marks import Marks

Flags = npt.NDArray[np.bool_]


class Sieve:
    """For the marks of an `ascii` dialect."""

    def __init__(self, marks: Marks) -> None:
        self.marks, self.data, self.dialect = marks, marks.data, marks.dialect
        self.values = np.frombuffer(self.data, np.uint8)
        self._nothing = np.zeros_like(marks.feeds)
        self._line_ends = marks.feeds if marks.returns is None else marks.feeds | marks.returns
        self._tabs = self._find("\t")
        self._separators, self._spaces = marks.all_separators, self._nothing
        if self.dialect.separator == WHITESPACE:
            self._separators = self._separators | self._tabs
        else:
            self._spaces = (self._find(" ") | self._tabs) & ~self._separators
        self._find_quotes_and_escapes()
        if not self._cut(masks.between(self._quotes) if self.quoted else self._nothing):
            self._cut(self._quoted_within_lines())

    def _find(self, character: str) -> Mask:
        found = masks.find(self.data, character)
        return self._nothing if found is None else found

    def _find_quotes_and_escapes(self) -> None:
        quotes = self._nothing if self.marks.quotes is None else self.marks.quotes
        escapes = self._find(self.dialect.escape)
        edges = self._separators | self._line_ends
        # Where no field starts with one, all quotes are text.
        self.quoted = self.marks.quotes is not None and bool((quotes & self._firsts(edges)).any())
        # Inside quotes, an escaped quote is as good as a doubled one.
        self._doubling = escapes & before(quotes) if self.quoted else self._nothing
        self._escaping = escapes & before(edges | quotes | escapes) & ~self._doubling
        self._quotes = quotes | self._doubling if self.quoted else self._nothing

    def _firsts(self, edges: Mask) -> Mask:
        """Each field's padding, and the byte after it."""
        firsts = after(edges, start=True)
        return firsts | after(masks.runs_from(firsts, self._spaces))

    def _quoted_within_lines(self) -> Mask:
        """As if each line end closed an open quote, which is then marked as not yet closed."""
        breaks = masks.places(self.marks.breaks)
        odd = np.diff(masks.count_through(self._quotes, breaks), prepend=0) % 2 == 1
        closing = masks.mask_of(breaks[odd], self._nothing)
        self._escaping = self._escaping | closing
        return masks.between(self._quotes | closing)

    def _cut(self, inside: Mask) -> bool:
        """Find the spans. False if some are suspect, since later quotes may then pair wrongly."""
        outside, quotes, last = ~inside, self._quotes, len(self.data) - 1
        self._ends = self.marks.breaks & outside
        self.lasts = masks.places(self._ends)
        left_open = not len(self.lasts) or self.lasts[-1] != last
        if left_open:
            self.lasts = np.append(self.lasts, last)
        self.starts = np.append(0, self.lasts[:-1] + 1)

        separators, spaces = self._separators & outside, self._spaces & outside
        edges = separators | (self._line_ends & outside)
        firsts = self._firsts(edges)
        self._padding, doubts = firsts & spaces, self._escaping
        if self.quoted:
            closing = quotes & outside
            trailing = masks.runs_from(after(closing), spaces)
            self._padding |= trailing
            doubts = doubts | (quotes & inside & (self._doubling | ~(firsts | after(quotes))))
            doubts |= closing & ~before(edges | quotes | trailing)
            doubts |= trailing & ~before(edges | trailing)
        if self.dialect.separator == WHITESPACE:
            leading = masks.runs_from(after(self._ends, start=True), separators)
            self._padding = leading | (separators & before(edges))
        self._fences = separators & ~self._padding

        self.comments = self._starting_with(self.dialect.comment.encode())
        self.suspect = self.holding(doubts)
        paired = not self.suspect.any() and not (self.comments & self.holding(quotes)).any()
        self.suspect &= ~self.comments
        self.suspect[-1] |= left_open
        return paired or not self.quoted

    def _starting_with(self, prefix: bytes) -> Flags:
        found = np.full(len(self.starts), bool(prefix))
        for offset, byte in enumerate(prefix):
            found &= self.values.take(self.starts + offset, mode="clip") == byte
        return found

    def _counts(self, mask: Mask) -> Places:
        return np.diff(masks.count_through(mask, self.lasts), prepend=0)

    def holding(self, mask: Mask) -> Flags:
        """Which spans have a marked byte."""
        return self._counts(mask) > 0 if mask.any() else np.zeros(len(self.lasts), bool)

    def containing(self, text: bytes) -> Flags:
        found = [match.start() for match in re.finditer(re.escape(text), self.data)]
        return self.holding(masks.mask_of(np.array(found, np.int64), self._nothing))

    @property
    def lines(self) -> Places:
        """Each span's first line, counted from 0."""
        return np.append(0, masks.count_through(self.marks.breaks, self.lasts[:-1]))

    @property
    def widths(self) -> Places:
        return self._counts(self._fences) + 1

    @property
    def blank(self) -> Flags:
        firsts = self.values[self.starts]
        return (firsts == ord("\n")) | (firsts == ord("\r"))  # type: ignore[no-any-return]

    @property
    def filled(self) -> Flags:
        """Which spans surely hold more than separators, quotes and white space."""
        return self.holding(~(self.marks.low | self._separators | self._find(self.dialect.quote)))

    def ending_with_separators(self, count: int) -> Flags:
        ends = self._ends
        if self.marks.returns is not None:
            crlf = self.marks.returns & before(self.marks.feeds & ends)
            ends = (ends & ~after(crlf)) | crlf
        ends = (ends & ~after(self._padding)) | (before(ends) & self._padding)  # as in `a, b, `
        for _ in range(count):
            ends = before(ends) & self._fences
        return self.holding(ends)

    def walk(self, chosen: Flags) -> Iterator[tuple[int, re.Match[bytes]]]:
        """The records from each chosen span on, until one ends where a span does; and that span."""
        read, data = self.dialect.record_in_bytes.match, self.data
        starts = np.append(self.starts, len(data)).data
        reached = 0
        for first in np.flatnonzero(chosen).tolist():
            if first >= reached:
                reached, place = first, starts[first]
                while (reached == first or place != starts[reached]) and (
                    record := read(data, place)
                ):
                    yield first, record
                    place = record.end()
                    while starts[reached] < place:
                        reached += 1

    @property
    def whole_records(self) -> int:
        """The length of the start whose reading nothing that follows can change."""
        for _, record in self.walk(self.suspect):
            if record.lastgroup == "unclosed" or record.end("quoted") == len(self.data):
                return record.start()
        return len(self.data)

    def plainly(self, kept: Flags, asked: Places) -> tuple[memoryview, list[int]]:
        """The kept spans as Polars reads them, and where the `asked` ones were taken out."""
        values = self.values
        for mask, character in (
            (self._doubling, self.dialect.quote),
            (self._ends & ~self.marks.feeds, "\n"),
            (self._fences & self._tabs & ~self.marks.all_separators, " "),
        ):
            if mask.any():
                values = values.copy()
                values[masks.places(mask)] = ord(character)
        gone = self._padding
        if not kept.all():
            changes = self.starts[np.diff(kept, prepend=True)]
            gone = gone | masks.between(masks.mask_of(changes, gone))
        lasts = self.lasts[asked]
        offsets = lasts + 1 - masks.count_through(gone, lasts) if len(lasts) else lasts
        return masks.without(values, gone).data, offsets.tolist()
