"""`colds demo`."""

from __future__ import annotations

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

import colds

_EPOCHS = 5


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path("colds-demo"),
) -> None:
    """Write a small RGB-D data set with its schema, and load it."""
    from colds.jobs.demo import SCHEMA, TABLE, write_demo

    write_demo(folder)
    table, schema = folder / TABLE, folder / SCHEMA
    loader = colds.Loader(
        table, colds.Schema.load(schema), shuffle=True, epochs=_EPOCHS, augment=[colds.RandomFlip()]
    )
    features, target = loader.peek()
    print(f"{table} has {loader.rows} scenes, and {schema} says what its columns are.\n")
    for name, array in (features | target).items():
        print(f"  {name:12} {array.dtype!s:8} {array.shape}")
    start = time.perf_counter()
    rows = sum(len(features["rgb"]) for features, _ in loader)
    print(
        f"\n{_EPOCHS} shuffled epochs: {rows / (time.perf_counter() - start):,.0f} rows a second."
    )
    print(f"\nNext: colds preview {shlex.join([str(table), '-s', str(schema)])}")
