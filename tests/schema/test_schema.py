import datetime
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import colds

VERSION_1 = """
version = 1
target = "income"

[csv]
header = false
na = ["?"]

[columns]
age = "float32"
job = { type = "label", default = "unknown", classes = ["a", "unknown"], learned = ["classes"] }
hours = { type = "int32", default = 40, normalize = "standard", mean = 40.0, std = 2.0 }
pixels = { type = "array", shape = [1, 2], dtype = "uint8", separator = " ", scale = 0.5 }
income = { type = "bool", true_values = [">50K", ">50K."], false_values = ["<=50K", "<=50K."] }
overtime = { type = "bool", expr = "hours > 40" }
"""


def test_a_version_1_file_keeps_its_meaning(write):
    """Users hold such files. Neither the text nor the values may change."""
    features, target = colds.parse("39, ?, 44, 1 2, >50K.", colds.Schema.load(write(VERSION_1)))
    assert {name: array.tolist() for name, array in features.items()} == {
        "age": [39], "job": [1], "hours": [2], "pixels": [[[0.5, 1]]], "overtime": [True],
    }  # fmt: skip
    assert target.tolist() == [True]


def test_save_load_and_pickle_keep_everything_in_order(tmp_path):
    schema = colds.Schema.from_toml(VERSION_1) | {
        'odd "name".\n': colds.Label(classes=["\x7f", "é", "a\\b"]),
        "day": colds.Column("date", default=datetime.date(2020, 1, 2)),
        "nan": colds.Column("float64", default=-np.inf),
        "face": colds.Image(pixels=colds.Array((4, 4), dtype="uint8"), size=np.array([2, 2])),
        "last": "string",
    }
    schema.save(tmp_path / "schema.toml")
    assert (
        colds.Schema.load(tmp_path / "schema.toml") == schema == pickle.loads(pickle.dumps(schema))
    )
    csv = schema.csv.options()
    assert schema != colds.Schema(dict(reversed(schema.columns.items())), "income", **csv)


@pytest.mark.parametrize(
    "kind", [colds.Bool(expr=pl.col("a") > 1), colds.File(decode=len), colds.File(default=b"a")]
)
def test_save_refuses_python_objects_and_keeps_the_old_file(write, kind):
    path, schema = write("old"), colds.Schema({"a": "int8", "b": kind})
    with pytest.raises(colds.SchemaError, match="Column 'b'"):
        schema.save(path)
    assert path.read_text() == "old"
    assert pickle.loads(pickle.dumps(schema)) == schema


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[columns]\na = "flaot32"', "Column 'a'.*Did you mean 'float32'"),
        ('[columns]\na = { type = "label", onehot = true }', "Did you mean 'one_hot'"),
        ('[columns]\na = { type = "label", one_hot = "yes" }', "one_hot='yes'"),
        ('[columns]\na = { type = "uint8", default = 300 }', "default.*300"),
        ('[columns]\na = { type = "string", normalize = "standard" }', "need numbers"),
        ('[columns]\na = { type = "int8", expr = "a + 1" }', "itself"),
        ('[columns]\na = { type = "int8", expr = "1 +" }', "not a SQL"),
        ('[columns]\na = { type = "label", classes = [1, "1"] }', "twice"),
        ('[columns]\na = { type = "int8", valid = true }\na_valid = "bool"', "a_valid"),
        ('[columns]\na = { type = "int8", dtype = "float32" }', "disagree"),
        ("[columns]\na = { default = 1 }", "with a type"),
        ('target = "b"\n[columns]\na = "int8"', "no column 'b'"),
        ("[csv]\nseperator = ';'", "Did you mean 'separator'"),
        ("header = false", r"\[csv\]"),
        ("version = 2", "Upgrade"),
        ('version = "1"', "without quotes"),
        ("# nothing", "empty"),
        ("[columns\n", "line 1"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(write, text, message):
    with pytest.raises(colds.SchemaError, match=rf"schema\.toml.*{message}"):
        colds.Schema.load(write(text, "schema.toml"))


def test_a_file_saved_by_notepad(write):
    saved = write(("\ufeff" + VERSION_1).replace("\n", "\r\n"))
    assert colds.Schema.load(saved) == colds.Schema.from_toml(VERSION_1)


def test_an_absent_file_suggests_a_ready_schema():
    with pytest.raises(colds.SchemaError, match="Did you mean 'adult'"):
        colds.Schema.load("adlut")


def test_variants_keep_fitted_state_and_the_original():
    schema = colds.Schema.from_toml(VERSION_1)
    assert list(schema.select("hours", "age")) == ["hours", "age"]
    assert schema.select(["job", "income"]).target == "income"
    served = schema.drop("income")
    assert (served.target, served.csv.header, served["job"].classes) == (
        None,
        False,
        ("a", "unknown"),
    )
    assert (served | colds.Schema({"y": "int8"}, target="y")).target == "y"
    assert (schema | {"age": "int8"})["age"].dtype == "int8"
    assert schema["age"].dtype == "float32"
    with pytest.raises(AttributeError):
        schema.target = None
    with pytest.raises(TypeError):
        schema.columns["age"] = None
    with pytest.raises(colds.SchemaError, match="Did you mean 'age'"):
        schema.drop("agee")
    with pytest.raises(colds.SchemaError, match="no column 0"):
        schema.select(0)


def test_a_headerless_variant_cannot_swap_columns(write):
    path, twice = write("1,2,3\n"), colds.Column("int8", expr="a * 2")
    schema = colds.Schema({"a": "int8", "b": "int8", "c": "int8"}, header=False)
    for variant in (
        schema.select("b", "a", "c"),
        schema.select("c", "b", "a") | schema.select("a"),
        schema.drop("a") | {"a": "int16"},
        schema.drop("b").replace(na=["?"]) | {"d": twice} | {"b": "int8"},
        schema.select("c") | schema.select("a", "b"),
    ):
        for read in (lambda s: colds.scan(path, s), lambda s: colds.parse("1,2,3", s)):
            with pytest.raises(colds.SchemaError, match="by position"):
                read(variant)
        with pytest.raises(colds.DataError, match="no header"):
            colds.scan(path, colds.Schema.from_toml(variant.to_toml()))
        by_name = colds.scan(colds.scan(path, schema), variant)
        assert by_name.select("a", "b", "c").collect().rows() == [(1, 2, 3)]
    meant = schema.select("b", "a", "c").replace(header=False)
    assert colds.scan(path, meant).select("a", "b").collect().rows() == [(2, 1)]
    for variant in (
        schema | {"a": "int16"},
        schema.drop("c") | {"renamed": "int8"},
        (schema | {"d": twice}).select("d", "a", "b", "c"),
    ):
        assert colds.scan(path, variant).select("a", "b").collect().rows() == [(1, 2)]
    with pytest.raises(colds.DataError):
        colds.scan(path, schema.drop("b")).collect()
    assert colds.scan(write("1,3\n"), schema.drop("b")).collect().rows() == [(1, 3)]


def test_decode():
    classes = ["a", "b"]
    schema = colds.Schema.from_toml(VERSION_1) | {
        "hot": colds.Label(classes=classes, one_hot=True),
        "many": colds.Label(classes=classes, separator=","),
    }
    assert schema.decode("job", [1, 0, 2]).tolist() == ["unknown", "a", None]
    assert schema.decode("job", 1) == "unknown"
    assert schema.decode("hours", [2]).tolist() == [44]
    assert schema.decode("hot", [[0, 1.0], [0, 0]]).tolist() == ["b", None]
    assert schema.decode("hot", [1, 0]).tolist() == ["b", "a"]
    assert schema.decode("many", [[1.0, 1], [0, 0]]).tolist() == [["a", "b"], []]
    with pytest.raises(colds.SchemaError, match="0 to 2"):
        schema.decode("job", [-1])


def test_errors_pickle_with_their_place():
    error = pickle.loads(pickle.dumps(colds.DataError("bad", path="a.csv", line=3, column="x")))
    assert (str(error), error.line) == ("a.csv, line 3, column 'x': bad", 3)


def test_imports_are_lazy_and_tables_never_load_opencv(write):
    code = """
import sys, colds
assert not {"polars", "numpy"} & set(sys.modules)
schema = colds.Schema.from_toml('[columns]\\nimage = "image"\\nn = "int8"')
colds.features(sys.argv[1], schema)[0].collect()
list(colds.Loader(sys.argv[1], schema.drop("image")))
assert "cv2" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code, write("image,n\na.png,1\n")]).returncode == 0


def test_csv_options_can_be_set_back_to_their_defaults():
    schema = colds.Schema.from_toml(VERSION_1)
    assert schema.replace(header=True) == schema | colds.Schema({}, header=True) != schema
    assert schema.replace(target=None).targets == ()


def test_a_stored_schema_whose_classes_differ_only_in_spaces_keeps_its_ids():
    text = 'version = 1\n[columns]\nx = { type = "label", classes = [" a", "b", "a"] }'
    batch = colds.parse([{"x": "a"}, {"x": "b"}], colds.Schema.from_toml(text))
    assert batch["x"].tolist() == [2, 1]
