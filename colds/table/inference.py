"""Types for the columns of text files, from every cell and without losing anything."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.base import Kind, Origin
from colds.schema.kinds.boolean import Bool
from colds.schema.kinds.column import Column
from colds.schema.schema import Schema
from colds.table.csv import CsvReader
from colds.table.formats.base import Block
from colds.table.forms import column_forms, is_settled, plainly_typed, type_name
from colds.table.shards import blocks_of, shape_of
from colds.threads import map_ordered, usable_cpus

_START_BYTES = 2**16
_CELLS_AT_ONCE = 2**18


class Survey:
    """The forms that each column has shown so far. Bad records are left for the scan to report."""

    def __init__(self, readers: Sequence[CsvReader], csv: CsvOptions) -> None:
        """Looks at the first rows, which mostly settle the columns of text."""
        self.csv = csv
        self._runs = [list(run) for _, run in itertools.groupby(readers, shape_of)]
        self.forms = {name: 0 for run in self._runs for name in run[0].fields}
        if readers and (start := readers[0].start(_START_BYTES)):
            self._add(self._look(start))

    def complete(self, names: Iterable[str] | None = None) -> None:
        """Look at every cell of these columns, or of all."""
        asked = self.forms if names is None else set(names)

        def blocks() -> Iterator[Callable[[], Block]]:
            for run in self._runs:
                fields = run[0].fields
                unsettled = (n for n in fields if n in asked and not is_settled(self.forms[n]))
                if wanted := {name: fields[name] for name in unsettled}:
                    yield from blocks_of(run, wanted)

        for found in map_ordered(lambda parse: self._look(parse()), blocks(), usable_cpus()):
            self._add(found)

    def _add(self, found: Mapping[str, int]) -> None:
        for name, forms in found.items():
            self.forms[name] |= forms

    def _look(self, block: Block) -> dict[str, int]:
        alike = defaultdict(list)
        for column in block.frame.get_columns() if block.frame.height else ():
            alike[self.forms[column.name]].append(column)
        found: dict[str, int] = {}
        step = _CELLS_AT_ONCE // max(block.frame.height, 1) + 1
        for known, columns in alike.items():
            for start in range(0, 0 if is_settled(known) else len(columns), step):
                some = columns[start : start + step]
                forms = column_forms(some, known, self.csv, block.trimmed).tolist()
                found |= {column.name: new for column, new in zip(some, forms, strict=True) if new}
        return found

    def schema(self, guessed: bool = False) -> Schema:
        """A `guessed` one raises WrongGuessError for a cell that would change its column's type."""
        kinds = {
            name: _guessed(forms) if guessed and not is_settled(forms) else _kind(type_name(forms))
            for name, forms in self.forms.items()
        }
        return Schema(kinds, **self.csv.options())


class WrongGuessError(Exception):
    """The first rows did not show a column's type."""


@dataclass(frozen=True, kw_only=True, repr=False)
class _Guessed(Kind):
    type_name = "guessed"

    forms: int = 0

    def read(
        self, cells: pl.Series, origin: Origin, trimmed: bool = False
    ) -> tuple[pl.Series, list[int]]:
        name, csv = type_name(self.forms), origin.csv
        if len(cells):
            if cells.dtype != pl.String:  # a typed file, stacked with the text
                raise WrongGuessError
            numbers = plainly_typed(cells, self.forms) if csv.has_plain_notation else None
            if numbers is not None:
                return numbers, []
            found = int(column_forms([cells], self.forms, csv, trimmed)[0])
            if type_name(self.forms | found) != name:
                raise WrongGuessError
        return _kind(name).read(cells, origin, trimmed)


@cache
def _guessed(forms: int) -> Kind:
    return _Guessed(forms=forms)


@cache
def _kind(name: Any) -> Kind:
    return Bool(nullable=True) if name == "bool" else Column(name, nullable=True)
