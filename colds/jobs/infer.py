"""`infer`: a schema to review, from every row of a table."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from colds import files
from colds.errors import DataError, SchemaError, Skips, nearest, show
from colds.jobs.guess.kinds import Choice, choose, grid_kind
from colds.jobs.guess.profile import Grid, Profile
from colds.jobs.guess.runs import Run, find_runs
from colds.schema.schema import Location, Schema
from colds.table.csv import header_key
from colds.table.csv.guess import guess_options
from colds.table.formats.base import Block, Grouped, Wanted
from colds.table.packs import open_pack
from colds.table.shards import blocks_of
from colds.table.sources import Part, Source, Table, flatten, open_table
from colds.threads import map_ordered, usable_cpus


@dataclass(frozen=True)
class Proposal:
    """An inferred schema, with the reason for each choice."""

    schema: Schema
    reasons: dict[str, str] = field(default_factory=dict)  # by column
    notes: list[str] = field(default_factory=list)  # on CSV options, and on columns left out

    def to_toml(self) -> str:
        """The schema's TOML, with the reasons as comments."""
        notes = "".join(f"# {note if note.isprintable() else repr(note)}\n" for note in self.notes)
        return notes + "\n" * bool(notes) + self.schema.to_toml(self.reasons)


def infer(
    source: Source,
    target: str | Sequence[str] | None = None,
    *,
    root: Location | None = None,
    max_errors: int = 0,
    **csv_options: Any,
) -> Schema:
    """A fitted schema to review and save. CSV options that are given are not guessed."""
    return propose(source, target, root=root, max_errors=max_errors, **csv_options).schema


def propose(
    source: Source,
    target: str | Sequence[str] | None = None,
    *,
    root: Location | None = None,
    max_errors: int = 0,
    first_rows: int | None = None,
    **csv_options: Any,
) -> Proposal:
    """What `infer` finds, and why. With `first_rows`, it may look at few more than so many."""
    sources = flatten(source)
    paths = [os.fspath(item) for item in sources if isinstance(item, str | os.PathLike)]
    for pack in filter(None, map(open_pack, paths)):
        stored = Schema(pack[0].columns, target or pack[0].target)
        return Proposal(stored, notes=["This is the schema that the pack holds."])
    locations = [location for path in paths for location in files.list_files(path)]
    csv_options, notes = guess_options(locations, csv_options)
    table = open_table(sources, Schema({}, **csv_options), root)
    table = table if first_rows is None else table.for_first_rows()
    names = _shared_names(table.parts, notes)
    keys = {header_key(name): name for name in reversed(names)}
    asked = [target] if isinstance(target, str) else list(target or ())
    targets = [name if name in names else keys.get(header_key(name), name) for name in asked]

    survey = partial(_survey, table, max_errors=max_errors, first_rows=first_rows)
    choices, profiles = _choices(table, names, targets, survey, notes)
    for name in targets:
        if name not in choices:
            hint = nearest(name, choices) or f" It has {show(list(choices))}."
            raise SchemaError(f"The table has no column {name!r} to be the target.{hint}")
    kinds = {
        name: kind.replace(valid=False, nullable=True)
        if kind.valid and f"{name}_valid" in choices
        else kind
        for name, (kind, _) in choices.items()
    }
    schema = Schema(kinds, targets[0] if isinstance(target, str) else targets, **csv_options)
    reasons = {name: reason for name, (_, reason) in choices.items()}
    if (seen := _distinct_cells(schema, profiles)) is not None:
        schema = schema.fit(seen)
    elif first_rows is None:
        schema = schema.fit(sources, root=root, max_errors=max_errors)
    return Proposal(schema, reasons, notes)


def _distinct_cells(schema: Schema, profiles: dict[str, Profile]) -> pl.DataFrame | None:
    """A small table that gives the same classes as the source, and so spares a second reading."""
    waiting = {name: profiles[name] for name in schema.batched if schema[name].needs_fit}
    if not waiting or any(each.dtype is not None or not each.distinct for each in waiting.values()):
        return None
    cycles = {name: itertools.cycle(each.distinct or ()) for name, each in waiting.items()}
    height = max(len(each.distinct or ()) for each in waiting.values())
    return pl.DataFrame({name: [*itertools.islice(c, height)] for name, c in cycles.items()})


def _shared_names(parts: list[Part], notes: list[str]) -> list[str]:
    """The fields that every file has, once."""
    headers = {tuple(part.reader.fields) for part in parts}
    everywhere = set.intersection(*map(set, headers))
    names = []
    for name in parts[0].reader.fields:
        if name not in everywhere:
            notes.append(f"{name!r} is left out: not every file has it.")
        elif parts[0].reader.text and {f"{name}#2", name.rpartition("#")[0]} & everywhere:
            notes.append(f"{name!r} is left out: the header has that name more than once.")
        else:
            names.append(name)
    return names


def _choices(
    table: Table,
    names: list[str],
    targets: list[str],
    survey: Callable[[Wanted, list[Run]], tuple[dict[str, Profile], list[Grid]]],
    notes: list[str],
) -> tuple[dict[str, Choice], dict[str, Profile]]:
    reader, named = (
        table.parts[0].reader,
        table.parts[0].origin.csv.header or not table.parts[0].reader.text,
    )
    fields = {name: reader.fields[name] for name in names}
    runs = find_runs(reader, fields, targets)
    profiles, grids = survey(fields, runs)
    if not all(grid.sound for grid in grids):
        runs = [run for run, grid in zip(runs, grids, strict=True) if grid.sound]
        profiles, grids = survey(fields, runs)

    starts = {run.names[0]: (run.names, grid) for run, grid in zip(runs, grids, strict=True)}
    choices: dict[str, Choice] = {}
    for name in names:
        if name in starts:
            run, grid = starts[name]
            # Counting is enough where the run's columns are all that no other name claims.
            listed = named and (len(runs) > 1 or len(names) < len(reader.fields))
            kind, reason = grid_kind(grid, len(run), columns=run if listed else ())
            name = "pixels" if kind.stored is not kind else "values"
            while name in fields or name in choices:
                name += "_"
            choices[name] = kind, f"{reason}, in the columns {run[0]} to {run[-1]}"
        elif name in profiles and (choice := choose(name, profiles[name], name in targets)):
            choices[name] = choice
        elif name in profiles:
            notes.append(f"{name!r} is left out: no kind holds {fields[name]}.")
    return choices, profiles


def _survey(
    table: Table, fields: Wanted, runs: list[Run], max_errors: int, first_rows: int | None
) -> tuple[dict[str, Profile], list[Grid]]:
    in_runs = {name: run.dtype for run in runs for name in run.names}
    wanted = Grouped({**fields, **in_runs})
    wanted.groups = [run.names for run in runs]
    text = table.parts[0].reader.text
    profiles = {n: Profile(None if text else t) for n, t in fields.items() if n not in in_runs}
    grids = [Grid() for _ in runs]

    def add(part: Part, block: Block, name: str) -> None:
        profiles[name].add(block.frame.get_column(name), part.origin, block.trimmed)

    tasks = (
        (parts[0], parse)
        for parts in table.runs()
        for parse in blocks_of([part.reader for part in parts], wanted)
    )
    skips, rows = Skips(max_errors, log=False), 0
    workers = min(usable_cpus(), 8)
    with closing(map_ordered(lambda task: (task[0], task[1]()), tasks, workers)) as blocks:
        for part, block in blocks:
            for fault in block.faults:
                skips.add(fault)
            list(map_ordered(partial(add, part, block), profiles, workers))
            for run, grid in zip(runs, grids, strict=True):
                for values in run.values_in(block.frame):
                    grid.add_values(values, part.origin.csv)
            rows += block.frame.height
            if first_rows is not None and rows > first_rows:
                break
    if not rows and skips.errors:
        raise skips.errors[0]
    if not rows:
        raise DataError("there are no rows to infer a schema from.", path=table.parts[0].path)
    return profiles, grids
