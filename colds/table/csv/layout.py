"""How one file is laid out: its dialect, its names, and where its records start."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from colds.errors import show
from colds.table.csv.dialect import Dialect
from colds.table.formats.base import Expected

SEPARATORS = ("\t", ";", ",", "|")  # of two that fit alike, the first is less likely to be text
UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: tuple[str, ...]
    first_line: int  # where the data starts
    spare: int = 0  # empty fields after the last, from separators that end each line
    header: str = ""  # as it is written
    header_line: int | None = None
    # The text above the data. None where another file that starts with it may yet differ.
    preamble: str | None = None


def has_blank_rows(layout: Layout, expected: Expected) -> bool:
    """Whether a blank line is how this file writes a missing cell."""
    return expected.empty_rows and len(layout.names) == 1 and not layout.spare


def header_key(name: str) -> str:
    """Equal for names that differ only in case, Unicode form or spacing."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def undecoded(record: str, encoding: str | None) -> str:
    shown = show(UNDECODED.sub("\ufffd", record))
    return (
        f"has bytes that are not {encoding or 'UTF-8'}: {shown}. Set encoding to the one it was "
        "saved in (Excel on Windows: encoding='cp1252'), or save it as UTF-8."
    )
