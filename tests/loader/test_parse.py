import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import polars as pl
import pytest

import colds

SCHEMA = colds.Schema(
    {
        "age": colds.Column("int32", default=30),
        "job": colds.Label(classes=["a", "b"]),
        "old": colds.Bool(expr="age > 40"),
        "bracket": colds.Column("string", feature=False),
        "rich": colds.Bool(expr="bracket = 'high'"),
    },
    target="rich",
)


def lists(arrays):
    return {key: array.tolist() for key, array in arrays.items()}


def exact(batch):
    arrays = batch[0] | {"target": batch[1]}
    return [(key, array.dtype, array.shape, array.tobytes()) for key, array in arrays.items()]


def test_equals_the_loader_after_a_save_and_a_load_in_another_process(data, tmp_path):
    path = data / "adult/adult.data"
    schema = colds.Schema.load("adult")
    first, *others = (name for name in schema if isinstance(schema[name], colds.Column))
    schema |= {name: colds.Column(normalize="standard", impute="median") for name in others}
    schema |= {
        first: colds.Column("float64", normalize="minmax"),
        "race": colds.Label(one_hot=True),
    }
    schema = schema.fit(path)
    schema.save(tmp_path / "schema.toml")
    code = """
import colds, pickle, sys
schema, lines = colds.Schema.load(sys.argv[1]), open(sys.argv[2]).readlines()[:2000]
batches = [colds.parse(lines, schema), *(colds.parse(line, schema) for line in lines[:200])]
sys.stdout.buffer.write(pickle.dumps(batches))
"""
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "schema.toml", path])
    whole, *singles = pickle.loads(output)
    assert exact(whole) == exact(colds.Loader(path, schema, 2000).peek())
    for single, batch in zip(singles, colds.Loader(path, schema, 1), strict=False):
        assert exact(single) == exact(batch)


@pytest.mark.parametrize(
    "rows",
    [
        ["50, b", ",z\r\n"],
        [b"50,b", b'"","z"'],
        ["Job,Age", "b,50", "z,"],
        [{"age": 50, "job": "b", "request": 1}, {"job": " z"}],
        [{"AGE": "50", "job": "b"}, {"AGE": None, "job": "z"}],
        [{"age": np.float32(50), "job": np.str_("b")}, {"age": "", "job": "z"}],
    ],
)
def test_forms_of_rows_without_the_target(rows):
    batch = colds.parse(rows, SCHEMA)
    assert lists(batch) == {"age": [50, 30], "job": [1, 2], "old": [True, False]}
    assert all(array.flags.writeable for array in batch.values())


@pytest.mark.parametrize(
    "row", ["50,b,high", "50,b,high,", {"age": 50, "job": "b", "bracket": "high"}]
)
def test_one_row_with_the_target(row):
    features, target = colds.parse(row, SCHEMA)
    assert (features["age"].tolist(), target.tolist()) == ([50], [True])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1,a", "x,a"], "row 1, column 'age': 'x'"),
        ([{"age": 1.5, "job": "a"}], "row 0, column 'age': 1.5"),
        ([{"age": 1}], "row 0, column 'job'.*required"),
        ([{"agee": 1, "job": "a"}], "column 'age'.*'agee'"),
        (["1"], "1 fields, but there must be 3, or without the target 2"),
        (["1,a,high", "1,a"], "row 1.*2 fields"),
        (['1,"a'], "quote"),
        ([b"1,\xe9"], "encoding"),
        ([], "no rows"),
    ],
)
def test_bad_rows(rows, message):
    with pytest.raises(colds.DataError, match=message):
        colds.parse(rows, SCHEMA)


def test_media_as_paths_bytes_or_arrays(pictures):
    path, schema = pictures
    schema |= {"image": colds.Image(size=(5, 7), dtype="float32")}
    files = [path.parent / f"{row}.png" for row in range(4)]
    images = ["0.png", files[1], files[2].read_bytes(), cv2.imread(files[3], cv2.IMREAD_COLOR_RGB)]
    rows = [{"image": image, "id": row} for row, image in enumerate(images)]
    batch = colds.parse(rows, schema, root=path.parent)
    assert exact(batch) == exact(colds.Loader(path, schema, 4).peek())
    assert rows[2]["image"] == images[2]


def test_arrays_whole_or_spread():
    schema = colds.Schema({"x": colds.Array((2, 2), scale=0.5), "e": colds.Column(expr=pl.lit(1))})
    spread = {f"x{index}": index + 1 for index in range(4)}
    for row in ("1,2,3,4", {"x": [1, 2, 3, 4]}, {"x": np.array([[1, 2], [3, 4]])}, spread):
        assert colds.parse(row, schema)["x"].tolist() == [[[0.5, 1], [1.5, 2]]]


def test_many_threads():
    schema = colds.Schema({"n": "int32", "name": colds.Label(classes=range(200))})
    with ThreadPoolExecutor(8) as pool:
        batches = list(pool.map(lambda n: colds.parse(f"{n},{n}", schema), range(400)))
    assert [lists(b) for b in batches] == [{"n": [n], "name": [min(n, 200)]} for n in range(400)]


def test_given_media_need_neither_their_template_nor_the_targets(pictures):
    columns = {"id": colds.Column("int8", feature=False), "image": colds.Image(path="{id}.png")}
    schema = colds.Schema(columns | {"mask": colds.Mask(path="masks/{id}.png")}, target="mask")
    batch = colds.parse({"image": (pictures[0].parent / "3.png").read_bytes()}, schema)
    assert (list(batch), batch["image"][0, 0, 0, 0]) == (["image"], 3)


def test_a_padded_line_is_never_taken_for_one_without_its_target():
    number = colds.Column("int8", default=0)
    first = colds.Schema({"y": number, "a": number, "b": number}, "y", short_rows="pad")
    with pytest.raises(colds.DataError, match="may lack the target"):
        colds.parse("1,2", first)
    assert lists(colds.parse("1,2", first.drop(first.targets))) == {"a": [1], "b": [2]}
    assert lists(colds.parse("1,2,", first)[0]) == {"a": [2], "b": [0]}
    assert lists(colds.parse("1,2", first.replace(target="b"))) == {"y": [1], "a": [2]}
