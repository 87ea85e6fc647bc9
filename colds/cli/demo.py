"""`colds demo`."""

from __future__ import annotations

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

import colds
from colds.cli.terminal import emit, progress

_EPOCHS = 5


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path("colds-demo"),
) -> None:
    """Write a small RGB-D data set with its schema, and load it."""
    from colds.jobs.demo import SCHEMA, TABLE, write_demo

    with progress("Rendering scenes"):
        write_demo(folder)
    table, schema = folder / TABLE, folder / SCHEMA
    loader = colds.Loader(
        table, colds.Schema.load(schema), shuffle=True, epochs=_EPOCHS,
        augment=[colds.RandomFlip()], world_size=1,
    )  # fmt: skip
    features, target = loader.peek()
    emit(f"{table} has {loader.rows} scenes, and {schema} says what its columns are.", "")
    for name, array in (features | target).items():
        emit(f"  {name:12} {array.dtype!s:8} {array.shape}")
    start = time.perf_counter()
    speed = sum(len(features["rgb"]) for features, _ in loader) / (time.perf_counter() - start)
    emit("", f"{_EPOCHS} shuffled epochs: {speed:,.0f} rows a second.")
    emit("", f"Next: colds preview {shlex.join([str(table), '-s', str(schema)])}")
