"""The exact pass: write a chunk's good records again, in a form that Polars reads right."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from colds.errors import DataError, show
from colds.schema import masks
from colds.schema.masks import Places
from colds.table.csv import stream
from colds.table.csv.chunks import Chunk
from colds.table.csv.dialect import WHITESPACE
from colds.table.csv.layout import SEPARATORS, UNDECODED, Layout, has_blank_rows, undecoded
from colds.table.csv.sieve import Flags, Sieve
from colds.table.formats.base import Expected


@dataclass(frozen=True)
class Repaired:
    data: bytes  # has the layout's plain separator and spare fields
    quote: str
    rows: int
    lines: Callable[[], Places]
    faults: list[DataError]
    short: bool = False  # some rows lack their last fields, which Polars reads as missing


def repair(chunk: Chunk, layout: Layout, expected: Expected) -> Repaired:
    """Only the records that masks cannot vouch for are read one by one."""
    if not layout.dialect.ascii:
        return repair_each(chunk, layout, expected)
    sieve, width = chunk.sieve, len(layout.names)
    judge = _Judge(chunk, layout, expected, layout.dialect.quote if sieve.quoted else None)
    widths = sieve.widths
    whole = widths == width + layout.spare
    if layout.spare:
        whole &= sieve.ending_with_separators(layout.spare)
    short = (widths <= width) & ~whole & (expected.csv.short_rows == "pad")
    kept = (whole | short) & sieve.filled & ~(sieve.suspect | sieve.comments)
    kept &= ~_doubtful_text(sieve, judge)
    blank = sieve.blank & (not has_blank_rows(layout, expected))
    odd = sieve.suspect | ~(kept | blank | sieve.comments)

    spans, records = [], []
    for span, record in judge.good(_records(sieve, odd, kept, chunk.line) if odd.any() else ()):
        spans.append(span)
        records.append(record)
    plain, offsets = sieve.plainly(kept, np.array(spans, np.int64))
    pieces: list[memoryview | bytes] = []
    for start, end, record in zip([0, *offsets], [*offsets, None], [*records, b""], strict=True):
        pieces += plain[start:end], record
    return Repaired(
        b"".join(pieces),
        judge.quote,
        int(kept.sum()) + len(records),
        lambda: np.sort(np.append(sieve.lines[kept] + chunk.line, np.array(judge.lines, int))),
        judge.faults,
        bool((short & kept).any()),
    )


def repair_each(chunk: Chunk, layout: Layout, expected: Expected) -> Repaired:
    """The same result without masks."""
    judge = _Judge(chunk, layout, expected, '"')
    records = layout.dialect.records(stream.decode(chunk.marks.data), chunk.line)
    data = b"".join(record for _, record in judge.good((0, *each) for each in records))
    return Repaired(data, '"', len(judge.lines), lambda: np.array(judge.lines), judge.faults)


def _doubtful_text(sieve: Sieve, judge: _Judge) -> Flags:
    """The spans that may repeat the header, be wrongly encoded or hold a stand-in for quotes."""
    doubtful = np.zeros(len(sieve.starts), bool)
    for text in (judge.header, None if sieve.quoted else judge.quote):
        if text and text.encode() in sieve.data:
            doubtful |= sieve.containing(text.encode())
    if not (sieve.marks.ascii or stream.is_utf8(sieve.data)):
        doubtful |= sieve.holding(masks.where(sieve.data, (np.less, "\0"))[0])
    return doubtful


def _records(
    sieve: Sieve, odd: Flags, kept: Flags, first_line: int
) -> Iterator[tuple[int, int, str, str]]:
    """Span, line, form and text of the odd records. The spans that they cover are not `kept`."""
    lines, starts = (sieve.lines + first_line).data, sieve.starts.data
    line = 0
    for span, record in sieve.walk(odd):
        if record.start() == starts[span]:
            line = lines[span]
        if form := record.lastgroup:
            yield span, line, form, stream.decode(record[form])
        length = len(record[0].splitlines()) if form == "quoted" else 1
        if length > 1 or record.start() != starts[span]:
            kept[span : sieve.starts.searchsorted(record.end())] = False
        line += length


class _Judge:
    """Writes records in one form, and notes their lines and the faults of the others."""

    def __init__(self, chunk: Chunk, layout: Layout, expected: Expected, quote: str | None) -> None:
        self.chunk, self.layout, self.expected = chunk, layout, expected
        self.separator = layout.dialect.plain_separator
        # Where the file's quotes are text, a control character does their work.
        self.quote = quote or ("\x02" if self.separator == "\x01" else "\x01")
        self.header = layout.header if len(layout.names) > 1 else ""
        self.lines: list[int] = []
        self.faults: list[DataError] = []

    def good(self, records: Iterable[tuple[int, int, str, str]]) -> Iterator[tuple[int, bytes]]:
        quote, separator = self.quote, self.separator
        needs_quotes = re.compile(rf"[\r\n{re.escape(quote + separator)}]").search
        ending = separator * self.layout.spare + "\n"
        for span, line, form, record in records:
            try:
                cells = self._cells(line, form, record)
            except DataError as error:
                self.faults.append(error.at(line=line))
                continue
            if not cells:
                continue
            if needs_quotes("".join(cells)):
                doubled = (cell.replace(quote, quote * 2) for cell in cells)
                record = quote + (quote + separator + quote).join(doubled) + quote
            else:
                record = separator.join(cells) or quote * 2
            self.lines.append(line)
            yield span, (record + ending).encode()

    def _cells(self, line: int, form: str, record: str) -> list[str]:
        """One for each name; none if the record is not data."""
        layout, expected = self.layout, self.expected
        if not record.isascii() and UNDECODED.search(record):
            raise DataError(undecoded(record, expected.csv.encoding))
        if record == self.header != "":
            raise DataError("repeats the header. Remove it, or pass the parts as a list.")
        if form not in ("plain", "quoted"):
            raise DataError(layout.dialect.complaint(form, record))
        cells = layout.dialect.cells(form, record)
        if not any(map(str.strip, cells)):
            blank_line = form == "plain" and len(cells) <= 1
            if blank_line or not expected.empty_rows:
                return [""] * (blank_line and has_blank_rows(layout, expected))
        if len(cells) != len(layout.names) or layout.spare:
            return _fitted(cells, record, layout, expected, line in self.chunk.unterminated)
        return cells


def _fitted(
    cells: list[str], record: str, layout: Layout, expected: Expected, cut: bool
) -> list[str]:
    """Exactly one cell for each name, or an error."""
    width, count = len(layout.names), len(cells)
    padded = expected.csv.short_rows == "pad"
    surplus = next((cell for cell in cells[width:] if cell.strip()), None)
    if surplus is None:
        # Where lines end with a separator, `1,2,` may be three cells or a short row.
        complete = count == width + layout.spare or (count == width and cells[-1].strip())
        if complete or (padded and count < width + layout.spare):
            return cells[:width] + [""] * (width - count)

    due = width + layout.spare
    source = "the header has" if expected.csv.header else "the schema counts"
    if layout.spare or (not expected.csv.header and expected.width is None):
        source = "the first rows have"
    problem = f"has {count} field{'s' * (count != 1)} where {source} {due}: {show(record)}."
    if count == due:
        problem = f"has {show(surplus)} after its last column: {show(record)}."
    short = surplus is None and count < due
    if short and cut:
        way_out = "The file ends in the middle of this line, so it may be cut off."
    elif expected.width and count + sum(expected.targets.values()) == width != count:
        names = ", ".join(map(repr, expected.targets))
        way_out = f"If the file lacks the target, use schema.drop({names})."
    elif other := _other_separator(record, layout):
        way_out = f"If {other!r} separates the fields, set separator={other!r}."
    elif short and record.startswith(("#", "%", "//", "|")):
        way_out = f"If this is a comment, set comment={record[0]!r}."
    elif short:
        way_out = (
            "Set short_rows='pad' to read the absent ones as missing, or skip_rows or skip_footer "
            "if this line is not data."
        )
    elif layout.dialect.separator == " ":
        way_out = f"For runs of spaces, set separator={WHITESPACE!r}."
    elif expected.width:
        way_out = (
            "Without a header a schema declares every field (feature=False for an unused one), "
            "and a value that holds the separator needs quotes."
        )
    else:
        way_out = "Put quotes round a value that holds the separator, such as 1,234."
    column = layout.names[count] if expected.csv.header and count < width else None
    raise DataError(f"{problem} {way_out}", column=column)


def _other_separator(record: str, layout: Layout) -> str | None:
    """A separator that would give this record the right number of fields."""
    width = len(layout.names)
    if width == 1:
        return None
    counts = {s: record.count(s) + 1 for s in (*SEPARATORS, ":")} | {
        WHITESPACE: len(record.split())
    }
    return next(
        (s for s, n in counts.items() if n == width and s != layout.dialect.separator), None
    )
