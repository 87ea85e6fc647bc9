"""`colds pack`."""

from __future__ import annotations

from typing import Annotated

import typer

import colds
from colds.cli.options import AsJson, MaxErrors, Root, Sources, is_pack, unlogged
from colds.cli.terminal import counted, emit, emit_json, progress, with_flags
from colds.errors import SchemaError


def pack(
    sources: Sources,
    out: Annotated[
        str,
        typer.Option("-o", "--out", metavar="FOLDER", help="A folder, or an s3:// or gs:// URL."),
    ],
    schema: Annotated[
        str | None,
        typer.Option(
            "-s", "--schema", metavar="FILE", help="A TOML file, a pack or a ready schema's name."
        ),
    ] = None,
    fit: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="Learn classes and statistics from this training set."),
    ] = None,
    presize: Annotated[
        bool, typer.Option("--presize", help="Store pixels at the schema's size, not the files.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that pack.")] = False,
    shard_rows: Annotated[int | None, typer.Option(metavar="N", help="Rows in a shard.")] = None,
    as_json: AsJson = False,
    root: Root = None,
    max_errors: MaxErrors = 0,
) -> None:
    """Store a table, its media and its schema as Parquet shards."""
    from rich.filesize import decimal

    # A schema that was inferred or fitted here would give each split label ids of its own.
    if schema is None and not is_pack(sources[0]):
        raise SchemaError("pack needs a schema (-s). Write one: colds infer TRAIN -o schema.toml")
    chosen = colds.Schema.load(sources[0] if schema is None else schema)
    with progress("Fitting the schema") as begin:
        if fit is not None:
            with unlogged():
                chosen = chosen.fit(fit, root=root, max_errors=max_errors)
        if waiting := [name for name in chosen.batched if chosen[name].needs_fit]:
            raise SchemaError(
                f"The schema lacks the classes or statistics of {waiting[0]!r}. Pass --fit with "
                "the training set, so that every split is encoded alike."
            )
        packed = colds.pack(
            sources, chosen, out, presize=presize, overwrite=overwrite, root=root,
            max_errors=max_errors, shard_rows=shard_rows, progress=begin("Packing rows"),
        )  # fmt: skip
    if as_json:
        emit_json(packed._asdict() | {"skipped": [with_flags(str(e)) for e in packed.skipped]})
        return
    shards = f"{counted(packed.shards, 'shard')}, {decimal(packed.size)}"
    emit(f"Packed {counted(packed.rows, 'row')} into {packed.path}: {shards}.")
