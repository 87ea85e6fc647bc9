"""Results to stdout, and notes and progress to stderr. No text of a user's steers the terminal."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from colds.errors import shortened

# Control characters, and the marks that turn the direction of text.
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WIDEST_CELL = 48
# Whole phrases, so that a user's own `max_errors` in a path or a cell stays as it is.
FLAG_SPELLINGS = {
    "pass root= to": "pass --root to",
    "in root= instead": "in --root instead",
    "pass that as root=.": "pass that as --root.",
    "let max_errors skip": "let --max-errors skip",
    "than max_errors allows": "than --max-errors allows",
    "pass overwrite=True.": "pass --overwrite.",
    "presize needs an": "--presize needs an",
    "augment needs an": "-a needs an",
    "seconds must be above": "--seconds must be above",
    "shard_rows must be at least": "--shard-rows must be at least",
    "cache=True keeps pixels": "--cache keeps pixels",
    "leave workers unset": "leave --workers unset",
}

Advance = Callable[[int], None]


def printable(text: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


def with_flags(message: str) -> str:
    """A message of the library, with its options as a command spells them."""
    for phrase, spelled in FLAG_SPELLINGS.items():
        message = message.replace(phrase, spelled)
    return message


def emit(*lines: str) -> None:
    """Lines for a person."""
    emit_data(
        printable(line).encode(sys.stdout.encoding, "backslashreplace") + b"\n" for line in lines
    )


def emit_json(value: Any) -> None:
    emit(json.dumps(value, default=str))


def emit_document(lines: Iterable[bytes]) -> None:
    """UTF-8 for a program: exact in a pipe or a file, and made printable on a terminal."""
    if not sys.stdout.isatty():
        emit_data(lines)
        return
    for line in lines:
        emit(line.decode().removesuffix("\n"))


def emit_data(pieces: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. The command's own status still counts.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(line: str) -> None:
    print(printable(line), file=sys.stderr)


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(with_flags(record.getMessage()))


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], Advance]]:
    """A line that shows the task at hand, its count and its time. A pipe gets nothing."""
    if not sys.stderr.isatty():
        yield lambda task: lambda count: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description} {task.fields[count]}", markup=False)
    columns = (SpinnerColumn(), text, TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        line = display.add_task(printable(first), total=None, count="")

        def begin(task: str) -> Advance:
            display.update(line, description=printable(task), completed=0, count="")

            def advance(count: int) -> None:
                done = display.tasks[0].completed + count
                display.update(line, completed=done, count=f"{done:,.0f}")

            return advance

        yield begin


def aligned(rows: Sequence[Sequence[str]], to_right: Sequence[bool] = ()) -> list[str]:
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - cell_len(cell))
        return padding + cell if any(to_right[index : index + 1]) else cell + padding

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in cells]


def emit_table(frame: Any) -> None:
    """A DataFrame. On a terminal, long cells are cut and columns that do not fit follow below."""
    on_terminal = sys.stdout.isatty()
    room = shutil.get_terminal_size().columns if on_terminal else sys.maxsize
    panels: list[list[tuple[list[str], bool]]] = []
    used = room
    for column in frame:
        cells = [column.name, _type_of(column.dtype), *_cells(column)]
        if on_terminal:
            cells = [shortened(printable(cell), _WIDEST_CELL) for cell in cells]
        width = max(map(len, cells))
        if used + width > room:
            panels.append([])
            used = 0
        panels[-1].append((cells, column.dtype.is_numeric()))
        used += width + 2
    for index, panel in enumerate(panels):
        columns, to_right = zip(*panel, strict=True)
        emit(*[""] * bool(index), *aligned(list(zip(*columns, strict=True)), to_right))


def _type_of(dtype: Any) -> str:
    if hasattr(dtype, "shape"):
        return "x".join(map(str, dtype.shape))
    return str(dtype.base_type()).lower()


def _cells(column: Any) -> list[str]:
    if column.dtype.is_float():
        column = column.cast(str)  # the shortest spelling in the column's own precision
    return [_cell(value) for value in column.to_list()]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        more = ", ..." * (len(value) > 4)
        shown = value[:1] if value and isinstance(value[0], list) else value[:4]
        return f"[{', '.join(map(_cell, shown))}{more or ', ...' * (len(shown) < len(value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_cell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, float):
        return f"{value:.7g}"
    return "null" if value is None else str(value).partition("\0")[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
