"""Tables as `colds sql` and `colds head` see them: paths start at one folder, not at the root."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import polars as pl

from colds import files
from colds.errors import SchemaError
from colds.jobs.cells import file_kinds
from colds.schema.schema import Schema
from colds.table.inference import WrongGuessError
from colds.table.one_pass import Guessed
from colds.table.scan import lazy_table
from colds.table.sources import Table, open_table
from colds.table.sql import sql

Tables = Mapping[str, tuple[list[str], Schema | None]]
Used = TypeVar("Used")

_SAMPLE_ROWS = 200
_TEXT = (pl.String, pl.List(pl.String))


@dataclass(frozen=True)
class Result:
    frame: pl.LazyFrame
    folder: str | None  # where its relative paths start; None if no table has any
    declared: Collection[str]  # the columns that a schema says are paths
    embedded: list[pl.LazyFrame]  # the names of files that lie inside a table, a column each
    guesses: list[Guessed]

    def confirm(self) -> None:
        """To be called once the rows are made, before anybody sees them."""
        for guess in self.guesses:
            guess.confirm()

    def seen_from(self, folder: str) -> pl.LazyFrame:
        """The rows, with paths that start at another folder."""
        if self.folder is None or folder == self.folder:
            return self.frame
        # A query may rename a column or build it anew, so the cells have to tell.
        names = {*_path_columns(_sample(self.frame), self.folder), *self.declared}
        return _rebased(self.frame, names, self.folder, folder)

    def refuse_embedded(self) -> None:
        """A table that is written holds no files, so it must not seem to."""
        for name, cells in _sample(self.frame).items() if self.embedded else ():
            named = pl.first().is_in(cells.implode()).any()
            if any(names.select(named).collect().item() for names in self.embedded):
                raise SchemaError(
                    f"Column {name!r} names files that lie inside a source, and would be written "
                    "without them. Leave it out, print the names with --csv, or keep the files: "
                    "colds.pack(colds.sql(...), schema, out)."
                )


def run_query(
    query: str, tables: Tables, root: str | None, use: Callable[[Result], Used], guess: bool = True
) -> Used:
    """What `use` makes of the query, which must `confirm` the result.

    Types that no schema gives are guessed from the first rows, so that one reading mostly does. If
    a later cell proves a guess wrong, `use` is called again with the types that all cells have.
    """
    if guess:
        guesses: list[Guessed] = []
        try:
            return use(_result(query, tables, root, guesses))
        except (WrongGuessError, SchemaError, pl.exceptions.PolarsError):
            if not guesses:
                raise
    return use(_result(query, tables, root, None))


def _result(query: str, tables: Tables, root: str | None, guesses: list[Guessed] | None) -> Result:
    """Paths in the query start at `root`, or at the folder of the first table that has any."""
    frames, folder, declared = {}, None, set[str]()
    embedded: list[pl.LazyFrame] = []
    for name, (sources, schema) in tables.items():
        table = open_table(sources, schema, root, guess=guesses is not None)
        frame_of: Callable[[Table], pl.LazyFrame] = lazy_table
        if guesses is not None and table.guess and table.guess.forms:
            guesses.append(Guessed(table.guess))
            frame_of = guesses[-1].frame
        media = set(file_kinds(table.schema))
        pieces = []
        for start, piece in _by_folder(table):
            frame = frame_of(piece)
            sample = _sample(lazy_table(piece.for_first_rows()))
            inside = {key for key, cells in sample.items() if cells.str.contains(files.MARK).any()}
            paths = {*media, *_path_columns(sample, start)} - inside
            folder = folder or (start if paths else None)
            moved = inside | (media if start == folder else paths)
            pieces.append(_rebased(frame, moved, start, folder or start))
            declared |= media - inside
            embedded += [_single_cells(pieces[-1], column) for column in inside]
        frames[name] = pl.concat(pieces) if len(pieces) > 1 else pieces[0]
    return Result(sql(query, **frames), folder, declared, embedded, guesses or [])


def as_written(frame: pl.LazyFrame, table: Table) -> pl.LazyFrame:
    """Media cells as short as the table itself has them."""
    start = table.parts[0].origin.root
    return _rebased(frame, file_kinds(table.schema), start, start)


def _by_folder(table: Table) -> list[tuple[str, Table]]:
    pieces: list[tuple[str, Table]] = []
    for part in table.parts:
        if not pieces or pieces[-1][0] != part.origin.root:
            pieces.append((part.origin.root, Table(table.schema, [], table.undeclared)))
        pieces[-1][1].parts.append(part)
    return pieces


def _single_cells(frame: pl.LazyFrame, name: str) -> pl.LazyFrame:
    """A column alone, with a row for each file of a sequence."""
    column = frame.select(pl.selectors.by_name(name))
    return (
        column.explode(pl.selectors.list()) if frame.collect_schema()[name].is_nested() else column
    )


def _sample(frame: pl.LazyFrame) -> dict[str, pl.Series]:
    """The distinct values that each column of text has in the first rows."""
    names = [name for name, dtype in frame.collect_schema().items() if dtype in _TEXT]
    if not names:
        return {}
    first = frame.select(pl.selectors.by_name(names)).head(_SAMPLE_ROWS).collect()
    # Polars takes a name such as ^a$ for a pattern.
    columns = (column.alias("cells") for column in first)
    cells = (column.explode() if column.dtype.is_nested() else column for column in columns)
    return dict(zip(first.columns, (each.drop_nulls().unique() for each in cells), strict=True))


def _path_columns(sample: Mapping[str, pl.Series], folder: str) -> list[str]:
    """The columns whose values mostly name local files."""

    def is_file(cell: str) -> bool:
        return os.path.isfile(os.path.join(folder, cell.replace("\\", "/")))

    return [
        name for name, cells in sample.items() if 0 < len(cells) <= 2 * sum(map(is_file, cells))
    ]


def _rebased(frame: pl.LazyFrame, names: Collection[str], old: str, new: str) -> pl.LazyFrame:
    def moved(cell: pl.Expr) -> pl.Expr:
        return cell.map_batches(partial(_moved, old=old, new=new), pl.String, is_elementwise=True)

    dtypes = frame.collect_schema()
    return frame.with_columns(
        pl.nth(index).list.eval(moved(pl.element()))
        if dtypes[name].is_nested()
        else moved(pl.nth(index))
        for index, name in enumerate(dtypes)
        if name in names and dtypes[name] in _TEXT
    )


def _moved(cells: pl.Series, old: str, new: str) -> pl.Series:
    """Folders are few, so each is worked out once. A file inside a pack keeps just its name."""
    cells, places = cells.alias("cells").str.splitn(files.MARK, 2).struct.unnest()
    cells = cells.str.replace_all("\\", "/", literal=True)
    if files.is_url(old) or cells.str.contains("://", literal=True).any():
        cells = pl.Series([cell and files.display(cell) for cell in cells], dtype=pl.String)
    folders, names = cells.str.extract_groups(r"(?s)^(.*/)?([^/]*)$").struct.unnest()
    folders = folders.fill_null("")
    seen = folders.unique()
    starts = pl.Series([_folder_from(folder, old, new) for folder in seen], dtype=pl.String)
    moved = folders.replace_strict(seen, starts, return_dtype=pl.String) + names
    return moved.zip_with(places.is_null(), cells)


def _folder_from(folder: str, old: str, new: str) -> str:
    """`folder`, which ends in a slash or is empty, and starts at `old`, as seen from `new`."""
    if files.is_url(folder):
        return folder.removeprefix(files.display(new) + "/")
    if files.is_url(old) and not os.path.isabs(folder):
        return folder if new == old else f"{files.display(old)}/{folder}"
    target = os.path.join(old, folder)
    if files.is_url(new):
        return target
    relative = os.path.relpath(target, new)
    # After a symbolic link, `..` leads elsewhere than it seems to.
    if os.path.realpath(os.path.join(new, relative)) != os.path.realpath(target):
        relative = os.path.relpath(os.path.realpath(target), os.path.realpath(new))
    return "" if relative == "." else relative.replace(os.sep, "/") + "/"
