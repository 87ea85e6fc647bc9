import datetime
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colds

c = pl.col


def table(rows, **columns):
    return pl.LazyFrame({"id": range(rows), **columns})


def ids(parts):
    return [part.select("id").collect()["id"].to_list() for part in parts]


def assert_partition(parts, rows):
    assert sorted(row for part in ids(parts) for row in part) == list(range(rows))


def test_parts_have_their_sizes_and_the_table_order():
    parts = colds.split(table(1000), [0.7, 0.2, 0.1])
    assert [len(part) for part in ids(parts)] == [700, 200, 100]
    assert all(part == sorted(part) for part in ids(parts))
    assert_partition(parts, 1000)


def test_the_seed_alone_decides_and_no_release_changes_it():
    tested = [1, 2, 10, 11, 15]
    assert ids(colds.split(table(20), [0.75, 0.25]))[1] == tested
    assert ids(colds.split(table(20, extra=range(20)), [0.75, 0.25]))[1] == tested
    assert ids(colds.split(table(20), [0.75, 0.25], seed=1))[1] != tested


def test_every_row_is_as_likely_to_be_tested():
    rows = table(10, label=list("aaaaabbbcd"))
    tests = [ids(colds.split(rows, [0.5, 0.5], stratify="label", seed=s))[1] for s in range(200)]
    assert np.bincount(np.concatenate(tests)).tolist() == pytest.approx([100] * 10, abs=25)


@settings(max_examples=60)
@given(
    st.lists(st.integers(1, 30), max_size=25),
    st.lists(st.integers(1, 9), min_size=2, max_size=5),
    st.integers(0, 99),
)
def test_each_class_keeps_its_share_to_within_a_row(counts, weights, seed):
    counts = np.array([*counts, 80])
    shares = np.array(weights) / sum(weights)
    labels = np.repeat(np.arange(len(counts)), counts)
    parts = colds.split(table(len(labels), label=labels), shares, stratify="label", seed=seed)
    assert_partition(parts, len(labels))
    for part, share in zip(ids(parts), shares, strict=True):
        assert np.abs(np.bincount(labels[part], minlength=len(counts)) - counts * share).max() < 1
        assert abs(len(part) - len(labels) * share) < 2


def test_stratify_takes_several_columns_and_missing_values():
    rows = table(40, a=["x", None] * 20, b=[[1], [1], [2], [2]] * 10)
    _, test = colds.split(rows, [0.8, 0.2], stratify=["a", "b"])
    assert test.group_by("a", "b").len().collect()["len"].to_list() == [2] * 4


@settings(max_examples=40)
@given(st.lists(st.integers(1, 200), min_size=3, max_size=40), st.booleans())
def test_no_group_is_shared_and_no_part_empty(sizes, stratified):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows = table(len(groups), patient=groups, label=np.arange(len(groups)) % 3)
    parts = colds.split(
        rows, [0.8, 0.1, 0.1], group="patient", stratify="label" if stratified else None
    )
    assert_partition(parts, len(groups))
    held = [set(groups[part]) for part in ids(parts)]
    assert all(held)
    assert sum(map(len, held)) == len(sizes)


def test_groups_are_balanced_by_rows_and_classes():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 300, 6000) ** 2 // 300
    rows = table(6000, patient=groups, ill=groups % 10 == 1)
    tests = [
        colds.split(rows, [0.8, 0.2], group="patient", stratify="ill", seed=s)[1] for s in (0, 1)
    ]
    for test in pl.collect_all(tests):
        assert test.height == pytest.approx(1200, rel=0.03)
        assert test["ill"].mean() == pytest.approx((groups % 10 == 1).mean(), rel=0.15)
    assert len(set.intersection(*map(set, ids(tests)))) < 600


@pytest.mark.parametrize(
    "times",
    [
        [10, 2, 9, 1],
        ["10", "2", "9", "-1"],
        ["0.5", "0.25", "0.3", "0.125"],
        ["clip/f10.png", "clip/f2.png", "clip/f09.png", "clip/f1.png"],
        [f"2024-01-01T00:00:00{part}Z" for part in (".5", ".25", ".3", "")],
        [datetime.date(2024, month, 1) for month in (10, 2, 9, 1)],
        pl.Series(list("adbc"), dtype=pl.Enum(list("cdba"))),
    ],
)
def test_later_rows_are_in_the_later_part(times):
    assert ids(colds.split(table(4, t=times), [0.25] * 4, order_by="t")) == [[3], [1], [2], [0]]


@pytest.mark.parametrize(
    "time", ["01/02/2024", "1.2.24 10:00", "5 Jan 2024", "March", "1:00 PM", "1,5", "3/2024"]
)
def test_text_that_would_sort_wrongly_is_refused(time):
    with pytest.raises(colds.DataError, match="Declare the column"):
        colds.split(table(2, t=[time, time]), [0.5, 0.5], order_by="t")


def test_one_moment_is_not_cut_in_two():
    rows = table(10, t=[1, 1, 1, 2, 2, 2, 2, 3, 3, 3])
    assert ids(colds.split(rows, [0.6, 0.4], order_by="t"))[1] == [7, 8, 9]


def test_groups_are_ordered_by_their_last_row():
    rows = table(6, user=list("abcabc"), t=[1, 2, 3, 6, 4, 5])
    assert ids(colds.split(rows, [2 / 3, 1 / 3], group="user", order_by="t"))[1] == [0, 3]


def test_folds_test_every_row_once():
    pairs = colds.folds(table(103, label=np.arange(103) % 4), 5, stratify="label")
    assert_partition([test for _, test in pairs], 103)
    for pair in pairs:
        assert_partition(pair, 103)
        assert len(ids(pair)[1]) in (20, 21)


def test_a_part_of_a_file_takes_further_queries(write):
    path = write("id,odd\n" + "".join(f"{n},{n % 2}\n" for n in range(1_200_000)))
    schema = colds.Schema({"id": "int64", "odd": "int8"})
    train, _ = colds.split(colds.scan(path, schema), [0.5, 0.5])
    rows = train.collect()
    assert train.filter(c("odd") == 1).collect().equals(rows.filter(c("odd") == 1))
    assert train.head(5).collect().equals(rows.head(5))
    assert train.select(pl.len()).collect().item() == 600_000
    assert pl.concat(colds.split(train, [0.5, 0.5])).sort("id").collect().equals(rows)


@pytest.mark.parametrize(
    ("fractions", "options", "message"),
    [
        ([0.8, 0.1], {}, "add up to 1"),
        ([80, 20], {}, "add up to 1"),
        (0.8, {}, "add up to 1"),
        ([1.5, -0.5], {}, "above 0"),
        ([0.999, 0.001], {}, "is no row"),
        ([0.5, 0.5], {"seed": None}, "whole number"),
        ([0.5, 0.5], {"stratify": "lable"}, "Did you mean 'label'"),
        ([0.5, 0.5], {"group": "label"}, "2 parts need as many groups"),
        ([0.5, 0.5], {"stratify": "label", "order_by": "id"}, "Keep one"),
    ],
)
def test_wrong_arguments(fractions, options, message):
    with pytest.raises(colds.SchemaError, match=message):
        colds.split(table(10, label=["a"] * 10), fractions, **options)


@pytest.mark.parametrize("option", ["group", "order_by"])
def test_a_row_without_its_key_cannot_be_placed(option):
    with pytest.raises(colds.DataError) as caught:
        colds.split(table(3, key=[1.0, 2.0, float("nan")]), [0.5, 0.5], **{option: "key"})
    assert (caught.value.row, caught.value.column) == (2, "key")


ROWS = 510_000
SPLIT_AFTER_A_QUERY = """
import hashlib, sys
import numpy as np, polars as pl, colds

schema = colds.Schema({"image": colds.Image(), "id": "int64", "x": "float64"})
rows = colds.scan(sys.argv[1] + "/rows.parquet", schema)
labels = pl.scan_parquet(sys.argv[1] + "/labels.parquet")
joined = rows.join(labels, on="id")
grouped = joined.group_by("id").agg(pl.col("x").sum(), pl.col("label").max()).select("x", "id")
for query, options in [(joined, {"stratify": "label"}), (grouped, {})]:
    parts = colds.split(query, [0.9, 0.1], **options)
    parts = [part.select("id").collect()["id"].to_numpy() for part in parts]
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(int(sys.argv[2])))
    print([hashlib.sha256(part.tobytes()).hexdigest() for part in parts])
"""


def test_a_split_after_a_big_query_survives_other_threads_and_a_move(tmp_path):
    rng = np.random.default_rng(0)
    first = tmp_path / "a"
    first.mkdir()
    rows = pl.DataFrame({"id": rng.permutation(ROWS), "x": rng.random(ROWS)})
    rows.with_columns(image=pl.format("{}.png", c("id") % 999)).write_parquet(
        first / "rows.parquet"
    )
    rows.select("id", label=c("id") % 7).reverse().write_parquet(first / "labels.parquet")

    def run(folder, threads):
        command = [sys.executable, "-c", SPLIT_AFTER_A_QUERY, folder, str(ROWS)]
        environment = os.environ | {"POLARS_MAX_THREADS": str(threads)}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout

    before = run(first, 1)
    assert before.count(b"\n") == 2
    assert run(first.rename(tmp_path / "moved elsewhere"), 5) == before


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"stratify": "label"}, "022101010012000201200110"),
        ({"stratify": "rare"}, "010102010102001102200210"),
        ({"group": "rare"}, "101002201101002201101002"),
        ({"group": "g", "stratify": "label"}, "120100001021201000010212"),
        ({"group": "g", "order_by": "id"}, "121000000121210000001212"),
        ({"order_by": "g"}, "001210012100012100121000"),
    ],
)
def test_no_release_changes_the_parts_by_class_group_or_time(keys, expected):
    numbers = np.arange(24)
    rows = table(24, label=[None, "", "a"] * 8, g=numbers**2 % 11, rare=numbers % 9)
    parts = ids(colds.split(rows, [0.5, 0.3, 0.2], **keys))
    assert parts == [[row for row in range(24) if expected[row] == part] for part in "012"]
