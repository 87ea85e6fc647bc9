"""JSON Lines: one object a line.

A piece whose values keep to the types seen so far goes to PyArrow (`json_arrow`). Any other is read
object by object (`json_values`), which gives the same values and places the errors.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import cache, partial
from typing import Any, NamedTuple

import polars as pl

from colds.errors import DataError
from colds.files import display
from colds.schema import masks
from colds.table.csv import header_key, stream
from colds.table.formats.base import Block, Expected, Wanted
from colds.table.formats.json_values import (
    TEXT,
    common,
    dtype_of,
    dtype_of_column,
    final,
    objects_in,
    stored,
)
from colds.table.io_source import frame_of
from colds.threads import map_ordered, usable_cpus

BLOCK_BYTES = 4 * 2**20
_START_BYTES = 2**16
_FEWEST_BYTES_FOR_ARROW = 2**17  # less is not worth loading it

Dtypes = dict[str, pl.DataType]


class _Piece(NamedTuple):
    data: bytes
    line: int


class _Seen(NamedTuple):
    held: Dtypes  # what each key's values are
    given: Dtypes  # what its field is to be
    fault: DataError | None = None


class JsonLinesReader:
    """Without a schema the whole file decides keys and types; with one, other keys are text."""

    text = False

    def __init__(self, location: str, expected: Expected) -> None:
        self.location = location
        self._decimal: str = expected.csv.decimal
        self._required = {*map(header_key, expected.names)}
        self._declared = self._required | {*map(header_key, expected.arrays)}
        self._held: Dtypes = {}
        self.fields: Mapping[str, pl.DataType] = self._survey()

    def _pieces(self, first_size: int) -> Generator[_Piece, None, None]:
        line = 1
        sizes = itertools.chain([first_size], itertools.repeat(BLOCK_BYTES))
        try:
            with closing(stream.pieces(self.location, None, sizes)) as pieces:
                for data in pieces:
                    yield _Piece(data, line)
                    line += _line_count(data)
        except stream.RecordTooLongError as error:
            raise error.at(self.location, line) from None

    def _survey(self) -> Dtypes:
        given: Dtypes = {}
        fault = None
        with closing(self._sightings()) as sightings:
            for seen in sightings:
                self._held, given = _merged(self._held, seen.held), _merged(given, seen.given)
                fault = fault or seen.fault
                typed = {header_key(key) for key, dtype in given.items() if dtype != pl.Null}
                if self._declared and self._required <= typed:
                    break
        if not given:
            raise (fault or DataError("holds no JSON object.")).at(path=display(self.location))
        return {key: final(dtype) for key, dtype in given.items()}

    def _sightings(self) -> Generator[_Seen, None, None]:
        with closing(self._pieces(_START_BYTES)) as pieces:
            yield from map(self._look, itertools.islice(pieces, 1))
            yield from map_ordered(self._look, pieces, usable_cpus())

    def _look(self, piece: _Piece) -> _Seen:
        if quick := _quickly(piece, self._held, others=False):
            held = {column.name: dtype_of_column(column) for column in quick[0]}
            return _Seen(held, {} if self._declared else held)
        objects = objects_in(*piece)
        seen = _Seen({}, {}, next(iter(objects.faults), None))
        for key in dict.fromkeys(itertools.chain.from_iterable(objects.found)):
            values = objects.values(key)
            seen.held[key] = seen.given[key] = dtype_of(values)
            if header_key(key) in self._declared:  # where most are lists, all count as lists
                lists = [value for value in values if isinstance(value, list)]
                listed = 2 * len(lists) >= len(values) - values.count(None)
                seen.given[key] = dtype_of(lists) if listed else TEXT
            elif self._declared:
                seen.given[key] = TEXT
        return seen

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        expected = {key: self._expected(key, dtype) for key, dtype in wanted.items()}
        # With no field wanted, one is still read: it counts the rows.
        expected = expected or dict(itertools.islice(self._held.items(), 1))
        for piece in self._pieces(BLOCK_BYTES):
            yield partial(self._block, piece, wanted, expected)

    def _expected(self, key: str, wish: pl.DataType) -> pl.DataType | None:
        """The type in which PyArrow would give what the exact reading gives."""
        held, field = final(self._held[key]), self.fields[key]
        if header_key(key) not in self._declared:
            return held if held in (field, pl.Int64, pl.Boolean) else None
        if wish.is_numeric() and (held.is_numeric() or self._held[key] == pl.Null):
            return pl.Float64() if wish.is_float() or held.is_float() else pl.Int64()
        return held if isinstance(held, pl.List) == isinstance(field, pl.List) else None

    def _block(self, piece: _Piece, wanted: Wanted, expected: Mapping[str, Any]) -> Block:
        path, faults = display(self.location), list[DataError]()
        trimmed = False
        if quick := _quickly(piece, expected, others=True):
            frame, trimmed = quick
            columns, height = [self._as_field(frame[key]) for key in wanted], frame.height
        else:
            objects = objects_in(*piece)
            columns = [self._column(key, objects.values(key), wanted[key]) for key in wanted]
            height, faults = len(objects.found), [each.at(path=path) for each in objects.faults]

        @cache
        def lines() -> list[int]:
            bad = {fault.line for fault in faults}
            numbered = enumerate(piece.data.splitlines(), piece.line)
            return [number for number, text in numbered if text.strip() and number not in bad]

        return Block(
            frame_of(columns, height),
            lambda row: {"path": path, "line": lines()[row]},
            faults,
            trimmed,
        )

    def _as_field(self, column: pl.Series) -> pl.Series:
        declared = header_key(column.name) in self._declared
        return column if declared else column.cast(self.fields[column.name])

    def _column(self, key: str, values: list[Any], wish: pl.DataType) -> pl.Series:
        dtype, decimal = self.fields[key], "."
        if header_key(key) in self._declared:  # its kind converts whatever this block holds
            if isinstance(dtype, pl.List):
                values = [v if v is None or isinstance(v, list) else [v] for v in values]
            found = dtype_of(values)
            if found != pl.Null:
                same_form = isinstance(found, pl.List) == isinstance(dtype, pl.List)
                dtype = final(found) if same_form else TEXT
            if wish.is_numeric() or isinstance(dtype, pl.List):
                decimal = self._decimal  # numbers among text will be read by the text's marks
        return pl.Series(key, stored(values, dtype, decimal), dtype)


def _quickly(
    piece: _Piece, dtypes: Mapping[str, Any], others: bool
) -> tuple[pl.DataFrame, bool] | None:
    if len(piece.data) < _FEWEST_BYTES_FOR_ARROW or any(t is None for t in dtypes.values()):
        return None
    from colds.table.formats.json_arrow import read_typed

    return read_typed(piece.data, dtypes, others)


def _merged(known: Dtypes, new: Dtypes) -> Dtypes:
    """A new dict, since other threads read the known one."""
    return known | {key: common(known.get(key, pl.Null()), dtype) for key, dtype in new.items()}


def _line_count(data: bytes) -> int:
    feeds = masks.find(data, "\n")
    if feeds is None:
        return data.count(b"\r")
    returns = masks.find(data, "\r")
    return masks.count(feeds if returns is None else feeds | (returns & ~masks.before(feeds)))
