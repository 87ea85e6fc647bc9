"""One reading of a table without a schema, where a query can be run again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from colds.errors import Skips
from colds.table.forms import type_name
from colds.table.inference import Survey, WrongGuessError
from colds.table.io_source import lazy_frame
from colds.table.sources import Table
from colds.table.stream import table_dtypes, typed_frames


class Guessed:
    """Notes which columns a query has read, and in which pieces of the table to their end."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._pieces = 0
        self._finished: dict[str, set[int]] = defaultdict(set)

    def frame(self, piece: Table) -> pl.LazyFrame:
        number, self._pieces = self._pieces, self._pieces + 1

        def produce(needed: list[str]) -> Iterator[pl.DataFrame]:
            finished = [self._finished[name] for name in needed]
            yield from typed_frames(piece, needed, Skips())
            for pieces in finished:
                pieces.add(number)

        return lazy_frame(table_dtypes(piece, piece.names), produce)

    def confirm(self) -> None:
        """Look at the cells that a query left unread, since they too decide its columns' types."""
        forms = self._survey.forms
        begun = [name for name, done in list(self._finished.items()) if len(done) < self._pieces]
        guessed = {name: type_name(forms[name]) for name in begun if name in forms}
        self._survey.complete(guessed)
        if any(type_name(forms[name]) != dtype for name, dtype in guessed.items()):
            raise WrongGuessError
