"""Reading CSV: what the checks cost beside Polars' own reader, and how they scale."""

import csv
import shutil

import numpy as np

from benchmarks.race import Workload, real_data

CENSUS = {
    "age": int, "workclass": str, "fnlwgt": int, "education": str, "education_num": int,
    "marital_status": str, "occupation": str, "relationship": str, "race": str, "sex": str,
    "capital_gain": int, "capital_loss": int, "hours": int, "country": str, "income": str,
}  # fmt: skip
CENSUS_ROWS = 1_850_000  # 200 MB
WIDE_COLUMNS, WIDE_ROWS = 20_000, 1000
SHARDS, SHARD_ROWS = 10_000, 100
DOCUMENTS = 20_000


def census_lines(rows):
    lines = (real_data() / "adult/adult.data").read_text().strip().splitlines(keepends=False)
    return [
        lines[index] + "\n" for index in np.random.default_rng(0).integers(len(lines), size=rows)
    ]


def census_files(folder):
    text = ", ".join(CENSUS) + "\n" + "".join(census_lines(CENSUS_ROWS))
    (folder / "spaced.csv").write_text(text)
    (folder / "clean.csv").write_text(text.replace(", ", ","))


def census_2gb(folder):
    census_files(folder)
    with open(folder / "large.csv", "wb") as large:
        for copy in range(10):
            with open(folder / "clean.csv", "rb") as clean:
                if copy:
                    clean.readline()
                shutil.copyfileobj(clean, large)


def census_shards(folder):
    lines = [line.replace(", ", ",") for line in census_lines(SHARDS * SHARD_ROWS)]
    for shard in range(SHARDS):
        rows = lines[shard * SHARD_ROWS : (shard + 1) * SHARD_ROWS]
        (folder / f"part-{shard}.csv").write_text(",".join(CENSUS) + "\n" + "".join(rows))


def wide_table(folder):
    values = np.random.default_rng(0).gamma(1, 5, (WIDE_ROWS, WIDE_COLUMNS))
    header = ",".join(f"gene{index}" for index in range(WIDE_COLUMNS))
    np.savetxt(folder / "wide.csv", values, "%.2f", ",", header=header, comments="")


def long_texts(folder):
    names = (real_data() / "csv/wild/titanic.csv").read_text().splitlines()[1:]
    rng = np.random.default_rng(0)
    with open(folder / "texts.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "label"])
        for number in range(DOCUMENTS):
            lines = rng.choice(names, rng.integers(10, 300))
            writer.writerow([number, "\n".join(lines), number % 2])


def colds_census(source):
    import colds

    schema = colds.Schema({n: "int32" if t is int else "string" for n, t in CENSUS.items()})
    return lambda: colds.scan(source, schema)


def polars_census(source):
    import polars as pl

    schema = {name: pl.Int32 if kind is int else pl.String for name, kind in CENSUS.items()}
    return lambda: pl.scan_csv(source, schema=schema)


def collecting(scan):
    return lambda: scan().collect().height


def grouping(scan, rows=CENSUS_ROWS):
    import polars as pl

    def run():
        adults = scan().filter(pl.col("age") > 30)
        assert adults.group_by("education").agg(pl.col("hours").mean()).collect().height == 16
        return rows

    return run


clean = Workload("read-clean", "A clean 200 MB census CSV, every column", census_files)
clean.contender("colds")(lambda folder: collecting(colds_census(folder / "clean.csv")))
clean.contender("polars")(lambda folder: collecting(polars_census(folder / "clean.csv")))

spaced = Workload("read-spaced", "The census with `, ` separators, trimmed", census_files)
spaced.contender("colds")(lambda folder: collecting(colds_census(folder / "spaced.csv")))
spaced.contender("polars, clean file")(clean.contenders["polars"])

grouped = Workload("read-group-by", "A filtered group-by over the 200 MB census", census_files)
grouped.contender("colds")(lambda folder: grouping(colds_census(folder / "clean.csv")))
grouped.contender("polars, unchecked")(lambda folder: grouping(polars_census(folder / "clean.csv")))


@grouped.contender("duckdb")
def with_duckdb(folder):
    import duckdb

    columns = {name: "INTEGER" if kind is int else "VARCHAR" for name, kind in CENSUS.items()}
    query = (
        "SELECT education, avg(hours) FROM read_csv(?, header=true, columns=?, auto_detect=false) "
        "WHERE age > 30 GROUP BY education"
    )

    def run():
        assert len(duckdb.execute(query, [str(folder / "clean.csv"), columns]).fetchall()) == 16
        return CENSUS_ROWS

    return run


streamed = Workload(
    "read-streamed", "Memory of that group-by at 2 GB", census_2gb, rounds=1, by_default=False
)
streamed.contender("colds")(
    lambda folder: grouping(colds_census(folder / "large.csv"), 10 * CENSUS_ROWS)
)
streamed.contender("colds, 200 MB")(grouped.contenders["colds"])

shards = Workload("read-shards", "10,000 CSV files of 100 rows", census_shards, rounds=1)
shards.contender("colds")(lambda folder: collecting(colds_census(folder / "part-*.csv")))
shards.contender("polars")(lambda folder: collecting(polars_census(folder / "part-*.csv")))

wide = Workload("read-wide", "20,000 float columns", wide_table, rounds=3)
texts = Workload("read-long-text", "200 MB of quoted text with line breaks", long_texts)


@wide.contender("colds")
def wide_with_colds(folder):
    import colds

    schema = colds.Schema({"genes": colds.Array(WIDE_COLUMNS)})
    return collecting(lambda: colds.scan(folder / "wide.csv", schema))


@wide.contender("polars")
def wide_with_polars(folder):
    import polars as pl

    schema = {f"gene{index}": pl.Float32 for index in range(WIDE_COLUMNS)}
    return lambda: len(pl.scan_csv(folder / "wide.csv", schema=schema).collect().to_numpy())


@wide.contender("pandas")
def wide_with_pandas(folder):
    import pandas as pd

    return lambda: len(pd.read_csv(folder / "wide.csv", dtype="float32").to_numpy())


@texts.contender("colds")
def texts_with_colds(folder):
    import colds

    schema = colds.Schema({"id": "int32", "text": "string", "label": "int32"})
    return collecting(lambda: colds.scan(folder / "texts.csv", schema))


@texts.contender("polars")
def texts_with_polars(folder):
    import polars as pl

    schema = {"id": pl.Int32, "text": pl.String, "label": pl.Int32}
    return collecting(lambda: pl.scan_csv(folder / "texts.csv", schema=schema))
