"""The three errors that colds raises, and the budget of bad rows that may be skipped."""

from __future__ import annotations

import difflib
import logging
from collections.abc import Iterable
from functools import partial
from typing import Any

logger = logging.getLogger("colds")

_LONGEST_SHOWN = 80


class ColdsError(Exception):
    """Base of every error that colds raises on purpose."""


class SchemaError(ColdsError):
    """A schema, or an argument of a call, is wrong."""


class DataError(ColdsError):
    """The data is wrong. `line` counts as an editor does; `row` counts from 0, as Polars does."""

    def __init__(
        self,
        reason: str,
        *,
        path: str | None = None,
        line: int | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path
        self.line = line
        self.row = row
        self.column = column

    def at(self, **place: Any) -> DataError:
        """A copy that also says where; what this error already knows is kept."""
        known = {key: value for key, value in self._place().items() if value is not None}
        return DataError(self.reason, **place | known)

    def _place(self) -> dict[str, Any]:
        return {"path": self.path, "line": self.line, "row": self.row, "column": self.column}

    def __str__(self) -> str:
        parts = [
            self.path if self.path is None or self.path.isprintable() else repr(self.path),
            None if self.line is None else f"line {self.line}",
            None if self.row is None or self.line is not None else f"row {self.row}",
            None if self.column is None else f"column {self.column!r}",
        ]
        where = ", ".join(part for part in parts if part)
        return f"{where}: {self.reason}" if where else self.reason

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(DataError, **self._place()), (self.reason,)


class Skips:
    """Keeps the errors of skipped rows, and raises the first one past the limit."""

    def __init__(self, limit: float = 0, *, log: bool = True) -> None:
        self.limit = limit
        self.log = log
        self.errors: list[DataError] = []

    def add(self, *errors: DataError) -> None:
        """Skip one row, which may be wrong in several columns."""
        if self.limit <= 0:
            if self.errors:
                errors[0].add_note("More rows are bad than max_errors allows.")
            raise errors[0]
        self.limit -= 1
        self.errors += errors
        if self.log:
            logger.warning("skipped a row: %s", errors[0])


def show(value: object) -> str:
    """A value as a message quotes it: escaped, and cut if it is long."""
    text = repr(value.to_list() if hasattr(value, "to_list") else value)  # a Series has many lines
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def shortened(text: str, most: int) -> str:
    """Both ends stay, since the end of a path says most."""
    half = most // 2 - 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, or nothing."""
    close = difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
