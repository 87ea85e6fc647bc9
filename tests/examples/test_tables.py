from itertools import islice

import numpy as np
import pytest

import colds
from examples import tables
from tests.examples.reference import lines, same, text_rows, whole

CENSUS = list(colds.Schema.load("adult"))
CENSUS_NUMBERS = (0, 2, 4, 10, 11, 12)


def test_census_with_the_label_and_without(data, write):
    rows = text_rows(data / "adult/adult.test", 15)[:500]
    features, over = whole(tables.census(write(lines(rows, ", "))))
    same(over, rows[:, 14] == ">50K.")
    same(features["age"], rows[:, 0], "int32")
    same(features["sex"], rows[:, 9] == "Male", "int64")
    unlabelled = write(lines(rows[:, :14], ", "), "predict.csv")
    np.testing.assert_equal(whole(tables.census(unlabelled, labelled=False)), features)
    with pytest.raises(colds.DataError, match=r"schema.drop\(.income.\)"):
        tables.census(unlabelled)


@pytest.mark.parametrize(("name", "count"), [("adult.data", 7841), ("adult.test", 3846)])
def test_census_income_is_true_in_both_files(data, name, count):
    names = [*CENSUS[:-1], "income_bracket"]
    defaults = [[0] if place in CENSUS_NUMBERS else [""] for place in range(15)]
    features, over = whole(tables.census_income_as_bool(data / "adult" / name, names, defaults))
    rows = text_rows(data / "adult" / name, 15)
    same(over, np.char.startswith(rows[:, 14], ">"))
    assert over.sum() == count
    for place, column in enumerate(features.values()):
        same(column, rows[:, place], "int32" if place in CENSUS_NUMBERS else object)


def test_iris_with_the_target_and_without(data, write):
    rows = np.loadtxt(data / "iris/iris_training.csv", str, delimiter=",", skiprows=1)
    features, species = whole(tables.iris(write(lines(rows))))
    same(features["lengths"], rows[:, :4], "float32")
    same(species, rows[:, 4], "int64")
    np.testing.assert_equal(whole(tables.iris(write(lines(rows[:, :4])), False)), features)


@pytest.mark.parametrize("name", ["iris_training.csv", "iris_test.csv"])
def test_iris_with_a_title_line(data, name):
    rows = np.loadtxt(data / "iris" / name, delimiter=",", skiprows=1)
    features, species = whole(tables.iris_with_title_line(data / "iris" / name))
    assert list(features) == tables.IRIS_LENGTHS
    same(np.column_stack(list(features.values())), rows[:, :4], "float32")
    same(species, rows[:, 4], "int32")


def test_column_vectors(write):
    header, defaults = ["x", "y", "city"], [[0.5], [7], ["?"]]
    batch = whole(tables.column_vectors(write("1.5,2,Oslo\n,,\n"), header, defaults))
    same(batch["x"], [[1.5], [0.5]], "float32")
    same(batch["y"], [[2], [7]], "int32")
    same(batch["city"], [["Oslo"], ["?"]], object)
    unlabelled = whole(tables.column_vectors(write("1.5,Oslo\n,\n"), header, defaults, "y"))
    np.testing.assert_equal(unlabelled, {"x": batch["x"], "city": batch["city"]})


@pytest.mark.parametrize(
    ("defaults", "dtype", "filler"), [(2, "float32", 0), ([[0], [-1]], "int32", -1)]
)
def test_shuffled_columns(write, tmp_path, defaults, dtype, filler):
    for part in range(2):
        write(lines([(n, n % 4 or "") for n in range(part, 100, 2)], "|"), f"{part}.txt")
    batch = whole(tables.shuffled_columns(tmp_path / "*.txt", defaults, "|"))
    numbers = batch["column_0"]
    same(np.sort(numbers), np.arange(100), dtype)
    assert (np.diff(numbers) < 0).sum() > 30
    same(batch["column_1"], np.where(numbers % 4, numbers % 4, filler), dtype)


def test_endless_text(write):
    files = {"a.csv": "a1,A\na2,\n,C\n", "b.csv": "b1,D\n", "c.csv": "c1,E\nc2,F\nc3,G\n"}
    batches = list(islice(tables.endless_text([write(files[name], name) for name in files]), 30))
    keys = np.array(["a1", "a2", "null", "b1", "c1", "c2", "c3"], object)
    values = np.array(["A", "null", "C", "D", "E", "F", "G"], object)
    same(np.stack([batch["key"] for batch in batches]), np.resize(keys, (30, 5)))
    same(np.stack([batch["value"] for batch in batches]), np.resize(values, (30, 5)))


def test_time_series(data, write, tmp_path):
    pressure = text_rows(data / "csv/wild/beijing_pm25.csv", 13)[1:401, 8].reshape(40, 10)
    write(lines(pressure[:25]), "series-9.csv")
    write(lines(pressure[25:]), "series-10.csv")
    pattern, expected = tmp_path / "series-*.csv", pressure.astype("float32")
    features, future = whole(tables.time_series(pattern, 8, 2, training=False))
    same(features["past"], expected[:, :8])
    same(future, expected[:, 8:])
    features, future = whole(tables.time_series(pattern, 8, 2))
    assert sorted(np.hstack([features["past"], future]).tolist()) == sorted(expected.tolist() * 100)
