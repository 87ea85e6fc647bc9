"""`features`, splits, windows, joins, folders and IDX files.

Splits and windows start from a table in memory, in each contender's own library.
"""

import gzip
import os
import struct

import numpy as np

from benchmarks.race import Workload, delivered, real_data
from benchmarks.workloads.images import CORES
from benchmarks.workloads.reading import HEADER, clean_lines

BATCH = 256
WINDOW, HORIZON = 48, 4
FOLDS = 5
JOIN = """
    SELECT price, quantity, age, region, returned
    FROM orders JOIN customers ON orders.customer = customers.id WHERE age >= 20
"""


# Features: a CSV file to a float32 matrix, with numbers standardized and text one-hot.


def _write_census(folder, rows, times):
    (folder / "table.csv").write_text(HEADER + "".join(clean_lines(rows)) * times)


def census_to_encode(folder, times=1):
    _write_census(folder, 400_000, times)


def few_rows_to_encode(folder):
    _write_census(folder, 150, 1)


def classes_to_encode(folder, times=1):
    shops = np.random.default_rng(0).permutation(15_000) % 3000
    lines = "".join(f"shop-{shop},{shop % 89},{shop % 2}\n" for shop in shops.tolist())
    (folder / "table.csv").write_text("shop,price,income\n" + lines * times)


def columns_to_encode(folder):
    values = np.random.default_rng(0).normal(size=(1000, 2000)).round(4)
    lines = "".join(",".join(map(str, [*row, row[0] > 0])) + "\n" for row in values.tolist())
    header = ",".join(f"gene{index}" for index in range(2000))
    (folder / "table.csv").write_text(f"{header},income\n" + lines)


def _numbers_and_texts(folder):
    with open(folder / "table.csv") as file:
        names, cells = (file.readline().split(",")[:-1] for _ in range(2))
    texts = [name for name, cell in zip(names, cells, strict=True) if cell.strip("-.0123456789e")]
    return [name for name in names if name not in texts], texts


def _colds_features(folder):
    import polars as pl

    import colds

    numbers, texts = _numbers_and_texts(folder)
    kinds = dict.fromkeys(numbers, colds.Column(normalize="standard"))
    kinds |= dict.fromkeys(texts, colds.Label(one_hot=True))
    schema = colds.Schema(kinds | {"income": colds.Label()}, target="income")

    def run():
        path = folder / "table.csv"
        inputs, _ = pl.collect_all(colds.features(path, schema.fit(path)))
        return len(inputs.to_numpy())

    return run


def _pandas_reader(folder):
    import pandas as pd

    numbers, texts = _numbers_and_texts(folder)
    dtypes = dict.fromkeys(numbers, "float32") | dict.fromkeys([*texts, "income"], "category")
    return numbers, texts, lambda: pd.read_csv(folder / "table.csv", dtype=dtypes)


def _pandas_features(folder):
    import pandas as pd

    numbers, texts, read = _pandas_reader(folder)

    def run():
        table = read()
        values = table[numbers].to_numpy()
        parts = [(values - values.mean(0)) / np.maximum(values.std(0), 1e-9)]
        parts += [pd.get_dummies(table[name]).to_numpy() for name in texts]
        inputs, _ = np.hstack(parts, dtype=np.float32), table["income"].cat.codes
        return len(inputs)

    return run


def _sklearn_features(folder):
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers, texts, read = _pandas_reader(folder)
    one_hot = OneHotEncoder(sparse_output=False, dtype=np.float32)
    encoder = make_column_transformer((StandardScaler(), numbers), (one_hot, texts))
    return lambda: len(encoder.fit_transform(read()))


for name, title, prepare in [
    ("features", "400,000 census rows fitted and one-hot encoded", census_to_encode),
    ("features-tiny", "150 census rows fitted and one-hot encoded", few_rows_to_encode),
    ("features-classes", "15,000 rows one-hot encoded over 3,000 classes", classes_to_encode),
    ("features-wide", "1,000 rows of 2,000 columns standardized", columns_to_encode),
]:
    workload = Workload(name, title, prepare, rounds=2)
    workload.contender("colds")(_colds_features)
    workload.contender("pandas")(_pandas_features)
    workload.contender("scikit-learn")(_sklearn_features)


# Splits: every part's rows, gathered.


def _write_visits(folder, rows):
    import polars as pl

    rng = np.random.default_rng(0)
    columns = {
        "ward": rng.zipf(1.5, rows) % 10,
        "patient": rng.integers(rows // 200 + 10, size=rows),
        "case": rng.integers(int(rows / 1.6), size=rows),
        "time": rng.integers(10**15, size=rows).astype("datetime64[us]"),
        **{f"x{index}": rng.random(rows, np.float32) for index in range(4)},
    }
    named = (pl.format(name + "-{}", name).alias(name) for name in ("ward", "patient"))
    pl.DataFrame(columns).with_columns(named).write_parquet(folder / "table.parquet")


def visits(folder, times=1):
    _write_visits(folder, 2_000_000 * times)


def few_visits(folder):
    _write_visits(folder, 150)


def _colds_parts(folds=False, **options):
    def setup(folder):
        import polars as pl

        import colds

        table = pl.read_parquet(folder / "table.parquet")

        def run():
            if folds:
                pairs = colds.folds(table, FOLDS, **options)
            else:
                pairs = [colds.split(table, [0.8, 0.2], **options)]
            return max(sum(map(len, pl.collect_all(pair))) for pair in pairs)

        return run

    return setup


def _sklearn_parts(splitter, stratify=None, group=None, **options):
    """Text keys are made numbers first, which saves scikit-learn most of its time."""

    def setup(folder):
        import pandas as pd
        from sklearn import model_selection

        table = pd.read_parquet(folder / "table.parquet")
        chosen = getattr(model_selection, splitter)(**options)

        def run():
            keys = [name and table[name].factorize()[0] for name in (stratify, group)]
            pairs = chosen.split(table, *keys)
            return max(sum(len(table.take(rows)) for rows in pair) for pair in pairs)

        return run

    return setup


def _pandas_by_time(folder):
    import pandas as pd

    table = pd.read_parquet(folder / "table.parquet")

    def run():
        early = table["time"] <= table["time"].quantile(0.8)
        return len(table[early]) + len(table[~early])

    return run


def _pandas_by_class(name):
    """scikit-learn refuses a test set with fewer rows than there are classes."""

    def setup(folder):
        import pandas as pd

        table = pd.read_parquet(folder / "table.parquet")

        def run():
            rng = np.random.default_rng(0)
            shuffled = table[name].take(rng.permutation(len(table)))
            tested = shuffled.sort_values(kind="stable").index[::5]
            return len(table.drop(tested)) + len(table.take(tested))

        return run

    return setup


ONCE = {"n_splits": 1, "test_size": 0.2, "random_state": 0}
FOLDED = {"n_splits": FOLDS, "shuffle": True, "random_state": 0}
for name, title, prepare, keys, splitter in [
    ("split", "2 million rows split 80:20", visits, {}, "ShuffleSplit"),
    ("split-tiny", "150 rows split 80:20", few_visits, {}, "ShuffleSplit"),
    (
        "split-stratify",
        "2 million rows by 10 classes",
        visits,
        {"stratify": "ward"},
        "StratifiedShuffleSplit",
    ),
    (
        "split-group",
        "2 million rows by 10,000 groups",
        visits,
        {"group": "patient"},
        "GroupShuffleSplit",
    ),
    (
        "split-groups",
        "2 million rows by a million groups",
        visits,
        {"group": "case"},
        "GroupShuffleSplit",
    ),
]:
    workload = Workload(name, title, prepare, rounds=3, tenfold=not keys)
    workload.contender("colds")(_colds_parts(**keys))
    workload.contender("scikit-learn")(_sklearn_parts(splitter, **keys, **ONCE))

rare = Workload(
    "split-classes", "2 million rows by a million classes", visits, rounds=3, tenfold=False
)
rare.contender("colds")(_colds_parts(stratify="case"))
rare.contender("pandas")(_pandas_by_class("case"))

by_time = Workload("split-time", "2 million rows by time", visits, rounds=3)
by_time.contender("colds")(_colds_parts(order_by="time"))
by_time.contender("pandas")(_pandas_by_time)

BOTH = {"stratify": "ward", "group": "patient"}
folded = Workload(
    "folds", "5 folds by 10,000 groups and 10 classes", visits, rounds=1, tenfold=False
)
folded.contender("colds")(_colds_parts(folds=True, **BOTH))
folded.contender("scikit-learn")(_sklearn_parts("StratifiedGroupKFold", **BOTH, **FOLDED))


# Windows: readings to shuffled batches of runs and the values that follow them.


def _write_readings(folder, meters, hours):
    import polars as pl

    columns = {
        "meter": np.tile(np.arange(meters), hours),
        "hour": np.arange(hours).repeat(meters),
        "load": np.random.default_rng(0).random(meters * hours, np.float32),
    }
    pl.DataFrame(columns).write_parquet(folder / "table.parquet")


def one_series(folder, times=1):
    _write_readings(folder, 1, 1_000_000 * times)


def many_series(folder):
    _write_readings(folder, 10_000, 150)


def _colds_windows(**keys):
    def setup(folder):
        import polars as pl

        import colds

        table = pl.read_parquet(folder / "table.parquet")
        kinds = {"load": colds.Array(WINDOW), "load_next": colds.Array(HORIZON)}
        schema = colds.Schema(kinds, target="load_next")

        def start():
            runs = colds.windows(table, "load", WINDOW, horizon=HORIZON, **keys)
            return colds.Loader(runs, schema, BATCH, shuffle=True)

        return delivered(start)

    return setup


def _numpy_windows(grouped):
    def setup(folder):
        import pandas as pd

        table = pd.read_parquet(folder / "table.parquet")
        span = WINDOW + HORIZON

        def start():
            rows = table.sort_values(["meter", "hour"]) if grouped else table
            meters = rows["meter"].to_numpy()
            starts = np.flatnonzero(meters[: 1 - span] == meters[span - 1 :])
            np.random.default_rng(0).shuffle(starts)
            runs = np.lib.stride_tricks.sliding_window_view(rows["load"].to_numpy(), span)
            for first in range(0, len(starts), BATCH):
                some = starts[first : first + BATCH]
                yield runs[some, :WINDOW], runs[some, WINDOW:]

        return delivered(start)

    return setup


def _tf_series(folder):
    """A fiftieth of the readings, since these peers take minutes for all."""
    import pandas as pd

    loads = pd.read_parquet(folder / "table.parquet")["load"].to_numpy()
    return loads[: len(loads) // 50]


def _halves(runs):
    return runs[:, :WINDOW], runs[:, WINDOW:]


series = Workload("windows", "A million readings to shuffled runs of 48", one_series, rounds=3)
series.contender("colds")(_colds_windows())
series.contender("NumPy")(_numpy_windows(grouped=False))


@series.contender("Keras")
def _(folder):
    from keras.utils import timeseries_dataset_from_array as runs_of

    loads, span = _tf_series(folder), WINDOW + HORIZON
    return delivered(
        lambda: runs_of(loads, None, span, batch_size=BATCH, shuffle=True).map(_halves)
    )


@series.contender("tf.data")
def _(folder):
    import tensorflow as tf

    loads, span = _tf_series(folder), WINDOW + HORIZON

    def start():
        windows = tf.data.Dataset.from_tensor_slices(loads).window(span, 1, drop_remainder=True)
        runs = windows.flat_map(lambda window: window.batch(span)).shuffle(len(loads))
        return runs.batch(BATCH).map(_halves).prefetch(tf.data.AUTOTUNE)

    return delivered(start)


meters = Workload(
    "windows-groups", "Shuffled runs of 48 in 10,000 mingled series", many_series, rounds=3
)
meters.contender("colds")(_colds_windows(group="meter", order_by="hour"))
meters.contender("NumPy")(_numpy_windows(grouped=True))


# A join of two Parquet files to shuffled batches.


def orders(folder, times=1):
    import polars as pl

    rng, rows, people = np.random.default_rng(0), 2_000_000 * times, 100_000 * times
    pl.DataFrame(
        {
            "customer": rng.integers(people, size=rows),
            "price": rng.lognormal(3, 1, rows).round(2),
            "quantity": rng.integers(1, 10, rows),
            "returned": rng.random(rows) < 0.1,
        }
    ).write_parquet(folder / "orders.parquet")
    pl.DataFrame(
        {
            "id": rng.permutation(people),
            "age": rng.integers(18, 90, people),
            "region": rng.choice(REGIONS, people),
        }
    ).write_parquet(folder / "customers.parquet")


REGIONS = [f"region-{number:02d}" for number in range(50)]
joined = Workload("sql-join", "2 million orders joined to customers, to batches", orders, rounds=3)


@joined.contender("colds")
def _(folder):
    import colds

    kinds = dict.fromkeys(["price", "quantity", "age"], "float32")
    kinds |= {"region": colds.Label(classes=REGIONS), "returned": "bool"}
    schema = colds.Schema(kinds, target="returned")
    tables = {name: folder / f"{name}.parquet" for name in ("orders", "customers")}
    return delivered(lambda: colds.Loader(colds.sql(JOIN, **tables), schema, BATCH, shuffle=True))


def _duckdb_join(order):
    def setup(folder):
        import duckdb

        database = duckdb.connect()
        database.execute(f"CREATE TYPE regions AS ENUM {tuple(REGIONS)}")
        for name in ("orders", "customers"):
            database.read_parquet(str(folder / f"{name}.parquet")).create_view(name)
        query = f"""
            SELECT price::FLOAT, quantity::FLOAT, age::FLOAT, enum_code(region::regions), returned
            FROM ({JOIN}) {order}
        """

        def start():
            columns = list(database.sql(query).fetchnumpy().values())
            shuffle = np.random.default_rng(0).permutation(len(columns[0]))
            columns = [column.take(shuffle) for column in columns]
            for first in range(0, len(shuffle), BATCH):
                yield [column[first : first + BATCH] for column in columns]

        return delivered(start)

    return setup


joined.contender("DuckDB")(_duckdb_join(""))
joined.contender("DuckDB, repeatable")(_duckdb_join("ORDER BY ALL"))


# Folders and IDX files


def class_folders(folder, times=1):
    """Nothing opens the files, so they are empty links."""
    for label in range(100 * times):
        place = folder / "images" / f"n{label:08d}"
        place.mkdir(parents=True, exist_ok=True)
        first, *others = (place / f"{place.name}_{number}.JPEG" for number in range(1000))
        first.touch()
        for other in others:
            other.unlink(missing_ok=True)
            other.hardlink_to(first)


listing = Workload("scan-folder", "100,000 files in 100 class folders", class_folders, rounds=1)


@listing.contender("colds")
def _(folder):
    import colds

    return lambda: colds.scan_folder(folder / "images").collect().height


@listing.contender("torchvision")
def _(folder):
    from torchvision.datasets import ImageFolder

    return lambda: len(ImageFolder(folder / "images"))


@listing.contender("datasets")
def _(folder):
    """A tenth of the folders, since it takes a minute for all."""
    import tempfile

    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HOME=str(folder / "hf"))
    import datasets

    datasets.disable_progress_bars()
    files = str(folder / "images/n0000000*/*")

    def run():
        with tempfile.TemporaryDirectory() as cache:
            loaded = datasets.load_dataset("imagefolder", data_files=files, cache_dir=cache)
            return len(loaded["train"])

    return run


def idx_files(folder, times=1):
    """MNIST's test set, as often as makes its training set's size; torchvision needs both."""
    raw = folder / "MNIST/raw"
    raw.mkdir(parents=True, exist_ok=True)
    for name, header in {"images-idx3-ubyte": 16, "labels-idx1-ubyte": 8}.items():
        content = gzip.decompress((real_data() / f"mnist/t10k-{name}.gz").read_bytes())
        start = content[:4] + struct.pack(">I", 60_000 * times) + content[8:header]
        (raw / f"t10k-{name}").write_bytes(content)
        (raw / f"train-{name}").write_bytes(start + content[header:] * 6 * times)


digits = Workload("scan-idx", "MNIST's IDX files to shuffled float32 batches", idx_files, rounds=2)


@digits.contender("colds")
def _(folder):
    import colds

    paths = [folder / f"MNIST/raw/train-{name}-ubyte" for name in ("images-idx3", "labels-idx1")]
    image = colds.Array((28, 28), dtype="uint8", scale=1 / 255)
    schema = colds.Schema({"image": image, "label": "int64"}, target="label")
    return delivered(lambda: colds.Loader(colds.scan_idx(*paths), schema, BATCH, shuffle=True))


@digits.contender("torchvision")
def _(folder):
    import torch
    from torchvision.datasets import MNIST
    from torchvision.transforms import ToTensor

    def start():
        rows = MNIST(folder, transform=ToTensor())
        return torch.utils.data.DataLoader(rows, BATCH, shuffle=True, num_workers=CORES)

    torch.set_num_threads(1)
    return delivered(start)


@digits.contender("torchvision, tensor slicing")
def _(folder):
    import torch
    from torchvision.datasets import MNIST

    def start():
        rows = MNIST(folder)
        for some in torch.randperm(len(rows)).split(BATCH):
            yield rows.data.index_select(0, some) / 255, rows.targets[some]

    return delivered(start)
