"""Reading CSV into a table. Polars, which checks nothing, is a bound; the others are peers."""

import csv
import gzip
import os
from functools import partial

import numpy as np

from benchmarks.race import Workload, real_data

CENSUS = {
    "age": int, "workclass": str, "fnlwgt": int, "education": str, "education_num": int,
    "marital_status": str, "occupation": str, "relationship": str, "race": str, "sex": str,
    "capital_gain": int, "capital_loss": int, "hours": int, "country": str, "income": str,
}  # fmt: skip
HEADER = ",".join(CENSUS) + "\n"
CENSUS_ROWS = 1_850_000  # 200 MB
UNTIDY_ROWS = 700_000
WIDE_COLUMNS, WIDE_ROWS = 20_000, 1000
SHARDS, SHARD_ROWS = 10_000, 100
DOCUMENTS = 20_000
GROUP_BY = "SELECT education, avg(hours), count(*) FROM t WHERE age > 30 GROUP BY education"


def census_lines(rows):
    lines = (real_data() / "adult/adult.data").read_text().strip().splitlines(keepends=False)
    return [
        lines[index] + "\n" for index in np.random.default_rng(0).integers(len(lines), size=rows)
    ]


def clean_lines(rows):
    return [line.replace(", ", ",") for line in census_lines(rows)]


def multiply(folder, times):
    """Each file `times` times over, as links. `every` finds them."""
    for file in [file for file in folder.iterdir() if not file.name.startswith((".", "copy"))]:
        for copy in range(1, times):
            link = folder / f"copy{copy}-{file.name}"
            link.unlink(missing_ok=True)
            os.link(file, link)


def every(path):
    return path.with_name("*" + path.name)


def census_files(folder, times=1):
    text = "".join(census_lines(CENSUS_ROWS))
    (folder / "spaced.csv").write_text(HEADER.replace(",", ", ") + text)
    multiply(folder, times)
    with open(folder / "clean.csv", "w") as file:  # one file, to show that it is streamed
        file.writelines([HEADER, *[text.replace(", ", ",")] * times])


def untidy_files(folder, times=1):
    lines = clean_lines(UNTIDY_ROWS)

    def write(name, rows, **options):
        (folder / name).write_text(HEADER + "".join(rows), **options)

    write("gaps.csv", (line + ("\n" if n % 50 else "# a note\n") for n, line in enumerate(lines)))
    write("bad.csv", (line + "cut,off\n" * (n % 5000 == 4999) for n, line in enumerate(lines)))
    write("escaped.csv", (line.replace(",Private,", ',"Private, \\"A\\"",') for line in lines))
    write("utf16.csv", lines, encoding="utf-16")
    write("cp1252.csv", (line.replace("Private", "Privé") for line in lines), encoding="cp1252")
    (folder / "packed.csv.gz").write_bytes(gzip.compress((HEADER + "".join(lines)).encode(), 6))
    numbers = np.random.default_rng(0).normal(0, 50, (UNTIDY_ROWS // 10, 10))
    rows = "".join(("%10.4f" * 10 + "\n") % tuple(row) for row in numbers.tolist())
    (folder / "aligned.txt").write_text(rows * 10)
    multiply(folder, times)


def census_shards(folder, times=1):
    lines = clean_lines(SHARDS * SHARD_ROWS)
    for shard in range(SHARDS):
        rows = lines[shard * SHARD_ROWS : (shard + 1) * SHARD_ROWS]
        (folder / f"part-{shard}.csv").write_text(HEADER + "".join(rows))
    multiply(folder, times)


def wide_table(folder, times=1):
    values = np.random.default_rng(0).gamma(1, 5, (WIDE_ROWS, WIDE_COLUMNS))
    header = ",".join(f"gene{index}" for index in range(WIDE_COLUMNS))
    np.savetxt(folder / "wide.csv", values, "%.2f", ",", header=header, comments="")
    multiply(folder, times)


def long_texts(folder, times=1):
    names = (real_data() / "csv/wild/titanic.csv").read_text().splitlines()[1:]
    rng = np.random.default_rng(0)
    with open(folder / "texts.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "label"])
        for number in range(DOCUMENTS):
            lines = [names[index] for index in rng.integers(len(names), size=rng.integers(10, 300))]
            writer.writerow([number, "\n".join(lines), number % 2])
    multiply(folder, times)


def in_types(columns, integer, real, text):
    return {name: {int: integer, float: real, str: text}[kind] for name, kind in columns.items()}


def colds_scan(path, columns=CENSUS, max_errors=0, **options):
    """The function that scans, with no schema if `columns` is None."""
    import logging

    import colds

    logging.getLogger("colds").disabled = True
    schema = columns and colds.Schema(in_types(columns, "int32", "float32", "string"), **options)
    return lambda: colds.scan(every(path), schema, max_errors=max_errors)


def polars_scan(path, columns=CENSUS):
    import polars as pl

    return lambda: pl.scan_csv(path, schema=in_types(columns, pl.Int32, pl.Float32, pl.String))


def collecting(scan):
    return lambda: scan().collect().height


def grouping(scan):
    import polars as pl

    def run():
        adults = scan().filter(pl.col("age") > 30)
        groups = adults.group_by("education").agg(pl.col("hours").mean(), pl.len()).collect()
        return groups["len"].sum()

    return run


def with_colds(path, columns=CENSUS, **options):
    return collecting(colds_scan(path, columns, **options))


def with_polars(path, columns=CENSUS):
    return collecting(polars_scan(path, columns))


def with_pyarrow(path, columns=CENSUS, encoding="utf8", **parsing):
    import pyarrow as pa
    from pyarrow import csv as pa_csv

    types = in_types(columns or {}, pa.int32(), pa.float32(), pa.string())
    options = (
        pa_csv.ReadOptions(encoding=encoding, block_size=2**22),
        pa_csv.ParseOptions(**parsing),
        pa_csv.ConvertOptions(column_types=types),
    )
    return lambda: pa_csv.read_csv(path, *options).num_rows


def with_pandas(path, columns=CENSUS, **options):
    """Its own parser: with `engine="pyarrow"` it is PyArrow, and then a conversion."""
    import pandas as pd

    dtype = columns and in_types(columns, "int32", "float32", "category")
    return lambda: len(pd.read_csv(path, dtype=dtype, **options))


def duckdb_table(path, columns=CENSUS, options=""):
    if columns is None:
        return f"read_csv('{path}')"
    types = in_types(columns, "INTEGER", "FLOAT", "VARCHAR")
    return f"read_csv('{path}', header=true, columns={types}, auto_detect=false{options})"


def duckdb_collecting(table):
    import duckdb

    return lambda: duckdb.sql(f"FROM {table}").to_arrow_table().num_rows


def duckdb_grouping(table):
    import duckdb

    query = GROUP_BY.replace("FROM t", f"FROM {table}")
    return lambda: sum(row[-1] for row in duckdb.sql(query).fetchall())


def with_duckdb(path, columns=CENSUS, options=""):
    return duckdb_collecting(duckdb_table(path, columns, options))


def reading(name, title, prepare, file, contenders, rounds=3):
    """Each contender's setup takes the path of `file`."""
    workload = Workload(name, title, prepare, rounds=rounds)
    for contender, setup in contenders.items():
        workload.contender(contender)(lambda folder, setup=setup: setup(folder / file))


def pyarrow_trimming(path):
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as pa_csv

    reading = pa_csv.ReadOptions(column_names=list(CENSUS), skip_rows=1, block_size=2**22)
    types = pa_csv.ConvertOptions(column_types=in_types(CENSUS, pa.int32(), None, pa.string()))

    def run():
        table = pa_csv.read_csv(path, reading, convert_options=types)
        texts = [pc.ascii_trim_whitespace(table[n]) for n, kind in CENSUS.items() if kind is str]
        return len(texts[0])

    return run


def pyarrow_shards(path):
    import pyarrow as pa
    import pyarrow.dataset as ds

    schema = pa.schema(in_types(CENSUS, pa.int32(), None, pa.string()))
    return lambda: ds.dataset(path.parent, schema, "csv").to_table().num_rows


def colds_wide(path):
    import colds

    schema = colds.Schema({"genes": colds.Array(WIDE_COLUMNS)})
    return collecting(lambda: colds.scan(every(path), schema))


def polars_wide(path):
    scan = polars_scan(path, GENES)
    return lambda: len(scan().collect().to_numpy())


def pandas_wide(path, **options):
    import pandas as pd

    return lambda: len(pd.read_csv(path, low_memory=False, **options).to_numpy())


def skip(row):
    return "skip"


GENES = {f"gene{index}": float for index in range(WIDE_COLUMNS)}
TEXTS = {"id": int, "text": str, "label": int}
ALIGNED = dict.fromkeys("abcdefghij", float)
USUAL = {"colds": with_colds, "pyarrow": with_pyarrow, "duckdb": with_duckdb}

reading(
    "read-clean", "A clean 200 MB census CSV, every column", census_files, "clean.csv",
    USUAL | {"pandas": with_pandas, "polars": with_polars},
)  # fmt: skip
reading(
    "read-inferred", "The same file with no schema", census_files, "clean.csv",
    {name: partial(setup, columns=None) for name, setup in USUAL.items()},
)  # fmt: skip
reading(
    "read-spaced", "The census with `, ` separators, trimmed", census_files, "spaced.csv",
    {
        "colds": with_colds,
        "pyarrow": pyarrow_trimming,
        "pandas": partial(with_pandas, skipinitialspace=True),
        "polars, clean file": lambda path: with_polars(path.with_name("clean.csv")),
    },
)  # fmt: skip
reading(
    "read-group-by", "A filtered group-by over the 200 MB census", census_files, "clean.csv",
    {
        "colds": lambda path: grouping(colds_scan(path)),
        "duckdb": lambda path: duckdb_grouping(duckdb_table(path)),
        "polars, unchecked": lambda path: grouping(polars_scan(path)),
    },
)  # fmt: skip
reading(
    "read-gaps", "A blank line or a comment after each census row", untidy_files, "gaps.csv",
    {
        "colds": partial(with_colds, comment="#"),
        "pyarrow": partial(with_pyarrow, invalid_row_handler=skip),
        "duckdb": partial(with_duckdb, options=", comment='#'"),
        "pandas": partial(with_pandas, comment="#"),
    },
)  # fmt: skip
reading(
    "read-bad-rows", "One short row in 5,000, skipped", untidy_files, "bad.csv",
    {
        "colds": partial(with_colds, max_errors=10_000),
        "pyarrow": partial(with_pyarrow, invalid_row_handler=skip),
        "duckdb": partial(with_duckdb, options=", ignore_errors=true"),
    },
)  # fmt: skip
reading(
    "read-escaped", "Quotes escaped by backslashes, in most rows", untidy_files, "escaped.csv",
    {
        "colds": partial(with_colds, escape="\\"),
        "pyarrow": partial(with_pyarrow, escape_char="\\"),
        "duckdb": partial(with_duckdb, options=", escape='\\'"),
    },
)  # fmt: skip
reading(
    "read-aligned", "Ten floats a row, aligned with spaces", untidy_files, "aligned.txt",
    {
        "colds": partial(with_colds, columns=ALIGNED, separator="whitespace", header=False),
        "pandas": partial(with_pandas, columns=ALIGNED, sep=r"\s+", names=list(ALIGNED)),
    },
)  # fmt: skip
reading("read-gzip", "The census, gzipped", untidy_files, "packed.csv.gz", USUAL)
reading(
    "read-utf16", "The census in UTF-16", untidy_files, "utf16.csv",
    {
        "colds": with_colds,
        "pyarrow": partial(with_pyarrow, encoding="utf-16"),
        "pandas": partial(with_pandas, encoding="utf-16"),
    },
)  # fmt: skip
reading(
    "read-cp1252", "The census in Windows' encoding, with accents", untidy_files, "cp1252.csv",
    {
        "colds": partial(with_colds, encoding="cp1252"),
        "pyarrow": partial(with_pyarrow, encoding="cp1252"),
        "pandas": partial(with_pandas, encoding="cp1252"),
    },
)  # fmt: skip
reading(
    "read-shards", "10,000 CSV files of 100 rows", census_shards, "part-*.csv",
    USUAL | {"pyarrow": pyarrow_shards, "polars": with_polars}, rounds=1,
)  # fmt: skip
reading(
    "read-wide", "20,000 float columns, as one array", wide_table, "wide.csv",
    {"colds": colds_wide, "pandas": partial(pandas_wide, dtype="float32"), "polars": polars_wide},
)  # fmt: skip
reading(
    "read-wide-inferred", "The 20,000 columns with no schema", wide_table, "wide.csv",
    {"colds": partial(with_colds, columns=None), "pandas": pandas_wide}, rounds=1,
)  # fmt: skip
reading(
    "read-long-text", "200 MB of quoted text with line breaks", long_texts, "texts.csv",
    {
        "colds": partial(with_colds, columns=TEXTS),
        "pyarrow": partial(with_pyarrow, columns=TEXTS, newlines_in_values=True),
        "duckdb": partial(with_duckdb, columns=TEXTS),
        "polars": partial(with_polars, columns=TEXTS),
    },
)  # fmt: skip
