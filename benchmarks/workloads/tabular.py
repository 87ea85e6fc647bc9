"""Tables to shuffled batches. Every contender is handed the classes and statistics beforehand."""

import csv
import gzip
import statistics
import time

import numpy as np

from benchmarks.race import Workload, delivered, real_data
from benchmarks.workloads.reading import clean_lines, every, long_texts, multiply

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
    text = "".join(clean_lines(min(rows, 2_000_000)))
    with open(folder / "table.csv", "w") as file:
        file.writelines([text] * max(1, rows // 2_000_000))


def census_2m(folder, times=1):
    write_census(folder, 2_000_000 * times)


def census_150(folder):
    write_census(folder, 150)


def digits():
    with gzip.open(real_data() / "mnist/t10k-images-idx3-ubyte.gz") as file:
        return np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)


def mnist_csv(folder, times=1):
    lines = [",".join(map(str, [i % 10, *row])) + "\n" for i, row in enumerate(digits().tolist())]
    (folder / "table.csv").write_text("".join(lines) * 6 * times)


def fer_csv(folder, times=1):
    from PIL import Image

    photo = np.asarray(Image.open(real_data() / "exif/Landscape_1.jpg").convert("L").reduce(3))
    corners = np.random.default_rng(0).integers(0, np.subtract(photo.shape, 48), (35_887, 2))
    with open(folder / "table.csv", "w") as file:
        file.write("emotion,pixels,Usage\n")
        for index, (y, x) in enumerate(corners):
            pixels = " ".join(map(str, photo[y : y + 48, x : x + 48].ravel().tolist()))
            file.write(f"{index % 7},{pixels},Training\n")
    multiply(folder, times)


def million_classes(folder, times=1):
    ids = np.random.default_rng(0).permutation(2_000_000 * times) % (1_000_000 * times)
    lines = (f"item-{number},{number % 97}.5\n" for number in ids.tolist())
    (folder / "table.csv").write_text("item,price\n" + "".join(lines))


def wide_csv(folder, times=1):
    values = np.random.default_rng(0).normal(size=(1000, 20_000))
    header = ",".join(f"gene{index}" for index in range(20_000))
    np.savetxt(folder / "table.csv", values, "%.4f", ",", header=header, comments="")
    multiply(folder, times)


def with_colds(folder, schema, batch_size=BATCH, fit=False, name="table.csv", **options):
    import colds

    source = every(folder / name)

    def start():
        fitted = schema.fit(source) if fit else schema
        return colds.Loader(source, fitted, batch_size, shuffle=True, **options)

    return delivered(start)


def with_pandas(read, batch_size=BATCH, draw=None):
    """`read()` gives a few arrays. They are shuffled once as tensors, and batches are slices."""
    import torch

    def start():
        tensors = [torch.from_numpy(np.require(array, requirements="CW")) for array in read()]
        order = draw(tensors[-1]) if draw else torch.randperm(len(tensors[0]))
        shuffled = [tensor.index_select(0, order).split(batch_size) for tensor in tensors]
        return zip(*shuffled, strict=True)

    return delivered(start)


def pandas_census(folder, batch_size=BATCH, draw=None, **options):
    import pandas as pd

    classes, moments = census_knowledge()
    dtypes = {name: pd.CategoricalDtype(known) for name, known in classes.items()}
    dtypes |= dict.fromkeys(NUMBERS, "float32") | {"income": "category"}
    mean, std = np.array([moments[name] for name in NUMBERS], np.float32).T

    def read():
        frame = pd.read_csv(folder / "table.csv", names=NAMES, dtype=dtypes, **options)
        ids = np.stack([frame[name].cat.codes for name in LABELS], axis=1, dtype=np.int64)
        return (frame[NUMBERS].to_numpy() - mean) / std, ids, (frame["income"] == ">50K").to_numpy()

    return with_pandas(read, batch_size, draw)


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

    def start():
        # Shuffling all lines as one tensor is far quicker than Dataset.shuffle.
        text = tf.strings.strip(tf.io.read_file(str(folder / "table.csv")))
        lines = tf.random.shuffle(tf.strings.split(text, "\n"))
        starts = tf.data.Dataset.range(0, len(lines), batch_size)
        batches = starts.map(lambda i: encode(lines[i : i + batch_size]), tf.data.AUTOTUNE)
        return batches.prefetch(tf.data.AUTOTUNE)

    return delivered(start)


def census_race(name, title, prepare, batch_size=BATCH, **options):
    race = Workload(name, title, prepare, **options)
    race.contender("colds")(lambda folder: with_colds(folder, census_schema(), batch_size))
    race.contender("pandas")(lambda folder: pandas_census(folder, batch_size))
    race.contender("pandas, pyarrow engine")(
        lambda folder: pandas_census(folder, batch_size, engine="pyarrow")
    )
    return race


census = census_race("census", "2 million census rows, batches of 256", census_2m, rounds=3)
census.contender("tf.data")(tf_census)
tiny = census_race("census-tiny", "150 census rows, batches of 1", census_150, 1, rounds=25)
tiny.contender("tf.data")(lambda folder: tf_census(folder, 1))

balanced = Workload("census-torch", "The census as tensors, drawn by class", census_2m, rounds=3)


@balanced.contender("colds")
def _(folder):
    import torch  # noqa: F401 (imports are not timed)

    return with_colds(folder, census_schema(), weights="balanced", to="torch")


@balanced.contender("pandas")
def _(folder):
    import torch

    def draw(target):
        weights = 1 / torch.bincount(target.long())[target.long()]
        return torch.multinomial(weights, len(target), replacement=True)

    return pandas_census(folder, draw=draw)


fitting = Workload("fit", "Learning the census' classes and statistics", census_2m, rounds=3)


@fitting.contender("colds")
def _(folder):
    import colds

    kinds = dict.fromkeys(LABELS, colds.Label())
    schema = census_schema() | kinds | dict.fromkeys(NUMBERS, colds.Column(normalize="standard"))

    def run():
        assert len(schema.fit(folder / "table.csv")["education"].classes) == 16
        return rows

    with open(folder / "table.csv", "rb") as file:
        rows = sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 22), b""))
    return run


@fitting.contender("pandas")
def _(folder):
    import pandas as pd

    dtypes = dict.fromkeys(LABELS, "category") | dict.fromkeys(NUMBERS, "float32")

    def run():
        frame = pd.read_csv(folder / "table.csv", names=NAMES, usecols=NAMES[:-1], dtype=dtypes)
        classes = {name: sorted(frame[name].cat.categories) for name in LABELS}
        assert len(classes["education"]) == 16
        frame[NUMBERS].mean(), frame[NUMBERS].std(ddof=0)
        return len(frame)

    return run


def tagged_rows(folder, times=1):
    rng = np.random.default_rng(0)
    tags = [f"tag{number}" for number in range(200)]
    with open(folder / "table.csv", "w") as file:
        file.write("tags,price\n")
        for row, chosen in enumerate(rng.integers(len(tags), size=(500_000, 5)).tolist()):
            file.write(f"{'|'.join(tags[tag] for tag in chosen[: row % 5 + 1])},{row % 97}.5\n")
    multiply(folder, times)


tagged = Workload("multi-label", "Up to 5 of 200 tags a row, with fit", tagged_rows, rounds=3)


@tagged.contender("colds")
def _(folder):
    import colds

    schema = colds.Schema({"tags": colds.Label(separator="|"), "price": "float32"}, "tags")
    return with_colds(folder, schema, fit=True)


@tagged.contender("pandas, scikit-learn")
def _(folder):
    import pandas as pd
    from sklearn.preprocessing import MultiLabelBinarizer

    def start():
        frame = pd.read_csv(folder / "table.csv", dtype={"price": "float32"}, engine="pyarrow")
        cells = [cell.split("|") for cell in frame["tags"].tolist()]
        order = np.random.default_rng(0).permutation(len(frame))
        tags = MultiLabelBinarizer(sparse_output=True).fit_transform(cells).astype("f4")[order]
        prices = frame["price"].to_numpy()[order]
        for at in range(0, len(order), BATCH):
            yield prices[at : at + BATCH], tags[at : at + BATCH].toarray()

    return delivered(start)


documents = Workload("long-text", "Documents of 10 kB to batches of str", long_texts, rounds=3)


@documents.contender("colds")
def _(folder):
    import colds

    schema = colds.Schema({"text": "string", "label": "int64"}, "label")
    return with_colds(folder, schema, 32, name="texts.csv")


@documents.contender("pandas")
def _(folder):
    import pandas as pd

    def start():
        frame = pd.read_csv(folder / "texts.csv", dtype={"text": object})
        order = np.random.default_rng(0).permutation(len(frame))
        texts, labels = frame["text"].to_numpy()[order], frame["label"].to_numpy()[order]
        return ((texts[at : at + 32], labels[at : at + 32]) for at in range(0, len(order), 32))

    return delivered(start)


mnist = Workload("mnist-csv", "MNIST as CSV, 60,000 x 785, to float32", mnist_csv, rounds=3)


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


classes = Workload(
    "many-classes", "2 million rows, a million classes, with fit", million_classes, rounds=3
)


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


apart = Workload(
    "wide-columns", "The 20,000 as columns, each fitted and standardized", wide_csv, rounds=1,
    tenfold=False,
)  # fmt: skip


@apart.contender("colds")
def _(folder):
    import colds

    kinds = {f"gene{index}": colds.Column(normalize="standard") for index in range(20_000)}
    return with_colds(folder, colds.Schema(kinds, "gene19999"), 32, fit=True)


@apart.contender("pandas")
def _(folder):
    import pandas as pd

    def read():
        table = pd.read_csv(folder / "table.csv", dtype="float32", low_memory=False).to_numpy()
        table = (table - table.mean(axis=0)) / table.std(axis=0)
        return table[:, :-1], table[:, -1]

    return with_pandas(read, 32)


serving = Workload("parse", "One census row for serving", census_150)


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
