"""Where the libraries beneath colds give a wrong result without an error, colds does not."""

import io

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image as Pillow

import colds
from colds import Column, DataError, Label, Loader, Schema


def test_quoted_empty_text_is_missing(write):
    schema = Schema({"a": Column("string", default="none"), "b": Column("int8", default=7)})
    assert colds.scan(write('a,b\n"",""\nx,1\n'), schema).collect().rows() == [
        ("none", 7),
        ("x", 1),
    ]


def test_a_limit_is_applied_before_the_filter_that_follows_it(write):
    table = colds.scan(write("a\n1\n2\n3\n4\n"), Schema({"a": "int8"}))
    even = pl.col("a") % 2 == 0
    assert table.head(3).filter(even).collect()["a"].to_list() == [2]
    assert table.filter(even).head(3).collect()["a"].to_list() == [2, 4]


def test_a_scan_runs_in_joins_sinks_and_several_queries_at_once(write, tmp_path):
    table = colds.scan(write("a\n1\n2\n"), Schema({"a": "int8"}))
    table.join(table, on="a").sink_parquet(tmp_path / "out.parquet")
    frames = pl.collect_all([table, table.tail(1), pl.scan_parquet(tmp_path / "out.parquet")])
    assert [sorted(frame["a"]) for frame in frames] == [[1, 2], [2], [1, 2]]


@pytest.mark.parametrize(
    "use",
    [
        lambda table: table.collect(),
        lambda table: table.sink_parquet(io.BytesIO()),
        lambda table: pl.collect_all([table, table.join(table, on="a")]),
        lambda table: colds.split(table, [0.5, 0.5], stratify="a"),
        lambda table: colds.windows(table, "a", 1).collect(),
        lambda table: Schema({"a": Label()}).fit(table),
        lambda table: colds.features(table, Schema({"a": "int8"}))[0].collect(),
        colds.infer,
        Loader,
    ],
)
def test_an_error_keeps_its_type_and_place_through_polars(write, use):
    path = write("a\n1\nx\n")
    with pytest.raises(DataError) as caught:
        use(colds.scan(path, Schema({"a": "int8"})))
    assert (caught.value.path, caught.value.line, caught.value.column) == (str(path), 3, "a")
    assert isinstance(caught.value, colds.ColdsError)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["zebra", "unused", "ant"])])
def test_ids_do_not_follow_polars_own_codes(dtype):
    table = pl.DataFrame({"x": pl.Series(["zebra", None, "ant"], dtype=dtype)})
    schema = Schema({"x": Label(nullable=True)}).fit(table)
    assert schema["x"].classes == ("ant", "zebra")
    assert Loader(table, schema).peek()["x"].tolist() == [1, 2, 0]


def test_a_missing_class_is_not_taken_for_an_unseen_one():
    schema = Schema({"x": Label(classes=["a"], valid=True)})
    batch = Loader({"x": ["new", None]}, schema).peek()
    assert (batch["x"].tolist(), batch["x_valid"].tolist()) == ([1, 0], [True, False])


def test_an_integer_beside_a_gap_is_not_rounded_to_a_float():
    table = {"a": [2**53 + 1, None], "b": [2**53 + 1, None]}
    batch = Loader(table, Schema({"a": Column("int64", valid=True)}), keep="b").peek()
    assert (batch["a"].tolist(), batch["b"].tolist()) == ([2**53 + 1, 0], [2**53 + 1, None])


def test_an_expression_divides_in_floats():
    schema = Schema({"a": "uint8", "b": Column("float64", expr="a / 255.0")})
    assert colds.parse({"a": 1}, schema)["b"][0] == pytest.approx(1 / 255, rel=1e-12)


def test_the_alpha_of_a_tiff_does_not_darken_its_colours():
    file = io.BytesIO()
    pixels = np.full((2, 2, 4), (200, 100, 50, 64), np.uint8)
    tifffile.imwrite(file, pixels, photometric="rgb", extrasamples=["unassalpha"])
    assert colds.Image().decode_file(file.getvalue())[0, 0].tolist() == [200, 100, 50]


@pytest.mark.parametrize("content", [b"", b"v/1\x01\x02\0\0\0" + bytes(100)], ids=["empty", "exr"])
@pytest.mark.parametrize("kind", [colds.Image, colds.Depth, colds.Audio, colds.File])
def test_a_file_that_no_decoder_takes_is_named(write, kind, content):
    path = str(write(content, "file"))
    with pytest.raises(DataError) as caught:
        Loader({"x": [path]}, Schema({"x": kind()})).peek()
    assert caught.value.path == path


@pytest.mark.parametrize("size", [(3, 5), (7, 4), (25, 31)])
def test_the_nearest_pixel_is_pillows(size):
    ids = np.arange(11 * 13, dtype=np.uint8).reshape(11, 13)
    expected = Pillow.fromarray(ids).resize(size[::-1], Pillow.Resampling.NEAREST)
    np.testing.assert_array_equal(colds.Mask(size=size).decode_file(ids)[..., 0], expected)


@pytest.mark.parametrize("interpolation", ["linear", "nearest", "cubic", "lanczos", "area"])
@pytest.mark.parametrize("channels", [1, 6])
def test_any_number_of_channels_is_resized_into_the_batch(interpolation, channels):
    levels = np.arange(1, channels + 1) * 1000
    kind = colds.Image(size=(3, 4), channels=channels, interpolation=interpolation)
    pixels = np.full((20, 30, channels), levels, np.uint16)
    batch = colds.parse([{"x": pixels}] * 2, Schema({"x": kind}))["x"]
    np.testing.assert_array_equal(batch, np.full((2, 3, 4, channels), levels, "u2"), strict=True)


def test_a_pack_has_the_types_that_hugging_face_needs(write, tmp_path):
    Pillow.new("L", (2, 2)).save(tmp_path / "a.png")
    schema = Schema({"x": colds.Image(), "grid": colds.Array((1, 2), separator=" ")})
    colds.pack(write("x,grid\na.png,1 2\n"), schema, tmp_path / "pack")
    stored = pq.read_schema(next((tmp_path / "pack").glob("*.parquet")))
    assert stored.field("x").type == pa.struct({"bytes": pa.binary(), "path": pa.string()})
    assert stored.field("x").nullable and b'"Image"' in stored.metadata[b"huggingface"]
    assert stored.field("grid").type == pa.list_(pa.list_(pa.float32(), 2), 1)


def test_one_seeds_next_epoch_is_not_the_next_seeds_first():
    def orders(seed):
        loader = Loader({"a": np.arange(20)}, shuffle=True, seed=seed, epochs=3)
        return {tuple(batch["a"]) for batch in loader}

    assert len(orders(0) | orders(1) | orders(2)) == 9
