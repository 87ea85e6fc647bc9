"""Promises that cross layers, tried through the public names alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image as Pillow

import colds
from colds import Column, Label, Loader, Schema
from colds.jobs.demo import write_demo


@pytest.mark.parametrize(
    ("classes", "cells", "ids"),
    [
        (["1", "2"], ["2.0", "1", "3.0", "01"], [1, 0, 2, 2]),
        (["1.0", "2.0", "x"], ["2", "1.00"], [1, 0]),
        (["1.0", "2.0"], [2, 1], [1, 0]),
        (["False", "True"], [True, False], [1, 0]),
        (["false", "true"], ["TRUE", "False"], [1, 0]),
        (["007", "0.10"], [0.1, 7.0, 8.0], [1, 0, 2]),
        (["007", "1.10"], ["1.1", "7"], [2, 2]),
        (["1", "1.0"], ["1.0", "1", "1.00"], [1, 0, 2]),
        (["9007199254740992"], [9007199254740993, 9007199254740992], [1, 0]),
    ],
)
def test_a_class_is_found_however_a_tool_wrote_its_value(classes, cells, ids):
    schema = Schema({"x": Label(classes=classes)})
    assert Loader({"x": cells}, schema).peek()["x"].tolist() == ids
    assert colds.parse([{"x": cell} for cell in cells], schema)["x"].tolist() == ids
    twice = colds.scan(colds.scan({"x": cells}, schema), schema)
    assert colds.features(twice, schema)[0].collect()["x"].to_list() == ids


def test_fit_keeps_an_option_that_was_set_after_the_last_fit():
    table = {"x": ["a", "b"]}
    schema = Schema({"x": Label()}).fit(table)
    schema |= {"x": schema["x"].replace(classes=["b", "a"])}
    assert schema.fit(table)["x"].classes == ("b", "a")


def test_a_feature_named_like_the_targets_flag_stays_a_feature():
    table = {"y": [5], "y_valid": [3]}
    features, target = Loader(table, Schema({"y": "int8", "y_valid": "int8"}, "y")).peek()
    assert (features["y_valid"].tolist(), target.tolist()) == ([3], [5])


def test_keep_cannot_replace_a_valid_flag():
    with pytest.raises(colds.SchemaError, match="already has"):
        Loader({"a": [1], "a_valid": [5]}, Schema({"a": Column(valid=True)}), keep="a_valid")


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, lambda d: pl.DataFrame(d).to_arrow()])
def test_parse_takes_a_table(make):
    schema = Schema({"a": Column(default=7), "b": Label(classes=["x", "y"])})
    batch = colds.parse(make({"a": [1.5, None], "b": ["y", "x"]}), schema)
    np.testing.assert_equal(batch, {"a": [1.5, 7], "b": [1, 0]})


@pytest.mark.parametrize("table", [{"a": [1, "x"]}, {"a": [1], "b": [1, 2]}])
def test_a_dict_that_is_no_table_is_a_schema_error(table):
    with pytest.raises(colds.SchemaError, match="not a table"):
        Loader(table, Schema({"a": "int8"}))


def test_schemas_with_an_expression_compare_with_any_other():
    sql, one, same = (Schema({"b": Column(expr=e)}) for e in ("a", pl.col("a"), pl.col("a")))
    assert (one == same, one == sql, sql == one) == (True, False, False)


@pytest.mark.parametrize("options", [{"batch_size": 1}, {"transform": lambda row, _: row}])
def test_mixed_depths_are_an_error_wherever_the_files_meet(tmp_path, options):
    deep, shallow = str(tmp_path / "16.png"), str(tmp_path / "8.png")
    Pillow.fromarray(np.uint16([[1000]])).save(deep)
    Pillow.fromarray(np.uint8([[4]])).save(shallow)
    schema = Schema({"x": colds.Image(channels=1, valid=True)})
    with pytest.raises(colds.DataError, match="gives uint8, but other files give uint16") as caught:
        list(Loader({"x": [deep, shallow]}, schema, workers=0, max_errors=1, **options))
    assert caught.value.path == shallow
    gaps = Loader({"x": [None, str(tmp_path / "no.png"), deep]}, schema, max_errors=1, **options)
    assert np.concatenate([batch["x"].ravel() for batch in gaps]).tolist() == [0, 1000]


def test_a_message_quotes_a_list_on_one_line():
    with pytest.raises(colds.DataError, match=r"column 'a': \[1, 2\] is not a number"):
        colds.parse({"a": [1, 2]}, Schema({"a": "float32"}))


def test_from_files_to_batches(tmp_path):
    write_demo(tmp_path)
    schema = Schema(
        {
            "rgb": colds.Image(size=(228, 304), dtype="float32"),
            "depth": colds.Depth(size=(55, 74), scale=0.001, valid=True),
            "room": Label(),
            "lux": Column("float32", normalize="standard"),
        },
        target="depth",
    )
    table = colds.scan(tmp_path / "scene*.csv", schema).filter(pl.col("lux") > 5)
    train, _ = colds.split(table, [0.9, 0.1], stratify="room")
    schema.fit(train).save(tmp_path / "fitted.toml")
    schema = Schema.load(tmp_path / "fitted.toml")
    batches = list(Loader(train, schema, shuffle=True, augment=[colds.RandomFlip()]))
    features, target = batches[0]
    assert {name: array.shape for name, array in (features | target).items()} == {
        "rgb": (32, 228, 304, 3),
        "room": (32,),
        "lux": (32,),
        "depth": (32, 55, 74, 1),
        "depth_valid": (32, 55, 74, 1),
    }
    assert list(target) == ["depth", "depth_valid"]
    lux = np.concatenate([features["lux"] for features, _ in batches])
    expected = train.collect()["lux"].sort()
    np.testing.assert_allclose(np.sort(schema.decode("lux", lux)), expected, rtol=1e-4)
