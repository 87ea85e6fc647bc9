"""Reading the census as JSON Lines, Parquet and Arrow IPC."""

import io
import json
import tempfile
from functools import partial

from benchmarks.workloads.reading import (
    CENSUS,
    HEADER,
    SHARD_ROWS,
    clean_lines,
    colds_scan,
    collecting,
    duckdb_collecting,
    duckdb_grouping,
    grouping,
    in_types,
    multiply,
    reading,
    with_colds,
)

JSON_ROWS, TYPED_ROWS, TYPED_SHARDS = 400_000, 2_000_000, 1000


def census_table(rows):
    import pyarrow as pa
    from pyarrow import csv

    text = io.BytesIO((HEADER + "".join(clean_lines(rows))).encode())
    types = in_types(CENSUS, pa.int32(), None, pa.string())
    return csv.read_csv(text, convert_options=csv.ConvertOptions(column_types=types))


def census_json(folder, times=1):
    rows = census_table(JSON_ROWS).to_pylist()
    (folder / "table.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    multiply(folder, times)


def census_typed(folder, times=1):
    from pyarrow import feather, parquet

    table = census_table(TYPED_ROWS)
    parquet.write_table(table, folder / "table.parquet")
    feather.write_feather(table, folder / "table.arrow")
    for shard in range(TYPED_SHARDS):
        rows = table.slice(shard * SHARD_ROWS, SHARD_ROWS)
        parquet.write_table(rows, folder / f"part-{shard}.parquet")
        feather.write_feather(rows, folder / f"part-{shard}.arrow")
    multiply(folder, times)


def pyarrow_json(path):
    from pyarrow import json as pa_json

    return lambda: pa_json.read_json(path).num_rows


def datasets_json(path):
    import datasets

    datasets.disable_progress_bars()

    def run():
        with tempfile.TemporaryDirectory() as cache:
            return len(datasets.Dataset.from_json(str(path), cache_dir=cache, keep_in_memory=True))

    return run


def pandas_json(path):
    import pandas as pd

    return lambda: len(pd.read_json(path, lines=True, engine="pyarrow"))


def polars_scan(path):
    import polars as pl

    scans = {".jsonl": pl.scan_ndjson, ".parquet": pl.scan_parquet, ".arrow": pl.scan_ipc}
    return partial(scans[path.suffix], path)


def pyarrow_typed(path):
    import pyarrow.dataset as ds

    def run():
        files = list(map(str, path.parent.glob(path.name)))
        return ds.dataset(files, format=path.suffix[1:]).to_table().num_rows

    return run


def duckdb_any(path):
    return duckdb_collecting(f"'{path}'")


BOUND = {"polars": lambda path: collecting(polars_scan(path))}
JSON = {"pyarrow": pyarrow_json, "duckdb": duckdb_any}
IPC = {"colds": with_colds, "pyarrow": pyarrow_typed} | BOUND
PARQUET = IPC | {"duckdb": duckdb_any}

reading(
    "read-jsonl", "130 MB of census rows as JSON Lines", census_json, "table.jsonl",
    {"colds": with_colds} | JSON | {"pandas": pandas_json, "datasets": datasets_json} | BOUND,
)  # fmt: skip
reading(
    "read-jsonl-inferred", "The same file with no schema", census_json, "table.jsonl",
    {"colds": partial(with_colds, columns=None)} | JSON,
)  # fmt: skip
reading("read-parquet", "2 million census rows as Parquet", census_typed, "table.parquet", PARQUET)
reading(
    "read-parquet-group-by", "A filtered group-by over that file", census_typed, "table.parquet",
    {
        "colds": lambda path: grouping(colds_scan(path)),
        "duckdb": lambda path: duckdb_grouping(f"'{path}'"),
        "polars": lambda path: grouping(polars_scan(path)),
    },
)  # fmt: skip
reading(
    "read-parquet-shards", "1,000 Parquet files of 100 rows", census_typed, "part-*.parquet",
    PARQUET, rounds=1,
)  # fmt: skip
reading("read-ipc", "2 million census rows as Feather", census_typed, "table.arrow", IPC)
reading(
    "read-ipc-shards", "1,000 Feather files of 100 rows", census_typed, "part-*.arrow",
    IPC, rounds=1,
)  # fmt: skip
