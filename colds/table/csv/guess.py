"""How a text file is written, judged from its first records."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from typing import Any

from colds.errors import DataError
from colds.files import display
from colds.schema.csv_options import CsvOptions
from colds.table.csv.dialect import WHITESPACE, Dialect
from colds.table.csv.layout import SEPARATORS
from colds.table.csv.start import Row, sample
from colds.table.formats import format_of
from colds.table.formats.base import Expected

# These mean missing among words too. The others do only among numbers: NA is Namibia.
SURE_MARKS = {"?", "N/A", "n/a", "#N/A", "NULL", "null", "\\N", "<NA>"}
MARKS = SURE_MARKS | {"NA", "na", "N.A.", "None", "none", "nil", "missing", "-", "--", "."}

_RECORDS = 200
_COMMENTS = ("#", "%", "//", "|")
_NUMBER = re.compile(r"[+-]?([\d.,]*\d\.?([eE][+-]?\d+)?)").fullmatch
_FILE = re.compile(r".+\.[A-Za-z][A-Za-z0-9]{1,3}").fullmatch
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T].*)?").fullmatch


def guess_options(locations: list[str], given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The options of the first CSV file, with a note for each that was not given."""
    locations = [location for location in locations if format_of(location) == "csv"]
    if not locations:
        return given, []
    first = _Guess(locations[0], given)
    # Lines skipped in a file that has no title would be lost rows.
    for location in locations[1:] if "skip_rows" in first.options.keys() - given else ():
        if _Guess(location, given).options.get("skip_rows") != first.options["skip_rows"]:
            raise DataError(
                f"does not start with the {first.options['skip_rows']} title line(s) that "
                f"{display(locations[0])} has. Read them apart, or pass a schema.",
                path=display(location),
                line=1,
            )
    return first.options, first.notes


class _Guess:
    def __init__(self, location: str, given: dict[str, Any]) -> None:
        self.options, self.notes = dict(given), list[str]()
        self.csv = CsvOptions(**given)
        self.text = sample(location, Expected(self.csv), _RECORDS)
        self.separator = self.csv.separator or self._separator()
        rows = self._rows(self.separator)
        if not rows or re.match('"?sep=', rows[0].text):
            return
        if self.separator != ",":
            self._choose("separator", self.separator, "it splits the rows evenly")
        rows = self._without_title(self._without_comments(rows))
        if not _is_header(rows):
            self._choose("header", False, "the first row looks like the others")
        self._number_marks([cell for row in rows[1:] for cell in row.cells[:1000]])

    def _choose(self, option: str, value: Any, reason: str) -> bool:
        """False if the caller has decided this option."""
        if option in self.options:
            return False
        self.options[option] = value
        self.notes.append(f"{option}: {reason}.")
        return True

    def _rows(self, separator: str) -> list[Row]:
        dialect = Dialect.of(self.csv, separator)
        records = itertools.islice(dialect.records(self.text, self.csv.skip_rows + 1), _RECORDS)
        rows = (
            Row(line, record, [cell.strip() for cell in dialect.cells(form, record)])
            for line, form, record in records
            if form in ("plain", "quoted")
        )
        return [row for row in rows if any(row.cells)]

    def _body(self, separator: str) -> list[Row]:
        rows = self._rows(separator)
        return [row for row in rows if not row.text.startswith(_COMMENTS)] or rows

    def _separator(self) -> str:
        def evenness(separator: str) -> int:
            rows = self._body(separator) if separator in self.text else []
            width = _usual_width(rows)
            return sum(len(row.cells) == width for row in rows) if width > 1 else 0

        best = max(SEPARATORS, key=evenness)
        if evenness(best):
            return best
        # Spaces and colons are also common in values, so the cells must make sense too.
        for separator, is_cell in ((WHITESPACE, _NUMBER), (":", _FILE)):
            rows = self._body(separator)
            if len({len(row.cells) for row in rows}) == 1 and len(rows[0].cells) > 1:
                columns = list(zip(*(row.cells for row in rows[1:] or rows), strict=True))
                some = any(all(map(is_cell, column)) for column in columns)
                if all(map(_FILE, columns[0])) or (some and separator == WHITESPACE):
                    return separator
        return ","

    def _without_comments(self, rows: list[Row]) -> list[Row]:
        """A comment prefix drops later rows too: it is chosen only where data cannot have it."""
        prefix = next((mark for mark in _COMMENTS if rows[0].text.startswith(mark)), None)
        body = [row for row in rows if not (prefix and row.text.startswith(prefix))]
        if not prefix or not body:
            return rows
        marked = [row for row in rows if row.text.startswith(prefix)]
        spaced = all(row.text.startswith(prefix + " ") for row in marked)
        as_wide = all(len(row.cells) == _usual_width(body) for row in marked)
        if as_wide and not (spaced and (len(marked) > 1 or len(body[0].cells) == 1)):
            return rows
        on_top = marked[-1].line < body[0].line
        if on_top and not all(_NUMBER(row.cells[0]) for row in body[1:]):
            reason = f"the first lines start with {prefix}"
            return body if self._choose("skip_rows", body[0].line - 1, reason) else rows
        reason = f"lines that start with {prefix} are unlike the rows"
        return body if self._choose("comment", prefix, reason) else rows

    def _without_title(self, rows: list[Row]) -> list[Row]:
        width, first = _usual_width(rows), rows[0].cells
        counts = len(first) > 2 and first[0].isdecimal() and first[1] == str(width - 1)
        if counts and len(rows) > 1 and not any(map(_NUMBER, first[2:])):
            reason = "the first line counts rows and features"
            return rows[1:] if self._choose("skip_rows", rows[0].line, reason) else rows

        def is_title(row: Row) -> bool:
            return 2 * sum(map(bool, row.cells)) <= width and not _NUMBER(row.cells[0])

        rest = list(itertools.dropwhile(is_title, rows))
        titled = 0 < len(rest) < len(rows) and all(rest[0].cells[1:width]) and _is_header(rest)
        # A header with few names, above text alone, could be taken for a title.
        if titled and (_shapes(rest[1:]) or len(first) < width):
            reason = "a title is above the header"
            return rest if self._choose("skip_rows", rest[0].line - 1, reason) else rows
        return rows

    def _number_marks(self, cells: list[str]) -> None:
        """Only where some value cannot be read the other way: 1,234 alone decides nothing."""
        if "decimal" in self.options or "thousands" in self.options:
            return

        def example(pattern: str) -> str | None:
            return next(filter(re.compile(f"[+-]?(?:{pattern})").fullmatch, cells), None)

        comma = example(r"\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d{1,3}([.\s]\d{3})+,\d+")
        point = example(r"\d*\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+")
        if comma and not point and self.separator != ",":
            self._choose("decimal", ",", f"numbers are written as {comma}")
            for mark, pattern in ((".", r"\."), (" ", r"\s")):
                if grouped := example(rf"[1-9]\d{{0,2}}({pattern}\d{{3}})+(,\d+)?"):
                    self._choose("thousands", mark, f"numbers are written as {grouped}")
        elif not comma and (grouped := example(r"[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})")):
            self._choose("thousands", ",", f"numbers are written as {grouped}")


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _shapes(rows: list[Row]) -> dict[int, Any]:
    """For each column of numbers, dates or file names, the test that its cells pass."""
    shapes = {}
    columns = itertools.zip_longest(*(row.cells[:1000] for row in rows), fillvalue="")
    for index, column in enumerate(columns):
        cells = [cell for cell in column if cell and cell not in MARKS]
        for test in (_NUMBER, _DATE, _FILE) if cells else ():
            if all(map(test, cells)):
                shapes[index] = test
                break
    return shapes


def _is_header(rows: list[Row]) -> bool:
    first, body = rows[0].cells, rows[1:]
    if not body:
        return not any(_NUMBER(cell) or _FILE(cell) for cell in first)
    named = {index: cell for index, cell in enumerate(first) if cell and cell not in MARKS}
    shapes = {index: test for index, test in _shapes(body).items() if index in named}
    if any(not test(named[index]) for index, test in shapes.items()):
        return True
    if shapes:
        return _counts_up(first) and not _counts_up(body[0].cells)
    recurs = (
        row.cells[index : index + 1] == [cell] for row in body for index, cell in named.items()
    )
    return sum(recurs) < 2


def _counts_up(cells: list[str]) -> bool:
    """Columns may be named 0, 1, 2 or by years."""
    numbers = [cell for cell in cells if _NUMBER(cell)]
    if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 8 for cell in numbers):
        return False
    values = list(map(int, numbers))
    step = values[1] - values[0]
    even = step > 0 and all(after - before == step for before, after in itertools.pairwise(values))
    years = 1800 <= values[0] < values[-1] <= 2200 and values == sorted(set(values))
    return years or (even and len(values) > 2 and (values[0] == 0 or len(values) < len(cells)))
