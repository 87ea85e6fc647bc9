"""From whatever a user passes as a source to readers, each matched to the schema."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from colds import files
from colds.errors import SchemaError
from colds.forks import refuse_forked
from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.base import Origin
from colds.schema.schema import Location, Schema
from colds.table.csv import CsvReader
from colds.table.csv.guess import guess_options
from colds.table.formats import open_reader
from colds.table.formats.base import Expected, Reader
from colds.table.formats.memory import MemoryReader
from colds.table.inference import Survey
from colds.table.match import Match, expected_of, match
from colds.table.packs import open_pack
from colds.table.plan import read_plan
from colds.table.shards import shape_of

# A file, folder, glob, pack or URL; a Polars, Arrow or pandas table; a dict of arrays; or a list.
Source: TypeAlias = Any


@dataclass(frozen=True)
class Part:
    """One file, or one table in memory."""

    reader: Reader
    origin: Origin
    match: Match

    @property
    def path(self) -> str | None:
        return self.reader.location and files.display(self.reader.location)


@dataclass(frozen=True)
class Table:
    schema: Schema
    parts: list[Part]
    undeclared: dict[str, pl.DataType]
    guess: Survey | None = None  # where the types come from the first rows alone

    @property
    def names(self) -> list[str]:
        return [*self.schema, *self.undeclared]

    @property
    def queries(self) -> list[pl.LazyFrame]:
        """The LazyFrames among the parts, as they were given."""
        readers = (part.reader for part in self.parts if isinstance(part.reader, MemoryReader))
        return [reader.query for reader in readers if reader.query is not None]

    def for_first_rows(self) -> Table:
        """The same table in small blocks, so that little is read ahead in vain."""
        first, *others = self.parts
        if isinstance(first.reader, CsvReader):
            first = replace(first, reader=first.reader.in_small_blocks())
        return replace(self, parts=[first, *others])

    def runs(self) -> list[list[Part]]:
        """The parts in order, with those together that can be read as one."""

        def likeness(part: Part) -> object:
            return id(part.match), part.origin.root, shape_of(part.reader)

        return [list(run) for _, run in itertools.groupby(self.parts, likeness)]


def open_table(
    source: Source,
    schema: Schema | None,
    root: Location | None = None,
    *,
    repeatable: bool = False,
    guess: bool = False,
) -> Table:
    """`repeatable` refuses a query whose rows another process would not get too.

    With `guess` and no schema, the types come from the first rows, and reading checks them.
    """
    refuse_forked()
    if not isinstance(schema, Schema | None):
        raise SchemaError(f"schema must be a Schema, not {type(schema).__name__}; see Schema.load.")
    items: list[Reader | str] = []
    for item in flatten(source):
        if not isinstance(item, str | os.PathLike):
            items.append(MemoryReader(_in_polars(item), repeatable))
        elif pack := open_pack(os.fspath(item)):
            schema = pack[0] if schema is None else schema
            items += pack[1]
        else:
            items += files.list_files(item)
    if not items:
        raise SchemaError("The list of sources is empty.")
    if schema is None:
        locations = [item for item in items if isinstance(item, str)]
        expected = Expected(CsvOptions(**guess_options(locations, {})[0]))
    else:
        expected = expected_of(schema)
    readers: list[Reader] = []
    for item in items:
        like = readers[-1] if readers else None
        readers.append(open_reader(item, expected, like) if isinstance(item, str) else item)
    survey = None
    if schema is None:
        survey = Survey([each for each in readers if isinstance(each, CsvReader)], expected.csv)
        if not guess:
            survey.complete()
        schema = survey.schema(guess)
    parts = list(_parts(readers, schema, root))
    table = Table(schema, parts, _undeclared(parts), survey if guess else None)
    for check in {check for query in table.queries for check in read_plan(query).checks}:
        check(schema)
    return table


def flatten(source: Source) -> list[Source]:
    if isinstance(source, list | tuple | Iterator):
        return [item for inner in source for item in flatten(inner)]
    return [source]


def _in_polars(table: Any) -> pl.DataFrame | pl.LazyFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table
    if isinstance(table, dict) or hasattr(table, "__arrow_c_stream__"):
        try:
            return pl.DataFrame(table)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            reason = str(error).partition("\n")[0]
            raise SchemaError(
                f"This {type(table).__name__} is not a table: {reason}. Its columns need one "
                "length, and each one type, as NumPy arrays have."
            ) from None
    raise SchemaError(
        "A source is a path, a Polars, Arrow or pandas table, a dict of arrays, or a list of "
        f"those; got {type(table).__name__}."
    )


def _parts(readers: list[Reader], schema: Schema, root: Location | None) -> Iterator[Part]:
    matches: dict[object, Match] = {}  # shards mostly share a header
    fields, found = None, Match()
    for reader in readers:
        if reader.fields is not fields or found.absent:
            fields = reader.fields
            header = (reader.text, tuple(fields), reader.text or tuple(fields.values()))
            if header not in matches or matches[header].absent:
                matches[header] = match(schema, reader)
                _keep_element_order(matches[header], matches.values())
            found = matches[header]
        if root is None and reader.location is not None:
            start = files.parent(reader.location)
        else:
            scanned_at = reader.root if isinstance(reader, MemoryReader) else None
            start = files.absolute(root or scanned_at or ".")
        origin = Origin(schema.csv, start, scanned=reader.location is None)
        yield Part(reader, origin, found)


def _keep_element_order(found: Match, earlier: Collection[Match]) -> None:
    """Fields that an earlier file has in another order still give an array the same elements."""
    for name in found.spread:
        own = set(found.fields[name])
        alike = (each.fields[name] for each in earlier if name in each.spread)
        found.fields[name] = next(fields for fields in alike if set(fields) == own)


def _undeclared(parts: list[Part]) -> dict[str, pl.DataType]:
    """A column that files hold in different types is read as the type that holds them all."""
    dtypes: dict[str, pl.DataType] = {}
    for _, alike in itertools.groupby(parts, lambda part: id(part.match)):
        part = next(alike)
        for name in part.match.undeclared:
            dtype = part.reader.fields[name]
            if dtypes.setdefault(name, dtype) != dtype:
                both = [pl.DataFrame(schema={name: each}) for each in (dtypes[name], dtype)]
                try:
                    dtypes[name] = pl.concat(both, how="vertical_relaxed").dtypes[0]
                except pl.exceptions.PolarsError:
                    raise SchemaError(
                        f"Column {name!r} is {dtypes[name]} in one table and {dtype} in "
                        f"{part.path or 'another'}; they cannot be stacked."
                    ) from None
    return dtypes
