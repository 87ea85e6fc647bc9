"""`fit` and `features`."""

import statistics

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import impute, pipeline, preprocessing

import colds


def encoded(values, kind, target=None, fit_on=None):
    schema = colds.Schema({"x": kind}, target).fit({"x": fit_on or values})
    features, targets = colds.features({"x": values}, schema)
    return schema["x"], (targets if target else features).collect()


@pytest.mark.parametrize("fill", ["mean", "median"])
@pytest.mark.parametrize(
    ("normalize", "scaler"),
    [("standard", preprocessing.StandardScaler), ("minmax", preprocessing.MinMaxScaler)],
)
def test_titanic_agrees_with_scikit_learn(data, fill, normalize, scaler):
    path = data / "csv/wild/titanic.csv"
    table = pd.read_csv(path).rename(columns=str.lower)
    number = colds.Column("float64", normalize=normalize, impute=fill)
    schema = colds.Schema(
        {"age": number, "fare": number, "embarked": colds.Label(one_hot=True, nullable=True)}
    )
    features = colds.features(path, schema.fit(path))[0].collect()
    steps = pipeline.make_pipeline(impute.SimpleImputer(strategy=fill), scaler())
    np.testing.assert_allclose(
        features[:, :2], steps.fit_transform(table[["age", "fare"]]), atol=1e-12
    )
    hot = preprocessing.OneHotEncoder(handle_unknown="ignore").fit(table[["embarked"]].dropna())
    assert features.columns[2:] == [f"embarked={name}" for name in hot.categories_[0]]
    np.testing.assert_array_equal(features[:, 2:], hot.transform(table[["embarked"]]).toarray())


def test_adult_agrees_with_scikit_learn(data):
    paths = [data / "adult/adult.data", data / "adult/adult.test"]
    train, test = (pd.read_csv(p, header=None, comment="|", skipinitialspace=True) for p in paths)
    numbers = [i for i in range(14) if train[i].dtype.kind == "i"]
    labels = [i for i in range(14) if i not in numbers]
    kinds = {
        str(i): colds.Column("int32", normalize="standard") if i in numbers else colds.Label()
        for i in range(14)
    }
    kinds["income"] = colds.Bool(true_values=[">50K", ">50K."])
    schema = colds.Schema(kinds, "income", header=False, comment="|").fit(paths[0])
    features, target = pl.collect_all(colds.features(paths[1], schema))
    scaled = preprocessing.StandardScaler().fit(train[numbers]).transform(test[numbers])
    np.testing.assert_array_equal(features[:, numbers], scaled.astype("float32"), strict=True)
    ids = preprocessing.OrdinalEncoder().fit(train[labels]).transform(test[labels])
    np.testing.assert_array_equal(features[:, labels], ids)
    assert target["income"].sum() == 3_846


@given(st.lists(st.floats(-1e150, 1e150), min_size=1, max_size=30), st.randoms())
def test_statistics_are_exact_in_any_order_and_any_blocks(values, random):
    schema = colds.Schema({"x": colds.Column("float64", normalize="standard", impute="median")})
    fitted = schema.fit({"x": values})
    random.shuffle(values)
    assert schema.fit([{"x": values[:3]}, {"x": values[3:]}]).to_toml() == fitted.to_toml()
    assert fitted["x"].mean == statistics.mean(values)
    assert fitted["x"].std == pytest.approx(statistics.pstdev(values), rel=1e-14, abs=1e-320)
    assert fitted["x"].fill == statistics.median(values)


@pytest.mark.parametrize("normalize", ["standard", "minmax"])
@pytest.mark.parametrize("values", [[0.1, 0.1, 0.1], [None, None], [np.nan, None]])
def test_a_constant_or_empty_column_gives_no_nan(normalize, values):
    frame = encoded(values, colds.Column("float64", normalize=normalize, impute="mean"))[1]
    assert frame["x"].to_list() == pytest.approx([0] * len(values))


def test_impute_with_valid_marks_what_was_filled():
    frame = encoded([1, None, 4], colds.Column("int8", impute="mean", valid=True))[1]
    assert frame.rows() == [(1, True), (2.5, False), (4, True)]
    assert frame["x"].dtype == pl.Float32


def test_a_second_fit_learns_anew_and_keeps_what_was_declared():
    schema = colds.Schema(
        {
            "a": "label",
            "b": colds.Label(classes=["zy", "x"]),
            "c": colds.Column(normalize="minmax", min=0),
        }
    )
    saved = schema.fit({"a": ["p"], "b": ["x"], "c": [5]}).to_toml()
    again = colds.Schema.from_toml(saved).fit({"a": ["q"], "b": ["x"], "c": [9]})
    assert (again["a"].classes, again["b"].classes) == (("q",), ("zy", "x"))
    assert (again["c"].min, again["c"].max) == (0, 9)
    with pytest.raises(colds.DataError, match="no rows"):
        schema.fit(pl.DataFrame(schema=["a", "b", "c"]))


def test_classes_sort_with_numbers_by_value():
    kind, _ = encoded(["b", "10", "9", "-1.5", "A", "nan"], colds.Label())
    assert kind.classes == ("-1.5", "9", "10", "A", "b", "nan")


@pytest.mark.parametrize("values", [[3, 1], [3.0, 1.0], ["3.0", "1.0"], ["03", "01"]])
def test_an_integer_target_keeps_its_ids(values):
    kind, frame = encoded(values, colds.Label(), "x")
    assert (len(kind.classes), frame["x"].to_list()) == (4, [3, 1])
    assert encoded(values, colds.Label())[1]["x"].to_list() == [1, 0]


def test_huge_integer_ids_are_refused():
    with pytest.raises(colds.DataError, match="column 'x'.*limit"):
        encoded([10**12], colds.Label(), "x")


def test_unseen_classes():
    seen, later = ["a", "b"], ["b", "new"]
    assert encoded(later, colds.Label(), fit_on=seen)[1]["x"].to_list() == [1, 2]
    assert encoded(later, colds.Label(unknown="other"), "x", seen)[1]["x"].to_list() == [1, 2]
    for kind, target in [
        (colds.Label(), "x"),
        (colds.Label(unknown="error"), None),
        (colds.Label(separator="|"), "x"),
    ]:
        with pytest.raises(colds.DataError, match="'new' is not among") as caught:
            encoded(later, kind, target, seen)
        assert (caught.value.row, caught.value.column) == (1, "x")


@pytest.mark.parametrize("count", [255, 256, 257, 70_000])
def test_the_spare_id_never_wraps(count):
    schema = colds.Schema({"x": colds.Label(classes=range(count), nullable=True)})
    table = {"x": [str(count - 1), "new", None] * 400}
    assert colds.Loader(table, schema, 3).peek()["x"].tolist() == [count - 1, count, count]


def test_rare_classes_share_the_spare_id():
    values = list("aaabbccd")
    assert encoded(values, colds.Label(min_count=2))[0].classes == ("a", "b", "c")
    kind, frame = encoded(values, colds.Label(max_classes=2), "x")
    assert (kind.classes, frame["x"].to_list()) == (("a", "b"), [0, 0, 0, 1, 1, 2, 2, 2])


@pytest.mark.parametrize("cells", [["b | a", "", "c|c|"], [["b", "a"], [], ["c"]]])
def test_multi_label_agrees_with_scikit_learn(cells):
    frame = encoded(cells, colds.Label(separator="|", default=""))[1]
    assert frame.columns == ["x=a", "x=b", "x=c"]
    np.testing.assert_array_equal(
        frame, preprocessing.MultiLabelBinarizer().fit_transform(["ba", "", "c"])
    )


def test_expressions_use_typed_values_and_each_other(write):
    schema = colds.Schema({
        "big": colds.Bool(expr=pl.col("ratio") > 0.01),
        "ratio": colds.Column("float64", expr="n / 255.0"),
        "n": colds.Column("int32", default=7, feature=False),
    })  # fmt: skip
    features, target = colds.features(write("n,m\n1,1\n,1\n"), schema)
    assert target is None
    assert features.collect().rows() == [
        (False, pytest.approx(1 / 255)),
        (True, pytest.approx(7 / 255)),
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"e": "n - avg(n)"}, "row by row"),
        ({"e": "f", "f": "e"}, "each other"),
        ({"e": "nn + 1"}, "Did you mean 'n'"),
        ({"e": "m * 2"}, "are text"),
    ],
)
def test_wrong_expressions(write, columns, message):
    schema = colds.Schema({"n": "int32"} | {k: colds.Column(expr=v) for k, v in columns.items()})
    with pytest.raises(colds.SchemaError, match=message):
        colds.features(write("n,m\n1,2\n"), schema)[0].collect()


def test_x_and_y_line_up_after_a_large_join_or_group_by():
    ids = np.arange(600_000)
    left = pl.LazyFrame({"id": ids, "key": ids * 7 % 550_000})
    joined = left.join(pl.LazyFrame({"key": ids, "y": ids}), on="key")
    grouped = left.group_by("key").agg(y=pl.col("id").min() * 7 % 550_000)
    for table in (joined, grouped):
        features, target = colds.features(table, colds.Schema({"key": "int64", "y": "int64"}, "y"))
        assert features.collect()["key"].equals(target.collect()["y"], check_names=False)


def test_names_that_look_like_patterns_are_just_names():
    table = {"^a.*$": [1.0, None], "*": ["x", "y"], "^b$": ["p", "q"], "ab": [5, 6]}
    number = colds.Column(impute="mean", valid=True)
    schema = colds.Schema({"^a.*$": number, "*": "label", "^b$": "label"}, "^b$").fit(table)
    expected = {"^a.*$": [1, 1], "^a.*$_valid": [True, False], "*": [0, 1]}
    features, target = colds.Loader(table, schema).peek()
    assert ({k: v.tolist() for k, v in features.items()}, target.tolist()) == (expected, [0, 1])
    features, target = pl.collect_all(colds.features(table, schema))
    assert (features.to_dict(as_series=False), target.rows()) == (expected, [(0,), (1,)])


COLOURS = {(0, 1, 2): 1, (3, 4, 255): 2, (9, 8, 7): 3, (6, 5, 4): 4}


def pixels(dtype="uint8", shape=(2, 3)):
    return colds.Array(shape, dtype=dtype, separator=" ")


@pytest.mark.parametrize(
    "kind",
    [
        colds.Image(pixels=pixels(), channels=1, mean=0.5, std=0.25, nullable=True),
        colds.Image(pixels=pixels(), size=(4, 5), layout="chw", valid=True),
        colds.Image(pixels=pixels(shape=(1, 2, 3)), order="bgr", default=7),
        colds.Depth(pixels=pixels("uint16"), scale=0.5, valid=True),
        colds.Mask(pixels=pixels(), valid=True),
        colds.Mask(pixels=pixels(shape=(1, 2, 3)), colors=COLOURS, valid=True),
    ],
)
def test_pixels_are_those_of_a_batch(kind):
    table = pl.DataFrame({"p": ["0 1 2 3 4 255", None, "9 8 7 6 5 4"]})
    schema = colds.Schema({"p": kind})
    inputs, _ = colds.features(table, schema)
    batch, frame = colds.Loader(table, schema).peek(), inputs.collect()
    assert frame.columns == list(batch)
    assert frame.schema == inputs.collect_schema() == inputs.filter(False).collect().schema
    for name, values in batch.items():
        np.testing.assert_array_equal(frame[name].to_numpy(), values, strict=True)


def test_files_stay_locations_and_valid_says_which_are_there(tmp_path):
    schema = colds.Schema({"p": colds.Image(valid=True)})
    inputs, _ = colds.features({"p": ["a.png", None]}, schema, root=tmp_path)
    assert inputs.collect().rows() == [(f"{tmp_path}/a.png", True), (None, False)]
