"""`colds sql`."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import colds
from colds.cli.options import Root, local_output
from colds.cli.terminal import emit_document, emit_table, note, progress
from colds.errors import SchemaError

if TYPE_CHECKING:
    import polars as pl

    from colds.jobs.query import Result
    from colds.schema.schema import Schema

Formulas = Literal["refuse", "escape", "keep"]

_NAMED = re.compile(r"(\w+)=(.*)", re.DOTALL)


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="SQL text, or a .sql file.")],
    tables: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=SOURCE",
            help="The tables. A bare SOURCE is named as its file is; a repeated NAME stacks.",
        ),
    ] = None,
    schemas: Annotated[
        list[str] | None,
        typer.Option(
            "-s", "--schema", metavar="[NAME=]FILE", help="The schema of one table, or of all."
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            "-o", "--out", metavar="FILE", help="Write .csv, .tsv, .parquet, .arrow or .jsonl."
        ),
    ] = None,
    rows: Annotated[
        int, typer.Option("-n", "--rows", min=0, metavar="N", help="Rows of a printed table.")
    ] = 50,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print all rows as CSV.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print all rows as JSON Lines.")] = False,
    formulas: Annotated[
        Formulas, typer.Option(help="In CSV, what to do with text that a spreadsheet would run.")
    ] = "refuse",
    root: Root = None,
) -> None:
    """Run a query, and print its result or write it to a file."""
    from colds import files
    from colds.jobs.export import export, require_format
    from colds.jobs.query import run_query

    if (out is not None) + as_csv + as_json > 1:
        raise SchemaError("-o, --csv and --json each say where the result goes; give one.")
    path = None if out is None else local_output(out)
    if path:
        require_format(path)
    run = partial(run_query, _text_of(query), _tables(tables or [], schemas or []), root)

    def write(result: Result, path: Path) -> None:
        result.refuse_embedded()
        export(result.seen_from(files.parent(files.absolute(path))), path, formulas)
        try:
            result.confirm()
        except BaseException:
            path.unlink()
            raise

    def emit_all(result: Result) -> None:
        frame = result.seen_from(files.absolute("."))
        emit_as(frame, ".csv" if as_csv else ".jsonl", formulas, result.confirm)

    def first_rows(result: Result) -> pl.DataFrame:
        shown = result.frame.head(rows + 1).collect()
        result.confirm()
        return shown

    if as_csv or as_json:
        run(emit_all)
    elif path:
        with progress("Running the query"):
            # A file that is there already is replaced only by a result that is sure.
            run(partial(write, path=path), guess=not os.path.lexists(path))
        note(f"Wrote {out}.")
    else:
        with progress("Running the query"):
            shown = run(first_rows)
        emit_table(shown.head(rows))
        if shown.height > rows:
            note(f"There are more than these {rows:,} rows. For all, use -o, --csv or --json.")


def emit_as(
    frame: pl.LazyFrame,
    ending: str,
    formulas: Formulas = "refuse",
    confirm: Callable[[], None] = lambda: None,
) -> None:
    """Through a file, so that a query that fails halfway prints nothing."""
    from colds.jobs.export import export

    with tempfile.TemporaryDirectory(prefix="colds-") as folder:
        path = Path(folder, "result" + ending)
        with progress("Running the query"):
            export(frame, path, formulas)
            confirm()
        with path.open("rb") as lines:
            emit_document(lines)


def _text_of(query: str) -> str:
    is_name = query.lower().endswith(".sql") and (os.path.exists(query) or " " not in query)
    if not is_name:
        return query
    try:
        return Path(query).expanduser().read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SchemaError(f"{query}: a query file is UTF-8; save it with that encoding.") from None


def _tables(tables: list[str], schemas: list[str]) -> dict[str, tuple[list[str], Schema | None]]:
    sources: dict[str, list[str]] = {}
    for name, source in map(_named, tables):
        sources.setdefault(name or Path(source).name.partition(".")[0], []).append(source)
    loaded = {name: colds.Schema.load(file) for name, file in map(_named, schemas)}
    if len(loaded) < len(schemas):
        raise SchemaError("A table has one schema. Say which is whose: -s NAME=FILE.")
    for name in loaded.keys() - sources.keys() - {None}:
        raise SchemaError(f"-s names the table {name!r}, but the tables are {list(sources)}.")
    return {name: (files, loaded.get(name, loaded.get(None))) for name, files in sources.items()}


def _named(argument: str) -> tuple[str | None, str]:
    """A folder such as `year=2024` is no name."""
    found = None if os.path.exists(argument) else _NAMED.fullmatch(argument)
    return (found[1], found[2]) if found else (None, argument)
