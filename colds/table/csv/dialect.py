"""The grammar of a record: where it ends, and which cells it holds.

A quote opens a field only at the field's start, so `5" disk` is plain text. A record that breaks
the grammar costs its first line alone; reading goes on at the next.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from colds.errors import DataError, show
from colds.schema.csv_options import CsvOptions

WHITESPACE = "whitespace"
_END = r"(?:\r\n?|\n|\Z)"
_NOTHING = "(?!)"


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str
    comment: str

    @staticmethod
    def of(csv: CsvOptions, separator: str | None = None) -> Dialect:
        escape = "" if csv.escape in (None, csv.quote) else csv.escape
        return _shared(separator or csv.separator or ",", csv.quote, escape, csv.comment or "")

    @cached_property
    def plain_separator(self) -> str:
        """The one byte that separates fields in what Polars is given."""
        if self.separator == WHITESPACE:
            return " "
        return self.separator if self.separator.isascii() else ","

    @cached_property
    def ascii(self) -> bool:
        """Whether bytes can be read without decoding them."""
        return (self.separator + self.escape).isascii()

    def records(self, text: str, line: int = 1) -> Iterator[tuple[int, str, str]]:
        """Each record's line, form and text. Comments are left out.

        The form is `plain` (no quote or escape), `quoted`, or, with the first line alone as the
        text, `unclosed` or `broken`.
        """
        for match in self._record.finditer(text):
            form = match.lastgroup
            if form:
                yield line, form, match[form]
            if form == "quoted":
                whole = match[0]
                line += whole.count("\n") + whole.count("\r") - whole.count("\r\n")
            else:
                line += 1

    def whole_records(self, text: str) -> int:
        """The length of the start of `text` whose reading nothing that follows can change."""
        for match in self._record.finditer(text):
            if match.lastgroup == "unclosed" or match.end("quoted") == len(text):
                return match.start()
        return len(text)

    def cells(self, form: str, record: str) -> list[str]:
        """The untrimmed cells of a plain or quoted record."""
        if form == "plain" and self.separator != WHITESPACE:
            return record.split(self.separator)
        if form == "plain":
            return [cell for cell in record.replace("\t", " ").split(" ") if cell]
        if self.separator == WHITESPACE:
            found = self._cell.findall(record.lstrip(" \t") + " ")
        else:
            found = self._cell.findall(record + self.separator)
        if self.escape and self.escape in record:
            inside, outside = self._escaped
            return [
                inside.sub(r"\1\2", quoted) or outside.sub(r"\1", bare) for quoted, bare in found
            ]
        return [quoted.replace(self.quote * 2, self.quote) or bare for quoted, bare in found]

    def complaint(self, form: str, record: str) -> str:
        """What is wrong with an unclosed or broken record."""
        if not self.escape and "\\" + self.quote in record:
            way_out = "If a backslash escapes quotes in this file, set escape='\\\\'."
        else:
            way_out = "Close it, double each quote inside it, or set quote='' if quotes are text."
        problem = "is never closed" if form == "unclosed" else "is not closed where its field ends"
        return f"a quote opens here and {problem}: {show(record)}. {way_out}"

    @cached_property
    def _parts(self) -> tuple[str, str, str, str, str]:
        """Patterns for a separator, padding, an opening quote, quoted text and a bare field."""
        separators = " \t" if self.separator == WHITESPACE else self.separator
        spaces = "".join(space for space in " \t" if space not in separators)
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        separator = "[ \t]++" if self.separator == WHITESPACE else re.escape(separators)
        pad = f"[{spaces}]*+" if spaces else ""
        escaped = f"|{escape}.?" if escape else ""
        opening = pad + quote if quote else _NOTHING
        inside = f"(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+" if quote else ""
        bare = rf"(?!{opening})(?:[^{re.escape(separators)}{escape}\r\n]++{escaped})*+"
        return separator, pad, opening, inside, bare

    @cached_property
    def _record(self) -> re.Pattern[str]:
        separator, pad, opening, inside, bare = self._parts
        field = f"(?:{opening}{inside}{re.escape(self.quote)}{pad}|{bare})"
        comment = re.escape(self.comment) or _NOTHING
        special = re.escape(self.quote + self.escape)
        return re.compile(
            rf"(?!\Z)(?:{comment}[^\r\n]*+"
            rf"|(?P<plain>[^{special}\r\n]*+)"
            rf"|(?P<quoted>{field}(?:{separator}{field})*+)"
            rf"|(?=(?:{field}{separator})*+{opening}{inside}\Z)(?P<unclosed>[^\r\n]*+)"
            rf"|(?P<broken>[^\r\n]*+)){_END}",
            re.DOTALL,
        )

    @cached_property
    def record_in_bytes(self) -> re.Pattern[bytes]:
        """A record and its line end, in the group that names its form. For an `ascii` dialect."""
        return re.compile(self._record.pattern.encode(), re.DOTALL)

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        separator, pad, opening, inside, bare = self._parts
        quoted = f"{opening}({inside}){re.escape(self.quote)}{pad}"
        return re.compile(f"(?:{quoted}|({bare})){separator}", re.DOTALL)

    @cached_property
    def _escaped(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        """Before an ordinary character the escape stays, so `C:\\data` is not damaged."""
        separators = " \t" if self.separator == WHITESPACE else self.separator
        special = re.escape(separators + self.quote + self.escape)
        escaped = rf"{re.escape(self.escape)}([{special}\r\n])"
        quote = re.escape(self.quote) or _NOTHING
        return re.compile(f"{escaped}|{quote}({quote})"), re.compile(escaped)


_shared = lru_cache(maxsize=64)(Dialect)


def read_lines(lines: Sequence[str], csv: CsvOptions) -> list[list[str]]:
    """The untrimmed cells of each of `lines`, which hold one record each. Widths are unchecked."""
    dialect = Dialect.of(csv)
    rows = []
    for row, text in enumerate(lines):
        records = [record for record in dialect.records(text.removeprefix("\ufeff")) if record[2]]
        _, form, record = records[0] if records else (1, "plain", "")
        if form not in ("plain", "quoted"):
            raise DataError(dialect.complaint(form, record), row=row)
        if len(records) > 1:
            raise DataError(
                f"{show(text)} holds {len(records)} records. Pass each as an item of its own.",
                row=row,
            )
        rows.append(dialect.cells(form, record))
    return rows
