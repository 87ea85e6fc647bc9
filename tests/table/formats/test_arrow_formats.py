import pickle
import random
from datetime import UTC, datetime

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import colds
from colds import DataError
from colds.files import display, embedded, read_bytes
from colds.table.formats.ipc import IpcReader
from colds.table.formats.parquet import ParquetReader
from tests.web_server import web as web

TABLE = pl.DataFrame({"a.b": range(50), "a": [{"b": str(n)} for n in range(50)], "c": [[1.5]] * 50})
FORMATS = {
    "parquet": (ParquetReader, lambda frame, path: frame.write_parquet(path, row_group_size=7)),
    "file": (IpcReader, lambda frame, path: frame.write_ipc(path, record_batch_size=7)),
    "stream": (IpcReader, lambda frame, path: frame.write_ipc_stream(path, compression="zstd")),
}
FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def write_ipc(table, path):
    with pa.ipc.new_file(path, table.schema) as file:
        file.write_table(table)


def read(reader, *names):
    wanted = {name: reader.fields[name] for name in names or reader.fields}
    return pl.concat(block().frame for block in reader.blocks(wanted))


@pytest.fixture(params=FORMATS)
def saved(request, tmp_path):
    reader, save = FORMATS[request.param]
    save(TABLE, tmp_path / "t")
    return reader, tmp_path / "t"


def test_blocks_hold_the_wanted_fields_and_know_their_rows(saved, monkeypatch):
    monkeypatch.setattr("colds.table.formats.parquet.BLOCK_BYTES", 1)
    monkeypatch.setattr("colds.table.formats.arrow.BLOCK_BYTES", 1)
    kind, path = saved
    reader = pickle.loads(pickle.dumps(kind(str(path))))
    assert reader.fields == TABLE.schema
    assert_frame_equal(read(reader, "c", "a.b"), TABLE.select("c", "a.b"))
    blocks = [block() for block in reader.blocks({})]
    places = [block.place(row) for block in blocks for row in range(block.frame.height)]
    assert places == [{"path": str(path), "row": row} for row in range(50)]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_url_reads_like_the_file(saved, web, ranges):
    web.ranges = ranges
    assert_frame_equal(read(saved[0](f"{web.url}/t")), TABLE)


def test_a_cut_file_is_a_data_error(saved):
    kind, path = saved
    whole = path.read_bytes()
    for size in [*range(0, len(whole) - 8, 8), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(DataError) as caught:
            read(kind(str(path)))
        assert caught.value.path == str(path)


def test_a_damaged_file_raises_nothing_but_data_errors(saved):
    kind, path = saved
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        try:
            read(kind(str(path)))
        except DataError:
            refused += 1
    assert refused > 10


def test_a_repeated_name_is_refused(tmp_path):
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "t")
    with pytest.raises(DataError, match="2 columns are named 'a'"):
        ParquetReader(str(tmp_path / "t"))


def test_types_that_polars_lacks_keep_their_values(tmp_path):
    times = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    pq.write_table(pa.table({"t": times}), tmp_path / "t", flavor="spark", store_schema=False)
    assert read(ParquetReader(str(tmp_path / "t")))["t"].to_list() == times
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(4).reshape(1, 2, 2))
    table = pa.table({"a": tensors, "t": pa.array([0], pa.timestamp("ms", "+05:30"))})
    pq.write_table(table.append_column("d", pa.array([10**45], pa.decimal256(50))), tmp_path / "t")
    assert read(ParquetReader(str(tmp_path / "t"))).rows() == [
        ([0, 1, 2, 3], datetime(1970, 1, 1, tzinfo=UTC), str(10**45))
    ]


def test_files_of_other_writers_equal_duckdbs_reading(data):
    files = [*(data / "parquet/apache").glob("*.parquet"), data / "parquet/mnist_test_wide.parquet"]
    assert len(files) == 11
    for file in map(str, files):
        expected = duckdb.read_parquet(file).pl()
        assert_frame_equal(read(ParquetReader(file)), expected, check_dtypes=False)


def test_embedded_files_become_locations(data, monkeypatch):
    monkeypatch.setattr(embedded, "KEPT_BYTES", 1)
    embedded._kept.clear()
    file = data / "parquet/hf/fsdd_test.parquet"
    cells = read(ParquetReader(str(file)))["audio"]
    found = [{"bytes": read_bytes(cell), "path": display(cell)} for cell in cells]
    assert found == pq.read_table(file)["audio"].to_pylist()
    assert len(embedded._kept) == 1


def test_files_may_be_named_embedded_missing_or_in_lists(tmp_path):
    a, b, named = {"bytes": b"a", "path": "a.png"}, {"bytes": b""}, {"path": "loose.png"}
    table = pa.table(
        {
            "one": pa.array([a, None, named, b], FILE),
            "many": pa.array([None, [b, a], [], [a, None]], pa.list_(FILE)),
        }
    )
    pq.write_table(table, tmp_path / "t", row_group_size=3)
    one, many = read(ParquetReader(str(tmp_path / "t"))).to_dict(as_series=False).values()
    assert [read_bytes(one[0]), one[1], one[2], read_bytes(one[3])] == [
        b"a",
        None,
        "loose.png",
        b"",
    ]
    contents = [row and [cell and read_bytes(cell) for cell in row] for row in many]
    assert contents == [None, [b"", b"a"], [], [b"a", None]]


def test_a_location_outlives_no_rewrite_of_its_file(tmp_path):
    pq.write_table(pa.table({"f": pa.array([{"bytes": b"a"}], FILE)}), tmp_path / "t")
    cell = read(ParquetReader(str(tmp_path / "t"))).item()
    pq.write_table(pa.table({"f": pa.array([{"bytes": b"other"}], FILE)}), tmp_path / "t")
    with pytest.raises(DataError, match="changed"):
        read_bytes(cell)


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
@pytest.mark.parametrize("odd", ["é", " a", "a\u00a0", "\u3000a", "a\u2029", "", None])
def test_shards_share_blocks_and_keep_their_text_and_places(tmp_path, ending, odd):
    write = pq.write_table if ending == "parquet" else write_ipc
    shards = [["a", "b"] * 3000 + [odd], ["c"], [], [f"d{n}" for n in range(5000)], ["e", "e"]]
    for index, texts in enumerate(shards):
        numbers = pa.array([300 if text == "e" else 1 for text in texts], pa.int64())
        table = pa.table({"text": pa.array(texts, pa.string()), "n": numbers})
        write(table, tmp_path / f"{index}.{ending}")
    schema = colds.Schema({"text": colds.Column("string", nullable=True), "n": "uint8"})
    wanted = [(text or "").strip() or None for texts in shards for text in texts]
    for source, count in ((tmp_path, None), (tmp_path / f"0.{ending}", 6001)):
        assert (
            colds.scan(source, schema).select("text").collect()["text"].to_list() == wanted[:count]
        )
    with pytest.raises(DataError) as caught:
        colds.scan(tmp_path, schema).collect()
    assert (caught.value.path, caught.value.row) == (str(tmp_path / f"4.{ending}"), 0)


@pytest.mark.parametrize("write", [pq.write_table, write_ipc])
def test_shards_may_have_categories_of_their_own(tmp_path, write):
    for index in range(3):
        names = pa.array([f"{index}-{n}" for n in range(100)])
        coded = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), names)
        write(pa.table({"name": coded}), tmp_path / f"{index}")
    names = colds.scan(tmp_path).collect()["name"].to_list()
    assert names == [f"{index}-{n}" for index in range(3) for n in range(100)]


def test_a_long_column_of_missing_text(tmp_path):
    pq.write_table(pa.table({"text": pa.nulls(5000, pa.string())}), tmp_path / "t.parquet")
    assert colds.scan(tmp_path).collect()["text"].to_list() == [None] * 5000
