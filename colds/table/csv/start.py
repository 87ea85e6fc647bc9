"""What the start of a file says about the rest: separator, header, and the width of a record."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from colds.errors import DataError, show
from colds.files import display
from colds.table.csv import stream
from colds.table.csv.dialect import Dialect
from colds.table.csv.layout import SEPARATORS, UNDECODED, Layout, header_key, undecoded
from colds.table.formats.base import Expected

MOST_COLUMNS = 1_000_000

_SAMPLE_RECORDS = 20
_SAMPLE_BYTES = 2**20  # no further record is looked at, once there are two
_TITLE_RECORDS = 100
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^\w"])"?')  # Excel's first line


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]  # trimmed; none if the quotes are broken


def find_layout(location: str, expected: Expected, like: Layout | None = None) -> Layout:
    """`like` is the layout of the file before, which shards mostly share."""
    try:
        if like and _starts_like(like, location, expected):
            return like
        start = _Start(location, expected)
        return start.with_header() if expected.csv.header else start.without_header()
    except DataError as error:
        raise error.at(path=display(location)) from None


def _starts_like(layout: Layout, location: str, expected: Expected) -> bool:
    """Whether the file has the same text above its data, and then a full row."""
    if layout.preamble is None:
        return False
    csv, dialect = expected.csv, layout.dialect
    sizes = itertools.repeat(2048 + 4 * len(layout.preamble))
    try:
        with closing(stream.pieces(location, csv.encoding, sizes)) as source:
            text = stream.decode(next(stream.without_first_lines(source, csv.skip_rows), b""))
    except stream.RecordTooLongError:
        return False
    if not text.startswith(layout.preamble):
        return False
    _, form, record = next(dialect.records(text[len(layout.preamble) :]), (0, "", ""))
    cells = dialect.cells(form, record) if form in ("plain", "quoted") else []
    if len(cells) != len(layout.names) or not cells[-1].strip() or "\0" in record:
        return False
    return csv.header or not _is_header([cell.strip() for cell in cells], expected)


def _is_header(cells: list[str], expected: Expected) -> bool:
    keys = {*map(header_key, cells)}
    return bool(expected.names) and all(header_key(name) in keys for name in expected.names)


def sample(location: str, expected: Expected, records: int) -> str:
    """Whole lines from the file's start, after `skip_rows`: enough for so many usual records."""
    csv, dialect = expected.csv, Dialect.of(expected.csv)
    sizes = (min(2**power, 2**23) for power in itertools.count(14))
    text = ""
    with closing(stream.pieces(location, csv.encoding, sizes)) as source:
        lines = stream.without_first_lines(source, csv.skip_rows)
        try:
            for piece in stream.without_last_lines(lines, csv.skip_footer):
                text += stream.decode(piece)
                forms = (form for _, form, record in dialect.records(text) if record.strip())
                closed = itertools.takewhile(lambda form: form != "unclosed", forms)
                count = len(list(itertools.islice(closed, records)))
                if count >= (2 if len(text) > _SAMPLE_BYTES else records):
                    break
                if len(text) > stream.LONGEST_RECORD:
                    break
        except stream.RecordTooLongError as error:
            if not text:
                raise error.at(location, csv.skip_rows + 1) from None
    return text


class _Start:
    def __init__(self, location: str, expected: Expected) -> None:
        self.location = location
        self.expected = expected
        self.csv = expected.csv
        self.text = sample(location, expected, _SAMPLE_RECORDS)
        self.line = self.csv.skip_rows + 1
        self.separators = (self.csv.separator,) if self.csv.separator else SEPARATORS
        self._refuse_binary()
        first = re.match(r"[^\r\n]{0,8}(?=[\r\n])", self.text)
        declared = first and _DECLARED_SEPARATOR.fullmatch(first[0])
        self.declares_separator = bool(declared)
        if declared:
            self.separators = (self.csv.separator or declared[1],)

    def _refuse_binary(self) -> None:
        if self.text.startswith(("PK\x03\x04", stream.decode(b"\xd0\xcf\x11\xe0"))):
            raise DataError(
                "is a ZIP archive or an Excel workbook, not text. Unpack it, or save it as CSV."
            )
        if re.match(r"[^\r\n\0]{0,200}\0", self.text):
            raise DataError(
                "has NUL bytes, so it is not a text table. If it is UTF-16 without a byte order "
                "mark, set encoding='utf-16-le' or 'utf-16-be'.",
                line=self.line,
            )

    def rows(self, separator: str) -> Iterator[Row]:
        """The records that hold something."""
        dialect = Dialect.of(self.csv, separator)
        records = dialect.records(self.text, self.line)
        for line, form, record in itertools.islice(records, self.declares_separator, None):
            if len(record) > MOST_COLUMNS and form == "plain":
                _check_width(record.count(dialect.plain_separator), line)
            cells = dialect.cells(form, record) if form in ("plain", "quoted") else None
            trimmed = [cell.strip() for cell in cells or ()]
            if cells is None or any(trimmed):
                yield Row(line, record, trimmed)

    def _candidates(self) -> list[str]:
        usable = [s for s in self.separators if s not in (self.csv.quote, self.csv.escape)]
        return [s for s in usable if s in self.text] or [self.csv.separator or ","]

    def _first(self, separator: str, after: int = 0) -> list[Row]:
        rows = (row for row in self.rows(separator) if row.line > after)
        return list(itertools.islice(rows, _SAMPLE_RECORDS))

    def _telling(self, separator: str, width: int | None, after: int = 0) -> list[Row]:
        """As `_first`, but one full row is enough to show that no separator ends the lines."""
        row = next((row for row in self.rows(separator) if row.line > after), None)
        if row and len(row.cells) == width == _filled(row.cells):
            return [row]
        return self._first(separator, after)

    def _likeliest_separator(self) -> str:
        """The one that splits the first record, and most others into as many fields."""

        def fit(separator: str) -> tuple[bool, int, int, bool]:
            widths = [len(row.cells) for row in self._first(separator)] or [0]
            if widths[0] < 2 or 2 * widths.count(1) > len(widths):
                return False, 0, 0, separator == ","
            return True, widths.count(widths[0]), widths[0], False

        candidates = self._candidates()
        if candidates == [","]:
            return ","
        best = max(candidates, key=fit) if len(candidates) > 1 else candidates[0]
        return best if len(self.separators) == 1 or fit(best)[0] else ","

    def _named_header(self) -> tuple[str, Row] | None:
        """The record that holds the schema's names, below any title."""
        keys = {*map(header_key, self.expected.names)}

        def found(row: Row) -> int:
            return len(keys.intersection(map(header_key, row.cells)))

        def separators() -> list[str]:  # a comma first, also where the text has none
            return sorted({*self._candidates()}, key=lambda s: (s != ",", s))

        firsts = [(s, row) for s in separators() for row in itertools.islice(self.rows(s), 1)]
        best = max(firsts, key=lambda first: found(first[1]), default=None)
        most = found(best[1]) if best else 0
        if most == len(keys):
            return best
        self.text = sample(self.location, self.expected, _TITLE_RECORDS + _SAMPLE_RECORDS)
        for separator in separators():
            widest_title = 0
            for row in itertools.islice(self.rows(separator), _TITLE_RECORDS):
                count, filled = found(row), sum(map(bool, row.cells))
                # A cell of data may happen to spell a name; that alone makes no header.
                sure = count == len(keys) > 1 or (2 * count >= len(keys) and filled > widest_title)
                if count > most and sure:
                    best, most = (separator, row), count
                widest_title = max(widest_title, filled)
        return best if most else None

    def with_header(self) -> Layout:
        named = self._named_header() if self.expected.names else None
        separator = named[0] if named else self._likeliest_separator()
        header = named[1] if named else next(self.rows(separator), None)
        if header is None:
            raise DataError("has no header line. If it is meant to be empty, leave it out.")
        if len(header.cells) == 1 and len(self.separators) > 1:
            separator = ","
        dialect = Dialect.of(self.csv, separator)
        if not header.cells:
            raise DataError(dialect.complaint("broken", header.text), line=header.line)
        if UNDECODED.search(header.text):
            raise DataError(undecoded(header.text, self.csv.encoding), line=header.line)
        _check_width(len(header.cells), header.line)

        rows = self._telling(separator, len(header.cells), after=header.line)
        # An unnamed last column is a column only if something is written in it.
        filled = (_filled(row.cells) for row in rows if len(row.cells) == len(header.cells))
        width = max(_filled(header.cells), *filled, 0)
        first_line = header.line + len(re.findall(r"\r\n?|\n", header.text)) + 1
        names = _unique(header.cells[:width])
        spare = _spare(rows, width)
        above = re.match(rf"(?:[^\r\n]*+(?:\r\n?+|\n)){{{first_line - self.line}}}", self.text)
        preamble = above[0] if above and not spare and len(header.cells) == width > 1 else None
        if preamble and preamble.endswith("\r"):  # in another file, it may be half of a CRLF
            preamble = None
        return Layout(dialect, names, first_line, spare, header.text, header.line, preamble)

    def without_header(self) -> Layout:
        width = self.expected.width
        separator = self._likeliest_separator() if width is None else self._separator_for(width)
        rows = self._telling(separator, width)
        if width is None:
            widths = [len(row.cells) for row in rows if row.cells]
            if not rows:
                raise DataError("is empty, so its columns are unknown. Pass a schema.")
            width = max(widths[: None if self.csv.short_rows == "pad" else 1], default=1)
        _check_width(width, self.line)
        if rows and _is_header(rows[0].cells, self.expected):
            raise DataError(
                f"{show(rows[0].text)} is a header, but the schema has header=False. "
                "Remove that option, or set skip_rows to pass the line.",
                line=rows[0].line,
            )
        spare = _spare(rows, width)
        settled = separator == (self.csv.separator or ",") and width > 1
        settled &= self.expected.width is not None or self.csv.short_rows != "pad"
        return Layout(
            Dialect.of(self.csv, separator),
            tuple(f"column_{index}" for index in range(width)),
            self.line + self.declares_separator,
            spare,
            preamble="" if settled and not (spare or self.declares_separator) else None,
        )

    def _separator_for(self, width: int) -> str:
        """A comma, unless only another separator gives the first records the schema's width."""
        if len(self.separators) == 1:
            return self.separators[0]
        for separator in sorted(self._candidates(), key=lambda s: s != ",") if width > 1 else ():
            rows = self._telling(separator, width) if separator == "," else self._first(separator)
            fits = [_filled(row.cells) <= width <= len(row.cells) for row in rows]
            if any(fits) if separator == "," else all(fits):
                return separator
        return ","


def _filled(cells: list[str]) -> int:
    """How many cells there are, up to the last that is not empty."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell), 0)


def _spare(rows: list[Row], width: int) -> int:
    """Trailing separators count only as a habit: in one row, they may be a stray one's doing."""
    extra = Counter(len(row.cells) - width for row in rows if _filled(row.cells) <= width)
    return next((max(spare, 0) for spare, count in extra.items() if 2 * count > len(rows)), 0)


def _unique(cells: list[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    written, repeats = set(cells), Counter[str]()
    for index, cell in enumerate(cells):
        name = base = cell or f"column_{index}"
        while name in names or (name != cell and name in written):
            repeats[base] += 1
            name = f"{base}#{repeats[base] + 1}"
        names[name] = None
    return tuple(names)


def _check_width(width: int, line: int) -> None:
    if width > MOST_COLUMNS:
        raise DataError(
            f"has more columns than the limit of {MOST_COLUMNS:,}. Keep the values in one cell, "
            "as an Array, or in files of their own.",
            line=line,
        )
