"""Looking at a table that has no schema: `infer`, and commands, each in a new process."""

import os
import subprocess
import sys

import numpy as np

from benchmarks.race import CACHE
from benchmarks.workloads.reading import (
    CENSUS_ROWS,
    GROUP_BY,
    WIDE_ROWS,
    census_files,
    every,
    multiply,
    reading,
    wide_table,
)

EVENTS, FACES = 1_000_000, 15_000


def running(*arguments, rows=1):
    """With compiled modules, as after an installation; the untimed round writes them."""
    variables = os.environ | {"PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)

    def run():
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=variables)
        return rows

    return run


def census_rows(path):
    return CENSUS_ROWS * round(path.stat().st_size / 200e6)


def event_log(folder, times=1):
    import polars as pl

    rng = np.random.default_rng(0)
    moments = np.datetime64("2020-01-01", "ms") + 1000 * rng.integers(10**8, size=EVENTS)
    events = {
        "id": np.arange(EVENTS),
        "at": moments,
        "day": moments.astype("datetime64[D]"),
        "price": rng.gamma(2, 30, EVENTS).round(2),
        "score": rng.random(EVENTS),
        "paid": rng.random(EVENTS) < 0.5,
        "user": "u" + pl.Series(rng.integers(10**5, size=EVENTS)).cast(pl.String),
    }
    pl.DataFrame(events).write_csv(folder / "events.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    multiply(folder, times)


def pixel_cells(folder, times=1):
    faces = np.random.default_rng(0).integers(256, size=(FACES // 10, 48 * 48)).tolist()
    rows = "".join(f"{face[0] % 7},{' '.join(map(str, face))}\n" for face in faces)
    (folder / "faces.csv").write_text("emotion,pixels\n" + rows * 10)
    multiply(folder, times)


def inferring(name, title, prepare, file, rows, peers):
    """`rows(path)` counts one file's rows."""

    def with_colds(path):
        import colds

        total = rows(path) * len([*path.parent.glob(every(path).name)])
        return lambda: colds.infer(every(path)) and total

    reading(name, title, prepare, file, {"colds": with_colds} | peers)


def pyarrow_profile(path):
    """As `infer` finds: types from every row, each number's range, and the classes."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    def run():
        table = csv.read_csv(path, convert_options=csv.ConvertOptions(auto_dict_encode=True))
        for column in table.columns:
            (pc.unique if pa.types.is_dictionary(column.type) else len)(column)
            (pc.min_max if pa.types.is_primitive(column.type) else len)(column)
        return table.num_rows

    return run


def duckdb_types(rows):
    """Types alone, from every row."""

    def setup(path):
        import duckdb

        query = f"DESCRIBE FROM read_csv('{path}', sample_size=-1)"
        return lambda: duckdb.sql(query).fetchall() and rows

    return setup


def pandas_ranges(path):
    import pandas as pd

    def run():
        frame = pd.read_csv(path, low_memory=False)
        if "pixels" in frame:
            values = np.stack([np.fromstring(cell, int, sep=" ") for cell in frame["pixels"]])
        else:
            values = frame.to_numpy()
        return len(values) if values.min() <= values.max() else 0

    return run


def duckdb_command(query, rows=1):
    code = "import duckdb, sys; t = duckdb.read_csv(sys.argv[1]); print(duckdb.sql(sys.argv[2]))"
    return lambda path: running("-c", code, path, query, rows=rows)


inferring(
    "infer-census", "A schema from every row of the 200 MB census", census_files, "clean.csv",
    census_rows, {"pyarrow": pyarrow_profile},
)  # fmt: skip
inferring(
    "infer-events", "A schema for a million rows of times, floats and ids", event_log, "events.csv",
    lambda _: EVENTS, {"pyarrow": pyarrow_profile, "duckdb, types alone": duckdb_types(EVENTS)},
)  # fmt: skip
inferring(
    "infer-pixels", "A schema for 15,000 cells of 2,304 pixels", pixel_cells, "faces.csv",
    lambda _: FACES, {"pandas": pandas_ranges},
)  # fmt: skip
inferring(
    "infer-wide", "A schema for 20,000 float columns", wide_table, "wide.csv",
    lambda _: WIDE_ROWS, {"pandas": pandas_ranges},
)  # fmt: skip
reading(
    "cli-sql", "A query with no schema, in a new process", census_files, "clean.csv",
    {
        "colds": lambda path: running(
            "-m", "colds", "sql", GROUP_BY, f"t={path}", rows=census_rows(path)
        ),
        "DuckDB": duckdb_command(GROUP_BY, CENSUS_ROWS),
    },
)  # fmt: skip
reading(
    "cli-head", "Ten rows with no schema, in a new process", census_files, "clean.csv",
    {
        "colds": lambda path: running("-m", "colds", "head", path, rows=10),
        "DuckDB": duckdb_command("FROM t LIMIT 10", 10),
    },
)  # fmt: skip
