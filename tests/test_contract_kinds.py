"""Each kind gives its stated batch from every form of source, and a new kind needs no more."""

import pickle
import tomllib
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image as Pillow

import colds
from colds import Array, Bool, Column, Label, Loader, Schema
from colds.schema.json_schema import json_schema
from colds.schema.kinds.base import KINDS


def grid(*values, shape, dtype):
    return np.stack([np.full(shape, value, dtype) for value in values])


CLASSES = ["a", "b"]
PIXELS = Array((1, 2), dtype="uint8", separator=" ")
# A kind, two cells, and their batch.
CASES = {
    "int": (Column("int8"), ["1", "-2"], np.int8([1, -2])),
    "uint": (Column("uint64"), ["1", str(2**64 - 1)], np.uint64([1, 2**64 - 1])),
    "half": (Column("float16"), ["1.5", "2"], np.float16([1.5, 2])),
    "minmax": (
        Column("int32", normalize="minmax", min=1, max=5),
        ["2", "5"],
        np.float32([0.25, 1]),
    ),
    "text": (Column("string"), ["007", "NA"], np.array(["007", "NA"], object)),
    "date": (
        Column("date", format="%d/%m/%Y"),
        ["03/04/2020", "04/03/2020"],
        np.array(["2020-04-03", "2020-03-04"], "M8[D]"),
    ),
    "datetime": (
        Column("datetime"),
        ["2020-04-03 10:30", "2020-04-03T10:30+02:00"],
        np.array(["2020-04-03T10:30", "2020-04-03T08:30"], "M8[us]"),
    ),
    "bool": (Bool(true_values=[0], false_values=[1]), ["0", "1"], np.array([True, False])),
    "label": (Label(classes=CLASSES), ["b", "a"], np.int64([1, 0])),
    "hot": (Label(classes=CLASSES, one_hot=True), ["b", "a"], np.float32([[0, 1], [1, 0]])),
    "multi": (Label(classes=CLASSES, separator="|"), ["b|a", "a"], np.float32([[1, 1], [1, 0]])),
    "array": (PIXELS.replace(scale=0.5), ["1 2", "3 4"], np.float32([[[0.5, 1]], [[1.5, 2]]])),
    "pixels": (colds.Image(pixels=PIXELS), ["1 1", "2 2"], grid(1, 2, shape=(1, 2, 3), dtype="u1")),
    "image": (colds.Image(), ["1.png", "2.png"], grid(1, 2, shape=(4, 6, 3), dtype="u1")),
    "normalized": (
        colds.Image(size=2, scale=1, mean=1, std=0.5, layout="chw"),
        ["1.png", "2.png"],
        grid(0, 2, shape=(3, 2, 2), dtype="f4"),
    ),
    "mask": (colds.Mask(size=2), ["1.png", "2.png"], grid(1, 2, shape=(2, 2, 1), dtype="i8")),
    "depth": (
        colds.Depth(scale=0.5),
        ["1.tif", "2.tif"],
        grid(15_000, 30_000, shape=(4, 6, 1), dtype="f4"),
    ),
    "flow": (
        colds.Flow(size=(2, 3)),
        ["1.npy", "2.npy"],
        grid(0.5, 1, shape=(2, 3, 2), dtype="f4"),
    ),
    "audio": (
        colds.Audio(sample_rate=1000, duration=0.004),
        ["1.wav", "2.wav"],
        grid(0.25, 0.5, shape=4, dtype="f4"),
    ),
    "file": (
        colds.File(shape=(4, 6, 2), dtype="int16"),
        ["1.npy", "2.npy"],
        grid(1, 2, shape=(4, 6, 2), dtype="i2"),
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    for n in (1, 2):
        Pillow.fromarray(np.full((4, 6), n, np.uint8)).save(folder / f"{n}.png")
        Pillow.fromarray(np.full((4, 6), 30_000 * n, np.uint16)).save(folder / f"{n}.tif")
        np.save(folder / f"{n}.npy", np.full((4, 6, 2), n, np.float32))
        soundfile.write(folder / f"{n}.wav", np.full(8, n / 4), 1000)
    return folder


def every_way(table, schema, folder, out):
    """The table's first batch, by each road that leads to one."""
    csv = folder / "table.csv"
    table.write_csv(csv)
    yield "csv", Loader(csv, schema).peek()
    for suffix, write in {"pq": table.write_parquet, "ipc": table.write_ipc}.items():
        write(folder / f"table.{suffix}")
        yield suffix, Loader(folder / f"table.{suffix}", schema).peek()
    table.write_ndjson(folder / "table.jsonl")
    yield "jsonl", Loader(folder / "table.jsonl", schema).peek()
    table.write_csv(folder / "bare.csv", include_header=False)
    yield "headerless", Loader(folder / "bare.csv", schema.replace(header=False)).peek()
    for memory in (table.lazy(), table.to_arrow(), table.to_pandas(), table.to_dict()):
        yield type(memory).__name__, Loader(memory, schema, root=folder).peek()
    yield "scanned twice", Loader(colds.scan(colds.scan(csv, schema), schema), schema).peek()
    schema.save(out / "schema.toml")
    yield "toml", Loader(csv, Schema.load(out / "schema.toml")).peek()
    yield "transform", Loader(csv, schema, transform=lambda row, _: row).peek()
    yield "cache", list(Loader(csv, schema, cache=True, epochs=2))[1]
    yield "pickle", pickle.loads(pickle.dumps(Loader(csv, schema))).peek()
    yield "lines", colds.parse(csv.read_text().splitlines()[1:], schema, root=folder)
    yield "dicts", colds.parse(table.to_dicts(), schema, root=folder)
    assert colds.check(csv, schema).is_empty()
    colds.pack(csv, schema, out / "pack")
    yield "pack", Loader(out / "pack").peek()


@pytest.mark.parametrize("gap", ["default", "valid"])
def test_every_kind_from_every_source(folder, tmp_path, gap):
    """The third row is missing: empty under `default`, and spelled `?` under `valid`."""
    kinds, cells, expected = {}, {"row": ["0", "1", "2"]}, {"row": np.int8([0, 1, 2])}
    for name, (kind, texts, values) in CASES.items():
        if gap == "valid":
            kinds[name], cells[name] = kind.replace(valid=True, na=["?"]), [*texts, "?"]
            third = np.full_like(values[:1], "" if name == "text" else 0)
        else:
            default = 1 if name in ("array", "pixels") else texts[0]
            kinds[name], cells[name] = kind.replace(default=default), [*texts, None]
            third = np.full_like(values[:1], 0.5) if name == "array" else values[:1]
        expected[name] = np.concatenate([values, third])
    schema = Schema({"row": "int8"} | kinds)
    flags = {"array": (1, 2), "depth": (4, 6, 1), "flow": (2, 3, 1), "audio": (4,)}
    for name in CASES if gap == "valid" else ():
        expected[f"{name}_valid"] = grid(True, True, False, shape=flags.get(name, ()), dtype=bool)

    for way, batch in every_way(pl.DataFrame(cells), schema, folder, tmp_path):
        assert batch.keys() == expected.keys(), way
        for key, values in expected.items():
            np.testing.assert_array_equal(batch[key], values, f"{key}, {way}", strict=True)
            assert batch[key].flags.writeable, (key, way)

    frame = colds.features(folder / "table.csv", schema)[0].collect()
    for name, kind in kinds.items():
        if not isinstance(kind, colds.Media):
            hot = [f"{name}={each}" for each in CLASSES]
            values = frame[hot if name in ("hot", "multi") else name].to_numpy()
            np.testing.assert_array_equal(values, expected[name], name, strict=True)
        elif kind.stored is kind:
            assert frame[name][1] == str(folder / CASES[name][1][1])


@pytest.mark.parametrize("name", CASES)
def test_every_kind_is_required_can_be_the_target_and_can_be_left_out(folder, name):
    kind, texts, values = CASES[name]
    table, schema = {"x": [*texts, None], "n": [1, 2, 3]}, Schema({"x": kind, "n": "int8"}, "x")
    with pytest.raises(colds.DataError, match="row 2, column 'x'.*required"):
        Loader(table, schema, root=folder)
    features, target = Loader(table, schema, root=folder, max_errors=1).peek()
    assert list(features) == ["n"]
    np.testing.assert_array_equal(target, values, strict=True)
    hidden = Schema({"x": kind.replace(expr="source", feature=False, nullable=True), "n": "int8"})
    table["source"] = table.pop("x")
    assert list(Loader(table, hidden, root=folder).peek()) == ["n"]
    assert colds.scan(table, hidden, root=folder).collect()["x"].len() == 3


@pytest.fixture
def new_kinds():
    """All that two new kinds take: a class and a registration each."""

    @colds.register
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Points(colds.Media):
        type_name = "points"
        count: int = 1024

        def decode_file(self, content):
            if len(content) < 12 * self.count:
                raise colds.DataError(f"does not hold {self.count} points.")
            return np.frombuffer(content, "<f4").reshape(-1, 3)[: self.count]

    @colds.register
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Code(colds.Kind):
        type_name = "code"
        base: int = 16

        def convert(self, cells, origin):
            if cells.dtype.is_integer():
                return cells
            return cells.str.to_integer(base=self.base, strict=False)

        def encode(self, column, target):
            return column + 1

    yield
    del KINDS["points"], KINDS["code"]


NEW = """
target = "code"

[columns]
cloud = { type = "points", path = "{name}.xyz", count = 2 }
name = { type = "string", feature = false }
code = { type = "code", base = 8, default = "7", na = ["-"] }
"""


def test_a_new_kind_works_everywhere(new_kinds, write, tmp_path):
    jsonschema.validate(tomllib.loads(NEW), json_schema())
    schema = Schema.load(write(NEW, "new.toml"))
    cloud = write(np.arange(9, dtype="<f4").tobytes(), "a.xyz")
    table = pl.DataFrame({"name": ["a", "a"], "code": ["17", "-"]})
    for way, (features, target) in every_way(table, schema, tmp_path, tmp_path):
        assert features["cloud"].tolist() == [[[0, 1, 2], [3, 4, 5]]] * 2, way
        assert target.tolist() == [16, 8], way
    assert Schema.load(tmp_path / "pack") == schema
    served = colds.parse({"cloud": cloud.read_bytes()}, schema.drop("code"))
    assert served["cloud"].shape == (1, 2, 3)

    csv = tmp_path / "table.csv"
    assert colds.scan(csv, schema).collect().rows() == [(str(cloud), "a", 15), (str(cloud), "a", 7)]
    inputs, target = (frame.collect().to_series() for frame in colds.features(csv, schema))
    assert (inputs.to_list(), target.to_list()) == ([str(cloud)] * 2, [16, 8])
    assert colds.preview(Loader(csv, schema)).image.width

    write(bytes(12), "short.xyz")
    report = colds.check(write("name,code\na,9\nshort,1\n"), schema)
    assert [(Path(path).name, *rest) for path, *rest in report.rows()] == [
        ("table.csv", 2, "code", "'9' is not a valid code."),
        ("short.xyz", None, "cloud", "does not hold 2 points."),
    ]
    with pytest.raises(colds.SchemaError, match="count='two'"):
        KINDS["points"](count="two")
