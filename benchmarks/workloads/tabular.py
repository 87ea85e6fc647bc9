"""Tables to shuffled batches. Every contender is handed the classes and statistics beforehand."""

import csv
import gzip
import statistics
import time

import numpy as np

from benchmarks.race import Workload, real_data
from benchmarks.workloads.reading import census_lines

NAMES = [
    "age", "workclass", "fnlwgt", "education", "education_num", "marital", "occupation",
    "relationship", "race", "sex", "gain", "loss", "hours", "country", "income",
]  # fmt: skip
NUMBERS = ["age", "fnlwgt", "education_num", "gain", "loss", "hours"]
LABELS = [name for name in NAMES[:-1] if name not in NUMBERS]
BATCH = 256


def census_knowledge():
    """The classes, and each number's mean and deviation."""
    with open(real_data() / "adult/adult.data") as file:
        rows = [row for row in csv.reader(file, skipinitialspace=True) if row]
    columns = dict(zip(NAMES, zip(*rows, strict=True), strict=True))
    numbers = {name: np.array(columns[name], float) for name in NUMBERS}
    moments = {name: (float(x.mean()), float(x.std())) for name, x in numbers.items()}
    return {name: sorted(set(columns[name])) for name in LABELS}, moments


def census_schema():
    import colds

    classes, moments = census_knowledge()
    kinds = {name: colds.Label(classes=classes[name]) for name in LABELS}
    for name, (mean, std) in moments.items():
        kinds[name] = colds.Column(normalize="standard", mean=mean, std=std)
    kinds["income"] = colds.Bool(true_values=[">50K"], false_values=["<=50K"])
    return colds.Schema({name: kinds[name] for name in NAMES}, target="income", header=False)


def write_census(folder, rows):
    with open(folder / "table.csv", "w") as file:
        for start in range(0, rows, 1_000_000):
            file.write("".join(census_lines(min(rows - start, 1_000_000))).replace(", ", ","))


def census_2m(folder):
    write_census(folder, 2_000_000)


def census_150(folder):
    write_census(folder, 150)


def census_20m(folder):
    write_census(folder, 20_000_000)


def digits():
    with gzip.open(real_data() / "mnist/t10k-images-idx3-ubyte.gz") as file:
        return np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)


def mnist_csv(folder):
    lines = [",".join(map(str, [i % 10, *row])) + "\n" for i, row in enumerate(digits().tolist())]
    (folder / "table.csv").write_text("".join(lines) * 6)


def fer_csv(folder):
    from PIL import Image

    photo = np.asarray(Image.open(real_data() / "exif/Landscape_1.jpg").convert("L").reduce(3))
    corners = np.random.default_rng(0).integers(0, np.subtract(photo.shape, 48), (35_887, 2))
    with open(folder / "table.csv", "w") as file:
        file.write("emotion,pixels,Usage\n")
        for index, (y, x) in enumerate(corners):
            pixels = " ".join(map(str, photo[y : y + 48, x : x + 48].ravel().tolist()))
            file.write(f"{index % 7},{pixels},Training\n")


def million_classes(folder):
    ids = np.random.default_rng(0).permutation(2_000_000) % 1_000_000
    lines = (f"item-{number},{number % 97}.5\n" for number in ids.tolist())
    (folder / "table.csv").write_text("item,price\n" + "".join(lines))


def wide_csv(folder):
    values = np.random.default_rng(0).normal(size=(1000, 20_000))
    header = ",".join(f"gene{index}" for index in range(20_000))
    np.savetxt(folder / "table.csv", values, "%.4f", ",", header=header, comments="")


def with_colds(folder, schema, batch_size=BATCH, fit=False):
    import colds

    def run():
        began, path = time.perf_counter(), folder / "table.csv"
        loader = colds.Loader(path, schema.fit(path) if fit else schema, batch_size, shuffle=True)
        return timed_first(began, (target for _, target in loader))

    return run


def timed_first(began, targets):
    rows = len(next(targets))
    first = time.perf_counter() - began
    return {"rows": rows + sum(map(len, targets)), "first_batch_s": first}


def with_pandas(read, batch_size=BATCH):
    """`read()` gives a few arrays. They are shuffled once as tensors, and batches are slices."""
    import torch

    def run():
        began = time.perf_counter()
        tensors = [torch.from_numpy(np.require(array, requirements="CW")) for array in read()]
        order = torch.randperm(len(tensors[0]))
        shuffled = [tensor.index_select(0, order).split(batch_size) for tensor in tensors]
        return timed_first(began, (batch[-1] for batch in zip(*shuffled, strict=True)))

    return run


def pandas_census(folder, batch_size=BATCH, **options):
    import pandas as pd

    classes, moments = census_knowledge()
    dtypes = {name: pd.CategoricalDtype(known) for name, known in classes.items()}
    dtypes |= dict.fromkeys(NUMBERS, "float32") | {"income": "category"}
    mean, std = np.array([moments[name] for name in NUMBERS], np.float32).T

    def read():
        frame = pd.read_csv(folder / "table.csv", names=NAMES, dtype=dtypes, **options)
        ids = np.stack([frame[name].cat.codes for name in LABELS], axis=1, dtype=np.int64)
        return (frame[NUMBERS].to_numpy() - mean) / std, ids, (frame["income"] == ">50K").to_numpy()

    return with_pandas(read, batch_size)


def tf_census(folder, batch_size=BATCH):
    import tensorflow as tf

    classes, moments = census_knowledge()
    tables = {
        name: tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(known, tf.range(len(known), dtype=tf.int64)), -1
        )
        for name, known in classes.items()
    }

    def encode(lines):
        cells = tf.io.decode_csv(lines, [0.0 if name in NUMBERS else "" for name in NAMES])
        columns = dict(zip(NAMES, cells, strict=True))
        features = {name: tables[name].lookup(columns[name]) for name in LABELS}
        features |= {name: (columns[name] - mean) / std for name, (mean, std) in moments.items()}
        return features, columns["income"] == ">50K"

    def run():
        began = time.perf_counter()
        # Shuffling all lines as one tensor is far quicker than Dataset.shuffle.
        text = tf.strings.strip(tf.io.read_file(str(folder / "table.csv")))
        lines = tf.random.shuffle(tf.strings.split(text, "\n"))
        starts = tf.data.Dataset.range(0, len(lines), batch_size)
        batches = starts.map(lambda i: encode(lines[i : i + batch_size]), tf.data.AUTOTUNE)
        return timed_first(began, (target for _, target in batches.prefetch(tf.data.AUTOTUNE)))

    return run


def census_race(name, title, prepare, batch_size=BATCH, **options):
    race = Workload(name, title, prepare, **options)
    race.contender("colds")(lambda folder: with_colds(folder, census_schema(), batch_size))
    race.contender("pandas")(lambda folder: pandas_census(folder, batch_size))
    race.contender("pandas, pyarrow engine")(
        lambda folder: pandas_census(folder, batch_size, engine="pyarrow")
    )
    return race


census = census_race("census", "2 million census rows, batches of 256", census_2m)
census.contender("tf.data")(tf_census)
tiny = census_race("census-tiny", "150 census rows, batches of 1", census_150, 1, rounds=25)
tiny.contender("tf.data")(lambda folder: tf_census(folder, 1))
census_race("census-10x", "20 million census rows", census_20m, rounds=3, by_default=False)

mnist = Workload("mnist-csv", "MNIST as CSV, 60,000 x 785, to float32", mnist_csv)


@mnist.contender("colds")
def _(folder):
    import colds

    pixels = colds.Array((28, 28), dtype="uint8", scale=1 / 255)
    schema = colds.Schema({"digit": "int64", "pixels": pixels}, target="digit", header=False)
    return with_colds(folder, schema)


def pandas_mnist(folder, **options):
    import pandas as pd

    def read():
        table = pd.read_csv(folder / "table.csv", header=None, dtype="uint8", **options).to_numpy()
        table = np.ascontiguousarray(table)
        return table[:, 1:] * np.float32(1 / 255), table[:, 0].astype(np.int64)

    return with_pandas(read)


mnist.contender("pandas")(pandas_mnist)
mnist.contender("pandas, pyarrow engine")(lambda folder: pandas_mnist(folder, engine="pyarrow"))

fer = Workload("fer2013", "35,887 rows with 2,304 pixels in a cell", fer_csv, rounds=3)


@fer.contender("colds")
def _(folder):
    import colds

    pixels = colds.Array((48, 48, 1), dtype="uint8", separator=" ")
    return with_colds(folder, colds.Schema({"emotion": "int64", "pixels": pixels}, "emotion"))


@fer.contender("pandas")
def _(folder):
    import pandas as pd

    def read():
        frame = pd.read_csv(folder / "table.csv", usecols=["emotion", "pixels"])
        pixels = np.stack([np.fromstring(cell, np.uint8, sep=" ") for cell in frame["pixels"]])
        return pixels.reshape(-1, 48, 48, 1), frame["emotion"].to_numpy()

    return with_pandas(read)


classes = Workload("many-classes", "2 million rows, a million classes, with fit", million_classes)


@classes.contender("colds")
def _(folder):
    import colds

    schema = colds.Schema({"item": colds.Label(), "price": "float32"}, target="item")
    return with_colds(folder, schema, fit=True)


@classes.contender("pandas, pyarrow engine")
def _(folder):
    import pandas as pd

    def read():
        frame = pd.read_csv(folder / "table.csv", dtype={"price": "float32"}, engine="pyarrow")
        return frame["price"].to_numpy(), pd.factorize(frame["item"], sort=True)[0]

    return with_pandas(read)


wide = Workload("wide-batches", "1,000 rows of 20,000 floats as one array", wide_csv, rounds=3)


@wide.contender("colds")
def _(folder):
    import colds

    schema = colds.Schema({"genes": colds.Array(19_999), "gene19999": "float32"}, "gene19999")
    return with_colds(folder, schema, 32)


@wide.contender("pandas")
def _(folder):
    import pandas as pd

    def read():
        table = pd.read_csv(folder / "table.csv", dtype="float32", low_memory=False).to_numpy()
        return table[:, :-1], table[:, -1]

    return with_pandas(read, 32)


serving = Workload("parse", "one census row for serving", census_150)


def one_at_a_time(folder, parse):
    with open(folder / "table.csv") as file:
        rows = [dict(zip(NAMES[:-1], row, strict=False)) for row in csv.reader(file)]
    rows = [row | {name: float(row[name]) for name in NUMBERS} for row in rows]

    def run():
        seconds = []
        for row in rows:
            began = time.perf_counter()
            parse(row)
            seconds.append(time.perf_counter() - began)
        return {"rows": len(rows), "microseconds": statistics.median(seconds) * 1e6}

    return run


@serving.contender("colds")
def _(folder):
    import colds

    schema = census_schema()
    return one_at_a_time(folder, lambda row: colds.parse(row, schema))


@serving.contender("scikit-learn")
def _(folder):
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OrdinalEncoder, StandardScaler

    encoder = make_column_transformer((StandardScaler(), NUMBERS), (OrdinalEncoder(), LABELS))
    table = pd.read_csv(real_data() / "adult/adult.data", names=NAMES, skipinitialspace=True)
    encoder.fit(table[NAMES[:-1]])
    return one_at_a_time(folder, lambda row: encoder.transform(pd.DataFrame([row])))
