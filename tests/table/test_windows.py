import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

import colds


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30)), min_size=5, max_size=40),
    st.integers(1, 4),
    st.integers(0, 2),
    st.integers(1, 3),
)
def test_windows_equal_a_plain_loop(rows, size, horizon, stride):
    table = pl.DataFrame(rows, schema=["g", "t"], orient="row").with_row_index("x")
    expected = []
    for name in dict.fromkeys(name for name, _ in rows):
        series = sorted((t, x) for x, (g, t) in enumerate(rows) if g == name)
        for start in range(0, len(series) - size - horizon + 1, stride):
            xs = [x for _, x in series[start : start + size + horizon]]
            row = {"x": xs[:size], "g": name, "t": series[start + size - 1][0]}
            expected.append(row | {"x_next": xs[size:]} if horizon else row)
    assume(expected)
    result = colds.windows(
        table, "x", size, horizon=horizon, stride=stride, group="g", order_by="t"
    )
    assert result.collect().to_dicts() == expected


def test_dtypes():
    table = pl.DataFrame(
        {
            "number": pl.Series([1, None, 3], dtype=pl.Float32),
            "vector": np.arange(12, dtype=np.uint8).reshape(3, 2, 2),
            "text": ["a", "b", "c"],
            "bytes": [b"a", b"b", b"c"],
            "flag": [True, False, True],
            "shade": pl.Series(list("aba"), dtype=pl.Enum(["b", "a"])),
            "day": pl.Series([1, 2, 3], dtype=pl.Date),
            "list": [[1], [], [2, 3]],
        }
    )
    result = colds.windows(table, table.columns, 2).collect()
    assert result.dtypes[:4] == [
        pl.Array(pl.Float32, 2),
        pl.Array(pl.UInt8, (2, 2, 2)),
        pl.List(pl.String),
        pl.List(pl.Binary),
    ]
    assert result.row(1, named=True) == table[1:].to_dict(as_series=False)


def test_many_windows_come_in_blocks_and_take_queries():
    values = np.arange(100_000, dtype=np.float32)
    result = colds.windows(pl.DataFrame({"x": values, "t": values}), "x", 50)
    expected = np.lib.stride_tricks.sliding_window_view(values, 50)
    np.testing.assert_array_equal(result.collect()["x"].to_numpy(), expected)
    assert result.select(pl.len()).collect().item() == len(expected)
    assert result.filter(pl.col("t") > 99_997).select("t").collect().height == 2


def test_the_horizon_is_a_target(write):
    path = write("load\n" + "\n".join(map(str, range(6))))
    table = colds.windows(path, "load", 3, horizon=2)
    kinds = {"load": colds.Array(shape=(3,)), "load_next": colds.Array(shape=(2,))}
    features, target = next(iter(colds.Loader(table, colds.Schema(kinds, target="load_next"))))
    assert features["load"].tolist() == [[0, 1, 2], [1, 2, 3]]
    assert target.tolist() == [[3, 4], [4, 5]]


def test_windows_of_images_load_as_sequences(tmp_path):
    for number in (8, 9, 10):
        Image.new("RGB", (4, 2), (number,) * 3).save(tmp_path / f"f{number}.png")
    frames = colds.scan_folder(tmp_path, frame="f{t}.png").reverse()
    clips = colds.windows(frames, "frame", 2, order_by="t")
    batch = next(iter(colds.Loader(clips, colds.Schema({"frame": colds.Image()}))))
    assert batch["frame"].shape == (2, 2, 2, 4, 3)
    assert batch["frame"][:, :, 0, 0, 0].tolist() == [[8, 9], [9, 10]]


TABLE = pl.LazyFrame({"x": [1, 2, 3], "x_next": [0, 0, 0]})


def test_rows_without_an_order_need_order_by():
    joined = TABLE.join(TABLE, on="x")
    with pytest.raises(colds.SchemaError, match="Pass order_by"):
        colds.windows(joined, "x", 2)
    assert colds.windows(joined, "x", 2, order_by="x").collect()["x"].to_list() == [[1, 2], [2, 3]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "at least 1"),
        ({"stride": 1.5}, "whole number"),
        ({"horizon": 1}, "rename"),
        ({"columns": []}, "at least one column"),
        ({"group": "g"}, "does not have"),
    ],
)
def test_wrong_arguments(options, message):
    with pytest.raises(colds.SchemaError, match=message):
        colds.windows(TABLE, **{"columns": "x", "size": 2} | options)


def test_a_table_too_short_for_any_window():
    with pytest.raises(colds.DataError, match="takes 4 rows .* has 3"):
        colds.windows(TABLE, "x", 4).collect()
