import os
from pathlib import Path

import PIL.Image
import polars as pl
import pytest

import colds
from tests.media_sets import depth, rgb, scene_schema, write_scenes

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
    monkeypatch.setattr("colds.jobs.check._PART_ROWS", 5)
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
    assert report["path"].to_list() == [str(first), str(second)]
    assert "rgb/2.png" in report["message"][0]


def test_a_source_that_names_nothing_is_an_error(tmp_path):
    with pytest.raises(colds.DataError, match="no such file"):
        colds.check(tmp_path / "absent.csv", SCHEMA)


@pytest.mark.parametrize("names", [["id"], ["id", "rgb"]])
def test_progress_counts_every_row(scenes, tmp_path, names):
    checked, packed = [], []
    colds.check([scenes, scenes], SCHEMA.select(names), progress=checked.append)
    colds.pack(scenes, SCHEMA.select(names), tmp_path / "p", shard_rows=5, progress=packed.append)
    assert (checked, packed) == ([12, 12], [5, 5, 2])


def test_cells_that_name_no_ordinary_file_are_reported(scenes, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    cells = ["pipe", "rgb", "a\0b", "x" * 5000, "a\0rgb/0.png\0" + "9\0" * 2 + "9", "rgb/0.png"]
    report = colds.check({"rgb": cells}, SCHEMA.select("rgb"), root=tmp_path)
    assert report["column"].to_list() == ["rgb"] * 5
