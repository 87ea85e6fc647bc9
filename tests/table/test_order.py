import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

from colds import Loader, Schema, SchemaError, features, scan, split, windows
from colds.table.order import stable

ROWS = 520_000
c = pl.col


@pytest.fixture(scope="module")
def left():
    rng = np.random.default_rng(0)
    ids = rng.permutation(ROWS)
    return pl.LazyFrame({"id": ids, "key": ids % 1000, "x": rng.random(ROWS)})


@pytest.fixture(scope="module")
def joined(left):
    return left.join(left.select("id", y=c("id") * 2).reverse(), on="id")


SMALL = pl.LazyFrame({"a": [3, 1, 2, 1], "b": ["w", "z", "y", "x"], "l": [[1], [2, 3], [4], [5]]})


@pytest.mark.parametrize(
    "query",
    [
        SMALL,
        register_io_source(lambda *_: iter([SMALL.collect()]), schema=SMALL.collect_schema()),
        SMALL.filter(c("a") > 1).with_columns(c("b").str.to_uppercase()).drop("l"),
        SMALL.with_row_index().head(3).rename({"a": "z"}).explode("l"),
        SMALL.with_columns(c("a").shift(), s=c("a").sum().over("b"), r=c("a").shuffle(seed=1)),
        SMALL.with_columns(c("a").map_elements(lambda a: a, return_dtype=pl.Int64)),
        pl.concat([SMALL, SMALL]),
        SMALL.sort("a", maintain_order=True).head(2),
        SMALL.group_by("a", maintain_order=True).agg(c("b").first()),
        SMALL.unique("a", keep="first", maintain_order=True),
        SMALL.join(SMALL, on="a", maintain_order="left_right"),
        stable(SMALL.join(SMALL, on="a")),
    ],
)
def test_a_query_with_an_order_is_left_alone(query):
    assert stable(query, repeatable=True) is query


def test_a_big_join_has_one_order(joined):
    assert stable(joined).collect()["id"].to_list() == list(range(ROWS))


def test_columns_selected_apart_line_up(joined):
    ordered = stable(joined.select("x", "y", "id"))
    assert (ordered.select("id").collect()["id"] * 2).equals(ordered.select("y").collect()["y"])


def test_features_and_target_line_up_after_a_join_or_group_by(joined):
    schema = Schema({"id": "int64", "y": "int64"}, target="y")
    for query in (joined, joined.group_by("id").agg(c("y").sum()), joined.head(500_001)):
        inputs, target = features(query, schema)
        assert (inputs.collect()["id"] * 2).equals(target.collect()["y"])


def test_a_final_sort_is_kept_and_its_ties_broken(joined):
    query = joined.sort("key", descending=True).rename({"key": "k"}).filter(c("id") > 5)
    expected = query.collect().sort("k", "id", descending=[True, False])
    assert_frame_equal(stable(query).collect(), expected)


def test_a_sort_keeps_its_place_for_nulls():
    query = pl.LazyFrame({"a": [None, 2, 1], "b": [1, 2, 3]}).sort("a", nulls_last=True)
    assert stable(query).collect()["a"].to_list() == [1, 2, None]


@pytest.mark.parametrize(
    "query",
    [
        lambda joined: joined.sort("id", descending=True).select("y"),
        lambda joined: joined.sort(-c("id")).select("y"),
        lambda joined: joined.sort("id", descending=True).with_columns(id=c("key")),
    ],
)
def test_a_sort_by_what_is_no_longer_a_column_is_kept(joined, query):
    result = stable(query(joined.filter(c("id") < 9000)), repeatable=True).collect()
    assert result["y"].to_list() == list(range(17_998, -1, -2))


def test_a_join_that_maintains_the_left_order_keeps_it():
    query = SMALL.join(SMALL.select("b", z="a"), on="b", how="left", maintain_order="left")
    assert stable(query, repeatable=True).collect()["b"].to_list() == ["w", "z", "y", "x"]


UNDECIDED = {
    "head": lambda joined: joined.head(300_000),
    "row_index": lambda joined: joined.with_row_index(),
    "shuffle": lambda joined: joined.with_columns(c("x").shuffle()),
    "hidden shuffle": lambda joined: joined.with_columns(
        c("x").shuffle().map_batches(lambda x: x, return_dtype=pl.Float64)
    ),
}


@pytest.mark.parametrize("name", UNDECIDED)
def test_undecided_rows_are_read_once_or_refused(joined, name):
    query = UNDECIDED[name](joined)
    once = stable(query)
    assert once.collect().equals(once.collect())
    with pytest.raises(SchemaError, match="same rows on every run"):
        stable(query, repeatable=True)


def test_head_after_a_sort_without_ties_is_repeatable(joined):
    assert stable(joined.sort("id").head(3), repeatable=True).collect()["y"].to_list() == [0, 2, 4]


@pytest.mark.parametrize(
    "query",
    [
        SMALL.select(c("a").unique()),
        SMALL.select("a").unique(),
        SMALL.group_by("a").len(),
        SMALL.slice(0, 3).map_batches(lambda frame: frame),
    ],
)
def test_unordered_and_unknown_steps_are_ordered_by_content(query):
    assert stable(query, repeatable=True).collect()["a"].to_list() == [1, 2, 3]


@pytest.mark.parametrize("sort", [False, True])
def test_the_last_bit_of_a_sum_does_not_move_a_row(sort):
    def order(first, second):
        rows = pl.LazyFrame({"g": [1, 2], "x": [first, second], "y": [1.0, 2.0]})
        sums = rows.group_by("g").agg(c("x", "y").sum()).drop("g")
        return stable(sums.sort("x") if sort else sums).collect()["y"].to_list()

    assert order(0.1 + 0.2, 0.3) == order(0.3, 0.1 + 0.2) == [1.0, 2.0]


def test_every_dtype_can_be_ordered():
    rows = pl.DataFrame(
        {
            "list": [["b"], ["a", "c"], None],
            "array": np.arange(12).reshape(3, 2, 2),
            "struct": [{"p": 1.5}, {"p": None}, {"p": 0.0}],
            "bytes": [b"b", b"a", None],
            "nothing": [None] * 3,
            "category": pl.Series(["z", "a", "m"], dtype=pl.Categorical),
            "float": [float("nan"), float("inf"), 5e-324],
            "half": pl.Series([2, 1, 0], dtype=pl.Float16),
        }
    )
    for name in rows.columns:
        orders = [
            stable(pl.union([frame.lazy().select(name)] * 2)).collect()
            for frame in (rows, rows[[2, 1, 0]])
        ]
        assert_frame_equal(*orders)


def test_packed_files_are_ordered_by_their_paths():
    rows = pl.LazyFrame({"image": ["a.png\0shard 1", "a.png\0shard 0"], "label": [0, 1]})
    assert stable(rows.unique()).collect()["label"].to_list() == [0, 1]


@pytest.mark.parametrize("wrap", [scan, lambda query, schema: features(query, schema)[0]])
def test_a_wrapped_query_is_judged_as_a_bare_one(wrap):
    schema = Schema({"a": "int64"})
    unordered = SMALL.join(SMALL.select("b"), on="b")
    undecided = scan(wrap(unordered.head(3), schema), schema).filter(c("a") > 0)
    with pytest.raises(SchemaError, match="same rows on every run"):
        split(undecided, [0.5, 0.5])
    with pytest.raises(SchemaError, match="same rows on every run"):
        Loader(undecided, schema, rank=0, world_size=2)
    assert Loader(undecided, schema).rows == 3
    with pytest.raises(SchemaError, match="no order"):
        windows(wrap(unordered, schema).with_columns(c("a") * 2), "a", 2)
    ordered = windows(wrap(unordered.sort("b"), schema), "a", 3)
    assert ordered.collect()["a"].to_list() == [[3, 1, 2], [1, 2, 1]]


def test_features_and_target_of_a_join_split_alike():
    schema = Schema({"a": "int64", "b": "string"}, target="b")
    inputs, target = features(SMALL.join(SMALL.select("b"), on="b"), schema)
    for some, labels in zip(split(inputs, [0.5, 0.5]), split(target, [0.5, 0.5]), strict=True):
        pairs = zip(some.collect()["a"], labels.collect()["b"], strict=True)
        assert set(pairs) < set(SMALL.select("a", "b").collect().rows())


def test_rows_without_an_order_cannot_be_paired_by_position():
    with pytest.raises(SchemaError, match="no order"):
        scan(SMALL.select("a"), beside=[(SMALL.group_by("b").len(), None)])


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("nulls_last", [False, True])
def test_ties_are_broken_as_a_sort_by_all_columns_would(descending, nulls_last):
    rng = np.random.default_rng(0)
    choices = {
        "text": ["", None, "b", "a"],
        "number": [2**62, None, -1],
        "flag": [True, False],
        "float": [0.5, float("nan"), None, -3.0],
        "list": [[1], [0, 2]],
    }
    table = pl.LazyFrame(
        {
            name: [each[i] for i in rng.integers(len(each), size=500)]
            for name, each in choices.items()
        }
    )
    query = table.sort("text", descending=descending, nulls_last=nulls_last)
    rest = [False] * 4
    expected = table.sort(
        list(choices), descending=[descending, *rest], nulls_last=[nulls_last, *rest]
    )
    assert_frame_equal(stable(query), expected)
