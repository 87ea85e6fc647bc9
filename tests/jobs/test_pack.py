import datetime
import io
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import PIL.Image
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import colds
from colds import DataError, SchemaError
from colds.files import display, read_bytes
from colds.jobs.pack import shard as pack_shard
from colds.jobs.pack import writer as pack_writer
from tests.media_sets import (
    ROWS,
    batches,
    depth,
    rgb,
    scene_schema,
    write_mixed_units,
    write_scenes,
)
from tests.pictures import npy

SCHEMA = scene_schema()


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path / "source")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pack"


@pytest.fixture
def packed(scenes, out):
    colds.pack(scenes, SCHEMA, out, shard_rows=5)
    return out


@pytest.fixture
def written(monkeypatch):
    """The first id of each shard that is written."""
    ids = []

    def write_shard(path, frame, *rest):
        pack_writer.write_shard(path, frame, *rest)
        ids.append(frame["id"][0])

    monkeypatch.setattr(pack_shard, "write_shard", write_shard)
    return ids


def shards(folder):
    return sorted(folder.glob("*.parquet"))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


# The same data


@pytest.mark.parametrize("presize", [False, True])
def test_a_pack_gives_its_sources_batches_wherever_it_is_moved(scenes, out, tmp_path, presize):
    expected = batches(scenes, SCHEMA, augment=[colds.RandomFlip()])
    result = colds.pack(scenes, SCHEMA, out, shard_rows=5, presize=presize)
    assert (result.rows, result.shards) == (ROWS, 3)
    shutil.rmtree(scenes.parent)
    moved = out.rename(tmp_path / "moved [1]")
    assert batches(moved, augment=[colds.RandomFlip()]) == expected
    assert colds.Schema.load(moved) == SCHEMA


def test_queries_and_splits_of_a_pack_equal_those_of_its_source(scenes, packed):
    def results(table):
        joined = table.drop("id").join(pl.LazyFrame({"room": ["den", "loft"]}), on="room")
        parts = [joined, *colds.split(table, [0.5, 0.5], group="rgb")]
        return [batches(part, SCHEMA.drop("id")) for part in parts]

    assert results(colds.scan(packed)) == results(colds.scan(scenes, SCHEMA))


@pytest.mark.parametrize("lazy", [False, True])
def test_paths_stay_as_the_table_spelled_them(scenes, out, lazy):
    schema = SCHEMA.select("rgb")
    colds.pack(colds.scan(scenes, schema) if lazy else scenes, schema, out)
    batch = next(iter(colds.Loader(out, batch_size=2, keep=["rgb"])))
    assert batch["rgb_path"].tolist() == ["rgb/0.png", "rgb/1.png"]
    assert str(scenes.parent).encode() not in b"".join(contents(out).values())


def test_other_tools_read_the_table_and_the_original_bytes(scenes, packed):
    files = [(scenes.parent / f"rgb/{row}.png").read_bytes() for row in range(ROWS)]
    pattern = f"{packed}/*.parquet"
    assert [file["bytes"] for file in pq.read_table(packed)["rgb"].to_pylist()] == files
    assert pl.read_parquet(pattern)["rgb"].struct["bytes"].to_list() == files
    rows = duckdb.read_parquet(pattern).select("id, rgb.bytes, note").order("id").fetchall()
    assert rows == [(row, file, f"n{row}") for row, file in enumerate(files)]
    assert batches(pattern, SCHEMA) == batches(packed)


def test_every_sort_of_column_survives(scenes, out, monkeypatch):
    monkeypatch.setattr(pack_writer, "GROUP_BYTES", 300)
    png = (scenes.parent / "rgb/0.png").read_bytes()
    table = pl.DataFrame(
        {
            "n": [1, 2, 3, 4],
            "a.b": ["rgb/1.png", None, "rgb/1.png", None],
            "held": [png] * 4,
            "clip": [["rgb/1.png", "rgb/2.png"], ["rgb/3.png", "rgb/3.png"]] * 2,
            "pixels": ["1 2 3 4"] * 4,
            "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
            "tags": ["x|y", "x", "y", "x"],
            "extra": [{"k": [1]}, None, {"k": []}, {"k": None}],
            "rank": pl.Series(["lo", None, "hi", "hi"], dtype=pl.Enum(["lo", "mid", "hi"])),
            "blob": [{"bytes": b"x", "path": "x"}] * 4,
            "text": ["a\0b", "", " c ", None],
        }
    )
    schema = colds.Schema(
        {
            "n": colds.Column("int8", normalize="standard"),
            "a.b": colds.Image(size=(3, 4), valid=True),
            "held": colds.Image(),
            "clip": colds.Image(),
            "built": colds.Depth(path="depth/{n}.png"),
            "pixels": colds.Image(pixels=colds.Array((2, 2), dtype="uint8", separator=" ")),
            "day": "date",
            "tags": colds.Label(separator="|"),
            "twice": colds.Column("int32", expr=pl.col("n") * 2),
        }
    ).fit(table, root=scenes.parent)
    colds.pack(table, schema, out, root=scenes.parent)
    assert batches(out) == batches(out, schema) == batches(table, schema, root=scenes.parent)
    undeclared = ["extra", "rank", "blob", "text"]
    assert_frame_equal(colds.scan(out).select(undeclared).collect(), table[undeclared])


def test_files_of_any_size_are_found_across_pages_and_row_groups(out, monkeypatch):
    monkeypatch.setattr(pack_writer, "GROUP_BYTES", 3 << 20)
    rng, files = np.random.default_rng(0), []
    for size in [0, 1, 2 << 20, *rng.integers(0, 3000, 1500), 0]:
        np.save(buffer := io.BytesIO(), rng.integers(0, 2, size, np.uint8))
        files.append(buffer.getvalue())
    colds.pack({"f": files}, colds.Schema({"f": colds.File()}), out, shard_rows=2000)
    assert pq.read_metadata(shards(out)[0]).num_row_groups > 1
    assert list(map(read_bytes, colds.scan(out).collect()["f"])) == files


def test_a_file_that_two_columns_name_has_one_location(scenes, out):
    colds.pack(scenes, SCHEMA | {"small": colds.Image(size=(3, 4), expr="rgb")}, out)
    table = colds.scan(out).collect()
    assert table["small"].to_list() == table["rgb"].to_list()


@pytest.mark.parametrize("rows", [0, ROWS])
@pytest.mark.parametrize("names", [["id"], ["id", "rgb"]])
def test_a_pack_may_have_no_rows_or_no_media(scenes, out, rows, names):
    table = colds.scan(scenes, SCHEMA).select(names).head(rows)
    colds.pack(table, SCHEMA.select(names), out)
    assert colds.scan(out).collect().shape == (rows, len(names))


def test_a_pack_can_be_packed_again_in_place(scenes, packed):
    schema = SCHEMA.drop("depth")
    colds.pack(packed, schema, packed, overwrite=True)
    assert len(shards(packed)) == 1
    assert batches(packed) == batches(scenes, schema)
    assert colds.scan(packed).collect()["depth"][0] == "depth/0.png"


def test_hugging_face_files_load_and_pack(data, out):
    file = data / "parquet/hf/fsdd_test.parquet"
    schema = colds.Schema({"audio": colds.Audio(duration=0.01), "label": "int64"})
    colds.pack(file, schema, out)
    assert pq.read_table(out).to_pylist() == pq.read_table(file).to_pylist()
    assert batches(out, batch_size=64) == batches(file, schema, batch_size=64)


def test_a_presized_pack_refuses_another_geometry(scenes, out):
    colds.pack(scenes, SCHEMA, out, presize=True)
    with pytest.raises(colds.ColdsError, match="stored at its size"):
        batches(out, scene_schema(size=(3, 4)))
    with pytest.raises(colds.ColdsError, match="stored at its size"):
        batches(out, augment=[colds.RandomResizedCrop()])


@pytest.mark.parametrize("name", ["original", "presized"])
def test_a_pack_of_format_1_opens(name):
    """The folders were made from `write_scenes(rows=3)`. They are never made anew."""
    loader = colds.Loader(Path(__file__).parent / "format-1" / name, keep=["rgb", "note"])
    ((features, rooms),) = list(loader)
    assert rooms.tolist() == [1, 0, 2]
    assert features["lux"].tolist() == [0, 1.5, 3]
    assert features["note"].tolist() == ["n0", "n1", "n2"]
    assert features["rgb_path"].tolist() == ["rgb/0.png", "rgb/1.png", "rgb/2.png"]
    assert np.array_equal(features["rgb"], [rgb(row) for row in range(3)])
    assert np.array_equal(features["depth"][..., 0], [depth(row) for row in range(3)])


# All or nothing


@pytest.mark.parametrize(
    ("schema", "options", "message"),
    [
        (SCHEMA | {"room": colds.Label()}, {}, "schema.fit"),
        (SCHEMA | {"rgb": colds.File(decode=len)}, {}, "'rgb' cannot be saved"),
        (scene_schema(size=None), {"presize": True}, "size="),
        (SCHEMA, {"shard_rows": 0}, "at least 1"),
        (SCHEMA, {"executor": "spark"}, '"threads" or "ray"'),
        (SCHEMA, {"executor": "ray"}, r'pip install "\.\[ray\]"'),
    ],
)
def test_a_wrong_call_writes_nothing(scenes, out, schema, options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SchemaError, match=message):
        colds.pack(scenes, schema, out, **options)
    assert not out.exists()


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Object])
def test_a_type_that_parquet_lacks_is_refused(out, dtype):
    with pytest.raises(SchemaError, match="cannot hold 'n'"):
        colds.pack(pl.DataFrame({"n": pl.Series([1], dtype=dtype)}), colds.Schema({}), out)


def test_what_is_not_a_pack_is_never_replaced(scenes):
    for place in (scenes, scenes.parent):
        with pytest.raises(SchemaError, match="not a pack"):
            colds.pack(scenes, SCHEMA, place, overwrite=True)
    assert sorted(os.listdir(scenes.parent)) == ["depth", "rgb", "scenes.csv"]


def test_a_pack_is_replaced_only_when_asked(scenes, packed):
    (packed / "README.md").write_text("mine")
    few = colds.scan(scenes, SCHEMA).head(2)
    with pytest.raises(SchemaError, match="overwrite=True"):
        colds.pack(few, SCHEMA, packed)
    colds.pack(few, SCHEMA, packed, overwrite=True)
    assert pq.read_table(shards(packed))["id"].to_pylist() == [0, 1]
    assert len(os.listdir(packed)) == 3
    assert (packed / "README.md").read_text() == "mine"


@pytest.mark.parametrize("presize", [False, True])
def test_a_bad_file_leaves_the_old_pack_whole(scenes, packed, presize):
    before, bad = contents(packed), scenes.parent / "depth/11.png"
    bad.write_bytes(bad.read_bytes()[:60])
    with pytest.raises(DataError) as caught:
        colds.pack(scenes, SCHEMA, packed, overwrite=True, shard_rows=2, presize=presize)
    assert (caught.value.path, caught.value.column) == (str(bad), "depth")
    assert contents(packed) == before


def test_running_again_keeps_the_finished_shards_whose_files_are_unchanged(scenes, out, written):
    last = scenes.parent / "rgb/11.png"
    hidden = last.rename(last.with_suffix(".hidden"))
    with pytest.raises(DataError):
        colds.pack(scenes, SCHEMA, out, shard_rows=4)
    with pytest.raises(DataError, match="never finished"):
        colds.scan(out)
    assert sorted(written) == [0, 4]
    assert not list(out.rglob("*.parquet"))

    hidden.rename(last)
    PIL.Image.fromarray(rgb(99)).save(scenes.parent / "rgb/5.png", compress_level=0)
    colds.pack(scenes, SCHEMA, out, shard_rows=4)
    assert sorted(written[2:]) == [4, 8]
    assert batches(out) == batches(scenes, SCHEMA)
    assert len(os.listdir(out)) == 4


def test_bad_rows_are_skipped_up_to_max_errors(scenes, out):
    scenes.write_text(scenes.read_text().replace("3.0,n2", "x,n2"))
    for row in (1, 11):
        (scenes.parent / f"rgb/{row}.png").unlink()
    with pytest.raises(DataError):
        colds.pack(scenes, SCHEMA, out, shard_rows=5, max_errors=2)
    result = colds.pack(scenes, SCHEMA, out, shard_rows=5, max_errors=3)
    assert [Path(error.path).name for error in result.skipped] == ["scenes.csv", "1.png", "11.png"]
    table = colds.scan(out).collect()
    assert table["id"].to_list() == [0, *range(3, 11)]
    assert [display(cell) for cell in table["rgb"]] == [f"rgb/{row}.png" for row in table["id"]]


@pytest.mark.parametrize("old", [False, True])
def test_a_stop_at_any_step_leaves_one_whole_pack_or_none(scenes, out, old, monkeypatch):
    table = colds.scan(scenes, SCHEMA).collect()
    changed = table.with_columns(pl.col("lux").reverse())
    steps = []

    def stopping(step):
        def counted(*arguments):
            steps.pop()
            return step(*arguments)

        return counted

    for allowed in range(100):
        shutil.rmtree(out, ignore_errors=True)
        if old:
            colds.pack(table, SCHEMA, out, shard_rows=6)
        steps[:] = range(allowed)
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", stopping(os.replace))
            patch.setattr(os, "remove", stopping(os.remove))
            try:
                colds.pack(changed, SCHEMA, out, shard_rows=6, overwrite=True)
                break
            except IndexError:
                pass
        if old:
            lux = colds.scan(out).collect()["lux"]
            assert lux.equals(table["lux"]) or lux.equals(changed["lux"])
        else:
            with pytest.raises(DataError):
                colds.scan(out)
    assert 5 < allowed < 99


def test_a_full_disk_leaves_the_old_pack_whole(scenes, packed):
    before, limits = contents(packed), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            colds.pack(scenes, SCHEMA, packed, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(packed) == before
    assert not os.listdir(packed / ".unfinished")


def test_a_killed_run_goes_on_to_the_same_pack(scenes, packed, tmp_path, written):
    script = """
import os, signal, sys, colds
from colds.jobs.pack import shard as pack_shard
write = pack_shard.write_shard
def dying(path, frame, *rest):
    write(path, frame, *rest)
    if frame["id"][0] == 10:
        os.kill(os.getpid(), signal.SIGKILL)
pack_shard.write_shard = dying
colds.pack(sys.argv[1], colds.Schema.load(sys.argv[2]), sys.argv[3], shard_rows=5)
"""
    again = tmp_path / "again"
    killed = subprocess.run([sys.executable, "-c", script, scenes, packed, again])
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(DataError, match="never finished"):
        colds.Loader(again)
    colds.pack(scenes, SCHEMA, again, shard_rows=5)
    assert 10 in written
    assert len(written) < 3
    assert contents(again) == contents(packed)
    assert not (again / ".unfinished").exists()


# Damage


def rewrite(shard):
    pq.write_table(pq.read_table(shard), shard, compression="none")


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        rewrite,
        lambda shard: shard.write_bytes(shard.read_bytes()[:-1]),
        lambda shard: shutil.copy(shards(shard.parent)[0], shard),
    ],
    ids=["missing", "rewritten", "cut", "swapped"],
)
def test_a_damaged_shard_is_named(packed, damage):
    shard = shards(packed)[1]
    damage(shard)
    with pytest.raises(DataError) as caught:
        colds.scan(packed).select(pl.len()).collect()
    assert caught.value.path == str(shard)


def test_no_flipped_bit_changes_a_result(scenes, out):
    colds.pack(colds.scan(scenes, SCHEMA).head(2), SCHEMA, out)

    def everything():
        table = colds.scan(out).collect()
        return table.rows(), [read_bytes(cell) for cell in [*table["rgb"], *table["depth"]]]

    expected, rng, refused = everything(), np.random.default_rng(0), 0
    for file in out.iterdir():
        whole = file.read_bytes()
        for position in rng.choice(len(whole), 100, replace=False):
            damaged = bytearray(whole)
            damaged[position] ^= 1 << rng.integers(8)
            file.write_bytes(damaged)
            try:
                assert everything() == expected
            except DataError:
                refused += 1
        file.write_bytes(whole)
    assert refused > 150


def test_a_table_scanned_before_a_replacement_never_gives_other_files(scenes, packed):
    table = colds.scan(packed).collect()
    colds.pack(colds.scan(scenes, SCHEMA).reverse(), SCHEMA, packed, overwrite=True, shard_rows=5)
    with pytest.raises(DataError, match="part-0000"):
        batches(table, SCHEMA)


def test_a_newer_format_is_refused_by_name(packed):
    (packed / "_colds.json").write_text(json.dumps({"format": 2, "shards": "anything"}))
    with pytest.raises(DataError, match="format version 2"):
        colds.scan(packed)


@pytest.mark.parametrize("name", ["depth", "sound"])
@pytest.mark.parametrize("shard_rows", [1, 12])
def test_mixed_depths_and_rates_are_refused_also_when_run_again(tmp_path, name, shard_rows):
    table, schema = write_mixed_units(tmp_path, odd=5)
    for _ in range(2):
        with pytest.raises(DataError, match=r"5\.(png|wav).*(uint8|16000 Hz)"):
            colds.pack(
                table, schema.select(name), tmp_path / "p", shard_rows=shard_rows, max_errors=3
            )


def test_a_second_process_cannot_pack_into_the_folder_meanwhile(scenes, packed, tmp_path):
    out, rivals = tmp_path / "contested", []
    command = [sys.executable, "-m", "colds", "pack", scenes, "-s", packed, "-o", out]

    def start_rival(rows):
        rivals[:] = rivals or [subprocess.run(command, capture_output=True, text=True)]

    colds.pack(scenes, SCHEMA, out, shard_rows=5, progress=start_rival)
    assert rivals[0].returncode == 2
    assert "Another run is packing" in rivals[0].stderr
    assert contents(out) == contents(packed)


def test_a_dropped_expression_leaves_no_default_to_serve_in_its_place(tmp_path):
    doubled = colds.Column(expr=pl.col("a") * 2, default=0)
    colds.pack({"a": [1]}, colds.Schema({"a": "int8", "b": doubled}), tmp_path / "p")
    with pytest.raises(DataError, match="'b'"):
        colds.parse({"a": 1}, colds.Schema.load(tmp_path / "p"))
    optional = colds.Schema({"a": "int8", "b": doubled.replace(nullable=True)})
    with pytest.raises(SchemaError, match="SQL text"):
        colds.pack({"a": [1]}, optional, tmp_path / "q")


def test_a_row_past_the_limit_is_refused(out, monkeypatch):
    monkeypatch.setattr(pack_shard, "MOST_ROW_BYTES", 1000)
    table = pl.DataFrame({"array": [npy(np.zeros(10)), npy(np.zeros(1000))]})
    with pytest.raises(DataError, match="holds at most") as refusal:
        colds.pack(table, colds.Schema({"array": colds.File()}), out)
    assert refusal.value.row == 1
