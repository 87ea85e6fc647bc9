"""Which of a table's fields make each declared column."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from colds.errors import DataError, nearest, show
from colds.files import display
from colds.schema.kinds.base import Kind
from colds.schema.kinds.media import Media
from colds.schema.schema import Schema
from colds.table.csv import CsvReader, header_key
from colds.table.formats.base import Expected, Reader

_MOST_HINTS = 20  # each looks through every name, and a wide table may lack thousands


@dataclass
class Match:
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for columns that are read
    spread: set[str] = field(default_factory=set)  # columns that have a field for each element
    # Raised only by a call that needs the column.
    absent: dict[str, DataError] = field(default_factory=dict)
    undeclared: list[str] = field(default_factory=list)


def expected_of(schema: Schema) -> Expected:
    read = {name: kind for name, kind in schema.columns.items() if kind.computed() is None}
    names: list[str] = []
    for name, kind in read.items():
        fields = kind.stored.fields
        names += fields if isinstance(fields, tuple) else [name] * (fields == 1)
    return Expected(
        schema.csv,
        names,
        None if schema.csv.header or not read else sum(map(_width, read.values())),
        bool(read) and not any(kind.required for kind in read.values()),
        [name for name, kind in read.items() if kind.stored.fields != 1],
        {name: _width(read[name]) for name in schema.targets if name in read},
    )


def match(schema: Schema, reader: Reader) -> Match:
    if reader.text and not schema.csv.header:
        return _by_position(schema, list(reader.fields))
    return _ByName(schema, reader).match


def _width(kind: Kind) -> int:
    fields = kind.stored.fields
    return fields if isinstance(fields, int) else len(fields)


def _by_position(schema: Schema, fields: list[str]) -> Match:
    found, start = Match(), 0
    for name, kind in schema.columns.items():
        if kind.computed() is None:
            found.fields[name] = tuple(fields[start : start + _width(kind)])
            start += _width(kind)
            if kind.stored.fields != 1:
                found.spread.add(name)
    found.undeclared = fields[start:]
    return found


class _ByName:
    def __init__(self, schema: Schema, reader: Reader) -> None:
        self.schema, self.reader, self.match = schema, reader, Match()
        counted = []
        for name, kind in schema.columns.items():
            fields = kind.stored.fields
            whole = not reader.text and name in reader.fields
            try:
                if kind.computed() is not None and not (whole and self._keeps_stored(kind)):
                    continue
                if fields == 1 or (whole and reader.fields[name].is_nested()):
                    self.match.fields[name] = (self._find(name, name),)
                elif isinstance(fields, tuple):
                    self._spread(name, [self._find(name, wanted) for wanted in fields])
                else:
                    counted.append((name, fields))
            except DataError as error:
                self.match.absent[name] = error
        self._match_counted(counted)
        self.match.undeclared = [name for name in self._free() if name not in schema]

    @cached_property
    def alike(self) -> dict[str, list[str]]:
        """The undeclared fields, by their keys."""
        alike = defaultdict(list)
        for name in self.reader.fields:
            if name not in self.schema:
                alike[header_key(name)].append(name)
        return alike

    def _keeps_stored(self, kind: Kind) -> bool:
        """A path that is already built may start elsewhere than this table does."""
        computed = kind.computed()
        inputs = [] if computed is None else computed.meta.root_names()
        return isinstance(kind, Media) or any(name not in self.reader.fields for name in inputs)

    def _spread(self, name: str, fields: list[str]) -> None:
        self.match.fields[name] = tuple(fields)
        self.match.spread.add(name)

    def _free(self) -> list[str]:
        taken = {name for fields in self.match.fields.values() for name in fields}
        return [name for name in self.reader.fields if name not in taken]

    def _find(self, column: str, wanted: str) -> str:
        found = [wanted] if wanted in self.reader.fields else self.alike.get(header_key(wanted), [])
        if len(found) == 1 and not (self.reader.text and f"{found[0]}#2" in self.reader.fields):
            return found[0]
        if found:
            raise self._error(column, f"the header has {wanted!r} more than once. Rename one.")
        reason = f"the table has no column {wanted!r}."
        if len(self.match.absent) >= _MOST_HINTS:
            raise self._error(column, reason)
        fields = list(self.reader.fields)
        reason += (
            nearest(wanted, [f for f in fields if f not in self.schema])
            or f" It has {show(fields)}."
        )
        if column in self.schema.targets:
            reason += f" To read it without the target, use schema.drop({column!r})."
        elif self.reader.text and not any(name in self.schema for name in fields):
            self.schema.require_positions()
            reason += " If the file has no header, set header=false and list its fields in order."
        raise self._error(column, reason)

    def _match_counted(self, counted: list[tuple[str, int]]) -> None:
        """Arrays that name no columns take the next so many, or the numbered series that fits."""
        exact = bool(counted) and len(self._free()) == sum(count for _, count in counted)
        for name, count in counted:
            free = self._free()
            if len(free) == count:
                self._spread(name, free)
                continue
            series = defaultdict(list)
            for candidate in free:
                series[_stem(candidate)].append(candidate)
            fitting = [fields for fields in series.values() if len(fields) == count]
            following = self._following(name, free)
            cuts_series = len(following) > count and _stem(following[count]) == _stem(
                following[count - 1]
            )
            if len(fitting) == 1:
                self._spread(name, fitting[0])
            elif len(following) >= count and (exact or not cuts_series):
                self._spread(name, following[:count])
            else:
                self.match.absent[name] = self._error(
                    name,
                    f"its shape needs {count} columns, but {len(following)} undeclared ones "
                    f"follow: {show(following)}. Mend the shape, name them with columns=, or set "
                    "separator if one cell holds all values.",
                )

    def _following(self, name: str, free: list[str]) -> list[str]:
        """The run of free fields after the column that the schema declares before this one."""
        names, fields = list(self.schema), list(self.reader.fields)
        before = [
            self.match.fields[n] for n in names[: names.index(name)] if n in self.match.fields
        ]
        start = fields.index(before[-1][-1]) + 1 if before else 0
        unclaimed = set(free)
        stop = next((i for i in range(start, len(fields)) if fields[i] not in unclaimed), None)
        return fields[start:stop]

    def _error(self, column: str, reason: str) -> DataError:
        path = self.reader.location and display(self.reader.location)
        line = self.reader.layout.header_line if isinstance(self.reader, CsvReader) else None
        return DataError(reason, path=path, line=line, column=column)


def _stem(name: str) -> str:
    return re.sub(r"\d+", "", header_key(name))
