"""The exact pass: judge each record, and write the good ones again in a form Polars reads right."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from colds.errors import DataError, show
from colds.table.csv import stream
from colds.table.csv.chunks import Chunk
from colds.table.csv.dialect import WHITESPACE
from colds.table.csv.layout import UNDECODED, Layout, other_separator, undecoded
from colds.table.formats.base import Expected


@dataclass
class Repaired:
    data: bytes = b""  # has the layout's plain separator, `"` as its quote, and no spare fields
    lines: list[int] = field(default_factory=list)
    faults: list[DataError] = field(default_factory=list)


def repair(chunk: Chunk, layout: Layout, expected: Expected) -> Repaired:
    dialect, width = layout.dialect, len(layout.names)
    separator = dialect.plain_separator
    text = stream.decode(chunk.marks.data)
    damaged = not text.isascii() and UNDECODED.search(text)
    has_content = re.compile(rf"[^\s{re.escape(separator)}]").search
    needs_quotes = re.compile(rf'["\r\n{re.escape(separator)}]').search
    as_written = dialect.separator == separator and not layout.spare and dialect.quote == '"'
    header = layout.header if layout.header and width > 1 else None
    last_line = chunk.line + chunk.marks.lines - 1 if chunk.unterminated else None

    result, kept = Repaired(), []
    for line, form, record in dialect.records(text, chunk.line):
        try:
            if damaged and UNDECODED.search(record):
                raise DataError(undecoded(record, expected.csv.encoding))
            if record == header:
                raise DataError("repeats the header. Remove it, or pass the parts as a list.")
            if form not in ("plain", "quoted"):
                raise DataError(dialect.complaint(form, record))
            regular = as_written and form == "plain" and record.count(separator) == width - 1
            if not (regular and has_content(record)):
                cells = dialect.cells(form, record)
                if not any(map(str.strip, cells)):
                    blank_line = form == "plain" and len(cells) <= 1
                    if blank_line or not expected.empty_rows:
                        continue
                if len(cells) != width or layout.spare:
                    cells = _fitted(cells, record, layout, expected, line == last_line)
                if needs_quotes("".join(cells)):
                    record = '"' + f'"{separator}"'.join(c.replace('"', '""') for c in cells) + '"'
                else:
                    record = separator.join(cells) or '""'
        except DataError as error:
            result.faults.append(error.at(line=line))
        else:
            kept.append(record)
            result.lines.append(line)
    result.data = "\n".join([*kept, ""]).encode()
    return result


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
    elif other := other_separator(record, layout):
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
