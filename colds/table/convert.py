"""Stage one for a block: cells to table values, and which of them are wrong."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError, TopologicalSorter

import polars as pl

from colds.errors import SchemaError, nearest
from colds.schema.cells import trim
from colds.schema.kinds.base import Kind, Origin
from colds.table.compute import compute
from colds.table.formats.base import Block, Grouped
from colds.table.sources import Part, Table


@dataclass(frozen=True)
class Problem:
    column: str
    rows: list[int]
    explain: Callable[[int], str]
    derived: bool = False  # not worth a word where the row is already wrong in another way


Converted = tuple[dict[str, pl.Series], list[Problem]]


class Converter:
    """Gives the named columns of one part, with the columns that they are computed from."""

    def __init__(self, table: Table, part: Part, names: Iterable[str]) -> None:
        self.table, self.part = table, part
        self._computed: dict[str, pl.Expr] = {}
        inputs: dict[str, list[str]] = {}
        waiting = list(names)
        for name in waiting:
            if name not in inputs:
                inputs[name] = self._inputs_of(name)
                waiting += inputs[name]
        try:
            self._order = list(TopologicalSorter(inputs).static_order())
        except CycleError as error:
            raise SchemaError(f"Columns are computed from each other: {error.args[1]}.") from None
        self.inputs = {name for names in inputs.values() for name in names}
        self.wanted = self._wanted()

    def _inputs_of(self, name: str) -> list[str]:
        schema, match = self.table.schema, self.part.match
        if name in match.absent:
            raise match.absent[name].at()
        expr = None if name in match.fields or name not in schema else schema[name].computed()
        if expr is None:
            return []
        self._computed[name] = expr
        known = [*schema, *self.table.undeclared]
        for other in set(expr.meta.root_names()).difference(known):
            raise SchemaError(
                f"Column {name!r} is computed from {other!r}, which the table does not have."
                + nearest(other, known)
            )
        return expr.meta.root_names()

    def _wanted(self) -> Grouped:
        match, fields = self.part.match, self.part.reader.fields
        wanted = Grouped()
        for name in self._order:
            if name in match.fields:
                kind = self.table.schema[name].stored
                dtype = (kind.element if name in match.spread else kind).cell_dtype()
                for field in match.fields[name]:
                    wanted[field] = dtype if wanted.get(field, dtype) == dtype else pl.String()
            elif name in self.table.undeclared and name in fields:
                wanted[name] = fields[name]
        used = [field for name in self._order for field in match.fields.get(name, ())]
        if len(set(used)) == len(used):
            wanted.groups = [match.fields[name] for name in self._order if name in match.spread]
        return wanted

    def empty_block(self) -> Block:
        fields, match = self.part.reader.fields, self.part.match
        single = (names[0] for name, names in match.fields.items() if name not in match.spread)
        names = [name for name in (*single, *match.undeclared) if name in self.wanted]
        frame = pl.DataFrame(schema={name: fields[name] for name in names})
        return Block(frame, lambda row: {}, trimmed=True)

    def convert(self, block: Block, skip: Collection[str] = ()) -> Converted:
        cells = {column.name: column for column in block.frame.get_columns()}
        values: dict[str, pl.Series] = {}
        problems: list[Problem] = []
        for name in self._order:
            if name in skip:
                continue
            if name not in self.table.schema:
                values[name] = self._undeclared(name, cells, block)
                continue
            kind, origin = self.table.schema[name].stored, self.part.origin
            if name in self._computed:
                computed = self._compute(name, values, block.frame.height)
                # An expression's text is not in the file's dialect.
                origin = Origin(root=origin.root, scanned=origin.scanned)
                column = _read(name, kind, computed, origin, False, problems, derived=True)
            elif name in self.part.match.spread:
                column = self._spread(name, kind, cells, block, problems)
            else:
                source = cells[self.part.match.fields[name][0]]
                column = _read(name, kind, source, origin, block.trimmed, problems)
            values[name] = column.alias(name)
        return values, problems

    def _spread(
        self,
        name: str,
        kind: Kind,
        cells: dict[str, pl.Series],
        block: Block,
        problems: list[Problem],
    ) -> pl.Series:
        """One column from a field for each element. Most of the many are ready as they are."""
        origin, element = self.part.origin, kind.element
        if not block.frame.height:
            return kind.read(pl.Series(dtype=pl.String), origin)[0]
        first = cells[self.part.match.fields[name][0]]
        if self.part.reader.text and isinstance(first.dtype, pl.Array):
            return _read(name, kind, first, origin, True, problems)
        ready = None if element.na or origin.csv.na else element.cell_dtype()
        return kind.join([
            part
            if part.dtype == ready and not part.has_nulls()
            else _read(field, element, part, origin, block.trimmed, problems)
            for field in self.part.match.fields[name]
            for part in [cells[field]]
        ])  # fmt: skip

    def _undeclared(self, name: str, cells: dict[str, pl.Series], block: Block) -> pl.Series:
        dtype = self.table.undeclared[name]
        if name not in cells:
            return pl.Series(name, dtype=dtype).clear(block.frame.height)
        untrimmed = self.part.reader.text and not block.trimmed
        return (trim(cells[name]) if untrimmed else cells[name]).cast(dtype)

    def _compute(self, name: str, values: dict[str, pl.Series], height: int) -> pl.Series:
        expr = self._computed[name]
        inputs = dict.fromkeys(expr.meta.root_names())
        undeclared = [other for other in inputs if other not in self.table.schema]
        return compute(name, expr, [values[other] for other in inputs], undeclared, height)


def _read(
    name: str,
    kind: Kind,
    cells: pl.Series,
    origin: Origin,
    trimmed: bool,
    problems: list[Problem],
    derived: bool = False,
) -> pl.Series:
    field, cells = cells.name, cells.alias("")  # Polars takes a name such as `^a$` for a pattern
    values, unfit = kind.read(cells, origin, trimmed)
    if unfit:
        problems.append(Problem(name, unfit, partial(_explain, kind, cells, origin), derived))
    return values.alias(field)


def _explain(kind: Kind, cells: pl.Series, origin: Origin, row: int) -> str:
    return kind.explain(cells[row : row + 1], origin)


def refused(
    name: str, kind: Kind, values: pl.Series, rows: pl.Series, problems: list[Problem]
) -> None:
    """Note the `rows` for which stage two has no value."""
    if rows.any():
        indices = rows.arg_true().to_list()
        problems.append(Problem(name, indices, lambda row: kind.refusal(values[row]), True))
