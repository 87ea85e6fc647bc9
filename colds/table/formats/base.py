"""What a table format gives to the rest of colds: named fields, in blocks that know their place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import polars as pl

from colds.errors import DataError
from colds.schema.csv_options import CsvOptions

Wanted = Mapping[str, pl.DataType]


class Grouped(dict[str, pl.DataType]):
    """Wanted fields. A reader may give a group as one Array column, named as its first field."""

    groups: Sequence[tuple[str, ...]] = ()


@dataclass(frozen=True)
class Expected:
    """What the schema lets a reader assume about a file."""

    csv: CsvOptions
    names: Sequence[str] = ()  # header names that the schema looks for; empty without a schema
    width: int | None = None  # fields in a record, where the schema counts them (no header)
    empty_rows: bool = False  # a row of separators alone is data: no column requires a value
    arrays: Sequence[str] = ()  # columns that are spread over fields, or else one field of lists
    targets: Mapping[str, int] = field(default_factory=dict)  # fields that each takes, for hints


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one file."""

    frame: pl.DataFrame  # the wanted fields; its height is right even if none is wanted
    # `path` and `line` (or `row`) of the frame's row. Asked only for bad rows, so it may be slow.
    place: Callable[[int], dict[str, Any]]
    faults: Sequence[DataError] = ()  # one for each record that is left out of the frame
    trimmed: bool = False  # no text has white space at either end, and empty text is null


class Reader(Protocol):
    """One opened table. It holds no open file between calls, and can be pickled."""

    @property
    def location(self) -> str | None:
        """None for a table in memory."""

    @property
    def fields(self) -> Mapping[str, pl.DataType]:
        """Every field, in order. Text formats give String; headerless ones `column_0` and on."""

    @property
    def text(self) -> bool:
        """Whether this is delimited text, to which the schema's CSV options apply."""

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        """Cut the table into blocks. Calling one parses it; calls run in any thread and order.

        The dtypes are a wish. A text format gives a field in that dtype only if every cell of the
        block is a plain, finite, in-range spelling of it (or empty), and otherwise as String. A
        typed format gives what it has.
        """
