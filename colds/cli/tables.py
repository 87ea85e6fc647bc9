"""`colds infer` and `colds head`."""

from __future__ import annotations

import sys
import tomllib
from typing import TYPE_CHECKING, Annotated, Any

import typer

import colds
from colds.cli.options import (
    MaxErrors,
    Root,
    SchemaName,
    Sources,
    is_pack,
    local_output,
    naming_csv_options,
)
from colds.cli.terminal import counted, emit_document, emit_table, note, progress
from colds.errors import SchemaError

if TYPE_CHECKING:
    from colds.schema.schema import Schema


def infer(
    sources: Sources,
    target: Annotated[
        list[str] | None,
        typer.Option("-t", "--target", metavar="COLUMN", help="What to predict. May be repeated."),
    ] = None,
    out: Annotated[
        str | None, typer.Option("-o", "--out", metavar="FILE", help="Write it to this file.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    csv: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OPTION=VALUE",
            help="A CSV option not to guess, such as header=false. May be repeated.",
        ),
    ] = None,
    root: Root = None,
    max_errors: MaxErrors = 0,
) -> None:
    """Propose a schema, with the reason for each choice."""
    from colds import files
    from colds.jobs.infer import propose
    from colds.schema.csv_options import CsvOptions

    path = None if out is None else local_output(out)
    if path and path.exists() and not overwrite:
        raise SchemaError(f"{out} is there already and may hold your edits. Pass --overwrite.")
    options = dict(map(_csv_option, csv or ()))
    CsvOptions(**options)
    targets = target[0] if target and len(target) == 1 else target
    with progress("Reading the table"), naming_csv_options():
        proposal = propose(sources, targets, root=root, max_errors=max_errors, **options)
    content = proposal.to_toml().encode()
    if path is None:
        emit_document(content.splitlines(keepends=True))
        return
    if path.exists() and any(map(path.samefile, _local_files(sources))):
        raise SchemaError(f"{out} is the table itself. Name a .toml file.")
    with files.replacing(path) as temporary:
        temporary.write_bytes(content)
    note(f"Wrote {out}, with {counted(len(proposal.schema), 'column')}. Review it before use.")


def _local_files(sources: list[str]) -> list[str]:
    from colds import files

    return [file for each in sources for file in files.list_files(each) if not files.is_url(file)]


def _csv_option(text: str) -> tuple[str, Any]:
    """The value is TOML, where text may go without its quotes."""
    name, equals, value = text.partition("=")
    if not equals:
        raise SchemaError(f"--csv takes OPTION=VALUE, such as header=false, not {text!r}.")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        parsed = value.replace("\\t", "\t")
    return name, [parsed] if name == "na" and not isinstance(parsed, list) else parsed


def head(
    sources: Sources,
    schema: SchemaName = None,
    rows: Annotated[int, typer.Option("-n", "--rows", min=0, metavar="N", help="How many.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    root: Root = None,
    max_errors: MaxErrors = 0,
) -> None:
    """Print the first rows as the schema reads them."""
    from colds.cli.sql import emit_as
    from colds.jobs.query import as_written
    from colds.table.scan import lazy_table
    from colds.table.sources import open_table

    with progress("Reading the table"):
        found = _for_first(rows, sources, root) if schema is None else colds.Schema.load(schema)
        table = open_table(sources, found, root).for_first_rows()
        frame = as_written(lazy_table(table, max_errors=max_errors).head(rows), table).collect()
    if as_json:
        emit_as(frame.lazy(), ".jsonl")
    else:
        emit_table(frame)


def _for_first(rows: int, sources: list[str], root: str | None) -> Schema:
    from colds.jobs.infer import propose

    # Bad rows are reported, or skipped, when they are read.
    with naming_csv_options():
        schema = propose(sources, root=root, max_errors=sys.maxsize, first_rows=rows).schema
    if not is_pack(sources[0]):
        note("No -s was given, so the schema is inferred from the first rows; see `colds infer`.")
    return schema
