import os

import pytest

from colds import DataError
from colds.files import list_files


@pytest.fixture
def listed(tmp_path, write):
    def listed(names, source=""):
        for name in names:
            write("x", name)
        return [os.path.relpath(file, tmp_path) for file in list_files(tmp_path / source)]

    return listed


@pytest.mark.parametrize("source", ["", "*", "part-*"])
def test_shards_come_in_natural_order_without_markers(listed, source):
    names = ["part-10", "part-2", "part-1", "_SUCCESS", ".part-1.crc", ".DS_Store"]
    assert listed(names, source) == ["part-1", "part-2", "part-10"]


def test_a_folder_means_its_tables(listed):
    names = ["a.CSV", "b.csv.gz", "_c.csv", "~$a.csv", "a.toml", "0.png", "notes.txt", "old/a.csv"]
    assert listed(names) == ["_c.csv", "a.CSV", "b.csv.gz"]


def test_text_files_are_tables_where_there_is_no_other(listed):
    assert listed(["pairs.txt", "README.txt", "LICENSE", "0.png"]) == ["pairs.txt"]


def test_a_folder_with_a_table_in_two_formats_is_refused(listed):
    with pytest.raises(DataError, match="CSV and Parquet"):
        listed(["a.csv", "a.parquet"])


def test_a_name_with_brackets_is_a_file_if_it_exists(listed):
    assert listed(["h1.csv"], "h[1].csv") == ["h1.csv"]
    assert listed(["h[1].csv"], "h[1].csv") == ["h[1].csv"]


def test_a_folder_with_brackets_can_hold_a_glob(listed, tmp_path, monkeypatch):
    assert listed(["run[1]/a.csv", "run1/b.csv"], "run[1]/*.csv") == ["run[1]/a.csv"]
    monkeypatch.chdir(tmp_path / "run[1]")
    assert list_files("*.csv") == [f"{tmp_path}/run[1]/a.csv"]


def test_globs_go_into_subfolders_and_keep_camera_names(listed):
    names = ["a/_DSC1.JPG", "a/b/2.jpg", ".cache/3.jpg"]
    assert listed(names, "**/*") == ["a/_DSC1.JPG", "a/b/2.jpg"]


def test_a_glob_reads_folders_that_spark_named_like_files(listed):
    names = ["a.parquet/part-0.parquet", "a.parquet/_SUCCESS", "b.parquet"]
    assert listed(names, "*.parquet") == ["a.parquet/part-0.parquet", "b.parquet"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("*.tsv", "no file matches"),
        ("trian.csv", "Did you mean 'train.csv'"),
        ("train.csv/a", "no such file"),
        ("images", "scan_folder"),
    ],
)
def test_no_match_is_an_error(listed, tmp_path, source, message):
    with pytest.raises(DataError, match=message) as caught:
        listed(["train.csv", "images/0.png"], source)
    assert caught.value.path == str(tmp_path / source)
