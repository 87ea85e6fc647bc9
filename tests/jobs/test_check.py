import io
import os
from pathlib import Path

import numpy as np
import PIL.Image
import polars as pl
import pytest

import colds
from tests.media_sets import depth, rgb, scene_schema, write_mixed_units, write_scenes

SCHEMA = scene_schema()


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path)


def places(report):
    return [(path and Path(path).name, line, column) for path, line, column, _ in report.rows()]


def test_good_data_gives_an_empty_report(scenes):
    report = colds.check(scenes, SCHEMA | {"room": colds.Label()})
    assert report.is_empty()
    assert report.schema == {
        "path": pl.String,
        "line": pl.Int64,
        "column": pl.String,
        "message": pl.String,
    }


def test_every_bad_row_and_file_is_listed(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("colds.jobs.check.media._PART_ROWS", 5)
    text = scenes.read_text().replace("0,rgb/0", "x,rgb/0", 1).replace("hall,0.0", "hall,dark")
    scenes.write_text(text.replace("den,1.5,n1", "den").replace("loft,3.0", "attic,3.0"))
    (tmp_path / "rgb/4.png").write_bytes((tmp_path / "rgb/4.png").read_bytes()[:70])
    (tmp_path / "depth/4.png").unlink()
    PIL.Image.fromarray(depth(11).T.copy()).save(tmp_path / "depth/11.png")
    report = colds.check(scenes, SCHEMA)
    assert sorted(places(report), key=str) == [
        ("11.png", None, "rgb"),
        ("4.png", None, "depth"),
        ("4.png", None, "rgb"),
        ("scenes.csv", 2, "id"),
        ("scenes.csv", 2, "lux"),
        ("scenes.csv", 3, "lux"),
        ("scenes.csv", 4, "room"),
    ]
    assert "'attic'" in report.filter(column="room")["message"].item()


def test_files_that_fit_no_batch_with_the_rest_are_listed(scenes, tmp_path):
    for row in (0, 7):
        PIL.Image.fromarray(rgb(row)[::2, ::2]).save(tmp_path / f"rgb/{row}.png")
    assert colds.check(scenes, SCHEMA).is_empty()
    report = colds.check(scenes, scene_schema(size=None))
    assert places(report) == [("0.png", None, "rgb"), ("7.png", None, "rgb")]
    assert "size=" in report["message"][0]


def test_a_table_that_cannot_be_read_hides_no_other(write, tmp_path):
    write("n\n1\nx\n", "a.csv")
    write("m\n1\n", "b.csv")
    write("", "c.csv")
    write("n\ny\n", "d.csv")
    report = colds.check(tmp_path, colds.Schema({"n": "int8"}))
    assert report["path"].to_list() == [str(tmp_path / f"{name}.csv") for name in "abcd"]


def test_rows_without_lines_are_numbered_as_in_the_table(scenes, tmp_path):
    png = (tmp_path / "rgb/0.png").read_bytes()
    table = pl.DataFrame({"n": [300, 1, 300, 1, 1], "rgb": [png, png, png, b"text", png]})
    report = colds.check(table, colds.Schema({"n": "int8", "rgb": colds.Image()}))
    assert [message.partition(":")[0] for message in report["message"]] == [
        "row 0",
        "row 2",
        "row 3",
    ]


def test_a_packs_altered_file_and_missing_shard_are_found(scenes, tmp_path):
    colds.pack(scenes, SCHEMA, tmp_path / "pack", shard_rows=5)
    assert colds.check(tmp_path / "pack").is_empty()
    first, second, _ = sorted((tmp_path / "pack").glob("*.parquet"))
    png = (tmp_path / "rgb/2.png").read_bytes()
    first.write_bytes(first.read_bytes().replace(png, png[:-1] + b"?"))
    second.unlink()
    report = colds.check(tmp_path / "pack")
    assert report["path"].to_list() == [str(second), str(first)]
    assert "rgb/2.png" in report["message"][1]


def test_a_source_that_names_nothing_is_an_error(tmp_path):
    with pytest.raises(colds.DataError, match="no such file"):
        colds.check(tmp_path / "absent.csv", SCHEMA)


@pytest.mark.parametrize("names", [["id"], ["id", "rgb"]])
def test_progress_counts_every_row(scenes, tmp_path, names):
    checked, packed = [], []
    colds.check([scenes, scenes], SCHEMA.select(names), progress=checked.append)
    colds.pack(scenes, SCHEMA.select(names), tmp_path / "p", shard_rows=5, progress=packed.append)
    assert (sum(checked), packed) == (24, [5, 5, 2])


def test_cells_that_name_no_ordinary_file_are_reported(scenes, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    cells = ["pipe", "rgb", "a\0b", "x" * 5000, "a\0rgb/0.png\0" + "9\0" * 2 + "9", "rgb/0.png"]
    report = colds.check({"rgb": cells}, SCHEMA.select("rgb"), root=tmp_path)
    assert report["column"].to_list() == ["rgb"] * 5


@pytest.mark.parametrize("odd", [0, 3, 11])
def test_one_file_of_another_depth_or_rate_is_found_wherever_it_lies(tmp_path, odd, monkeypatch):
    monkeypatch.setattr("colds.jobs.check.media._PART_ROWS", 1)
    table, schema = write_mixed_units(tmp_path, odd)
    report = colds.check(table, schema)
    assert places(report) == [(f"{odd}.png", None, "depth"), (f"{odd}.wav", None, "sound")]
    assert "Set sample_rate" in report["message"][1]
    resampled = schema.select("sound") | {"sound": colds.Audio(sample_rate=8000)}
    assert colds.check(table, resampled).is_empty()


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (colds.Column("int8", nullable=True), 1),
        (colds.Column("string", nullable=True), "a"),
        (colds.Column("float32", nullable=True), 1),
        (colds.Column("int8", valid=True), 1),
        (colds.Bool(nullable=True), True),
        (colds.Label(classes=["a"], nullable=True), "a"),
        (colds.Image(pixels=colds.Array((1, 2), dtype="uint8"), nullable=True), [1, 2]),
        (colds.Image(pixels=colds.Array((1, 2)), dtype="float32", nullable=True), [1, 2]),
    ],
)
@pytest.mark.parametrize("target", [None, "x"])
def test_a_missing_cell_is_a_fault_just_where_a_loader_refuses_it(kind, value, target):
    table, schema = pl.DataFrame({"x": [value, None]}), colds.Schema({"x": kind}, target)
    assert colds.check(table, schema).height == len(skipped_by_loader(table, schema))


def test_pixels_in_the_table_are_judged_as_in_a_batch():
    mask = colds.Mask(pixels=colds.Array((1, 2), dtype="int16"), dtype="uint8", size=(4, 4))
    report = colds.check({"x": [[1, 2]] * 299 + [[1, 300]]}, colds.Schema({"x": mask}))
    assert report["message"].item().startswith("row 299: has ids from 1 to 300")


def skipped_by_loader(table, schema):
    loader = colds.Loader(table, schema, max_errors=table.height)
    list(loader)
    return loader.skipped


@pytest.mark.parametrize(
    "options", [{"format": "JPEG"}, {"format": "JPEG", "progressive": True}, {"format": "PNG"}]
)
def test_damage_is_found_in_the_files_that_a_full_decoding_refuses(options):
    rng, whole = np.random.default_rng(0), io.BytesIO()
    PIL.Image.fromarray(rng.integers(256, size=(80, 96, 3), dtype=np.uint8)).save(whole, **options)
    contents = [whole.getvalue()]
    for place in rng.integers(len(whole.getvalue()), size=100):
        damaged = bytearray(whole.getvalue())
        start = place // rng.choice([1, 20])
        damaged[start : start + rng.choice([1, 9, 10**6])] = rng.bytes(1)
        contents.append(bytes(damaged))
    table = pl.DataFrame({"image": contents})
    schema = colds.Schema({"image": colds.Image(size=(80, 96))})
    refused = sorted(error.row for error in skipped_by_loader(table, schema))
    assert len(refused) > 50
    rows = colds.check(table, schema)["message"].str.extract(r"^row (\d+)").cast(int)
    assert rows.to_list() == refused
