"""`colds preview` and `colds bench`."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

import colds
from colds.cli.options import (
    AsJson,
    Augment,
    MaxErrors,
    Root,
    SchemaName,
    Sources,
    augmentations,
    local_output,
    schema_for,
    unlogged,
)
from colds.cli.terminal import emit, emit_json, note, progress, with_flags

if TYPE_CHECKING:
    from colds.schema.schema import Schema


def preview(
    sources: Sources,
    schema: SchemaName = None,
    out: Annotated[
        str, typer.Option("-o", "--out", metavar="FILE", help="The PNG file to write.")
    ] = "preview.png",
    rows: Annotated[
        int, typer.Option("-n", "--rows", min=1, max=256, metavar="N", help="How many.")
    ] = 12,
    augment: Augment = None,
    shuffle: Annotated[bool, typer.Option(help="Draw random rows, or the first.")] = True,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the order and augmentations.")] = 0,
    root: Root = None,
    max_errors: MaxErrors = 0,
) -> None:
    """Draw a batch as the model gets it."""
    path, steps = local_output(out), augmentations(augment)
    with progress("Drawing a batch"):
        loader = colds.Loader(
            sources, _fitted(sources, schema, root, max_errors), rows, shuffle=shuffle, seed=seed,
            augment=steps, root=root, max_errors=max_errors, world_size=1,
        )  # fmt: skip
        colds.preview(loader, rows=rows).save(path)
    emit(f"Wrote {out}.")


def bench(
    sources: Sources,
    schema: SchemaName = None,
    batch_size: Annotated[
        int, typer.Option("-b", "--batch-size", min=1, metavar="N", help="Rows in a batch.")
    ] = 32,
    augment: Augment = None,
    workers: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Threads. Default: one for each core.")
    ] = None,
    cache: Annotated[bool, typer.Option("--cache", help="Keep decoded pixels in memory.")] = False,
    seconds: Annotated[float, typer.Option(metavar="S", help="How long to run.")] = 3,
    as_json: AsJson = False,
    root: Root = None,
    max_errors: MaxErrors = 0,
) -> None:
    """Time the pipeline, and say which stage limits it."""
    steps = augmentations(augment)
    with progress("Timing shuffled epochs"):
        timing = colds.bench(
            sources, _fitted(sources, schema, root, max_errors), seconds=seconds, shuffle=True,
            batch_size=batch_size, augment=steps, workers=workers, cache=cache, root=root,
            max_errors=max_errors, world_size=1,
        )  # fmt: skip
    timing = replace(timing, advice=list(map(with_flags, timing.advice)))
    if as_json:
        emit_json(asdict(timing))
    else:
        emit(*repr(timing).split("\n"))


def _fitted(sources: list[str], name: str | None, root: str | None, max_errors: int) -> Schema:
    """Nothing that is fitted here is kept, so no split can get ids of its own."""
    schema = schema_for(sources, name, root)
    if not any(schema[column].needs_fit for column in schema.batched):
        return schema
    note("The schema is not fitted, so its classes and statistics come from this table.")
    with unlogged():
        return schema.fit(sources, root=root, max_errors=max_errors)
