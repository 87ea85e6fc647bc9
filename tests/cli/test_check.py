import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pytest

from tests.pictures import noise, saved


def test_every_fault_is_listed_under_its_cause(run, write):
    lines = [f"{n},{'x' * n},a.png" for n in range(1, 6)] + ["6,6", "7,7,b.png", "8,8,dir/c.png"]
    write("\n".join(["id,n,image", *lines])), write(saved(noise(4, 4, 3)), "a.png")
    write('[columns]\nn = "int32"\nimage = "image"', "s.toml")
    ran = run("check", "table.csv", "-s", "s.toml", "-o", "faults.csv")
    assert ran.status == 1
    for words in ("5 faults in 'n':", "and 2 more", "2 faults in 'image':", "1 fault in"):
        assert words in ran.out
    assert ran.out.endswith("8 faults.\n")
    assert pl.read_csv("faults.csv")["line"].to_list() == [2, 3, 4, 5, 6, 7, None, None]


def test_bad_rows_do_not_stop_inference(run, write):
    write("a,b\n1,2\n3\n4,5\n6,7,8\n9,9\n")
    ran = run("check", "table.csv", "--json")
    assert [fault["line"] for fault in ran.json[0]["faults"]] == [3, 5]
    assert "skipped" not in ran.err


@pytest.mark.parametrize("content", ["", "a,b\n"])
def test_a_table_without_rows_is_bad_data(run, write, content):
    assert run("check", write(content)).status == 1


def test_missing_cells_count_before_their_default(run, write):
    write("n,tags\n1,a|b\n,a\n?,c\n4,\n")
    write(
        '[columns]\nn = {type = "int8", default = 9, na = ["?"]}\n'
        'tags = {type = "label", separator = "|", nullable = true, classes = ["a", "b"]}',
        "s.toml",
    )
    columns = run("check", "table.csv", "-s", "s.toml", "--json").json[0]["columns"]
    assert columns["n"] == {"kind": "column", "missing": 0.5, "min": 1, "max": 9}
    assert columns["tags"]["classes"] == {"a": 2, "b": 1, "c": 1}
    assert (columns["tags"]["missing"], columns["tags"]["unseen"]) == (0.25, 0.25)


def test_sizes_and_depth_ranges_are_the_files_own(run, scenes, demo):
    stored = np.stack([np.asarray(PIL.Image.open(path)) for path in demo.glob("depth/*")])
    depth = run("check", *scenes, "--json").json[0]["columns"]["depth"]
    assert depth["sizes"] == {"240x320": 100}
    expected = stored[stored > 0].min() / 1000, stored.max() / 1000, (stored == 0).mean()
    assert (depth["min"], depth["max"], depth["zeros"]) == pytest.approx(expected)


def test_a_renamed_image_leaks_and_an_equal_mask_does_not(run, write):
    for name, seed in (("a", 0), ("b", 1), ("copy_of_a", 0), ("copy_of_b", 1), ("c", 2)):
        write(saved(noise(4, 4, 3, seed=seed)), f"{name}.png")
    write(saved(np.zeros((4, 4), np.uint8)), "m.png")
    write("image,mask,y\na.png,m.png,1\nb.png,m.png,1\n", "train.csv")
    write("image,mask,y\nc.png,m.png,1\n\ncopy_of_a.png,m.png,1\ncopy_of_b.png,m.png,2", "test.csv")
    write('[columns]\nimage = "image"\nmask = "mask"\ny = "int8"', "s.toml")
    ran = run("check", "train.csv", "test.csv", "-s", "s.toml", "--json")
    assert (ran.status, ran.json[0]["shared"]) == (1, [])
    row, image = ran.json[1]["shared"]
    assert (row["line"], row["column"], image["line"], image["column"]) == (4, None, 5, "image")
    assert "copy_of_b.png' is also in train.csv" in image["message"]


def test_pixel_cells_leak(run, write):
    write("y,p\n1,1 2 3 4\n", "a.csv"), write("y,p\n1,1 2 3 5\n2,1 2 3 4\n", "b.csv")
    pixels = 'pixels = {shape = [2, 2], dtype = "uint8", separator = " "}'
    write(f'[columns]\ny = "int8"\np = {{type = "image", {pixels}}}', "s.toml")
    (leak,) = run("check", "a.csv", "b.csv", "-s", "s.toml", "--json").json[1]["shared"]
    assert (leak["line"], leak["column"]) == (3, "p")


def test_a_pack_shares_rows_with_its_source(run, demo):
    shutil.copytree(demo, "d")
    run("sql", "select * from scenes limit 7", "d/scenes.csv", "-o", "few.csv")
    run("pack", "few.csv", "-s", "d/scenes.toml", "-o", "p")
    assert run("check", "p", "d/scenes.csv").out.endswith("No faults, 7 leaks.\n")


def test_census_leaks_and_balance_agree_with_pandas(run, data):
    files = [data / "adult/adult.data", data / "adult/adult.test"]
    train, test = (pd.read_csv(f, header=None, comment="|", skipinitialspace=True) for f in files)
    test[14] = test[14].str.rstrip(".")
    shared = test.reset_index().merge(train.drop_duplicates())["index"]
    first, second = run("check", *files, "-s", "adult", "--json").json
    assert [leak["line"] for leak in second["shared"]] == sorted(shared + 2)
    assert first["columns"]["workclass"]["missing"] == (train[1] == "?").mean()
    assert first["columns"]["race"]["classes"] == train[8].value_counts().to_dict()


def test_a_shard_that_breaks_off_neither_hides_nor_repeats_the_others(run, write):
    for number in range(5):
        write(f"n\n{number}\nx\n{number}\n", f"{number}.csv")
    write(gzip.compress(b"n\n" + b"9\n" * 100_000)[:-20], "2.csv.gz")
    write('[columns]\nn = "int8"', "s.toml")
    (report,) = run("check", "*.csv*", "-s", "s.toml", "--json").json
    names = [Path(fault["path"]).name for fault in report["faults"]]
    assert names == ["0.csv", "1.csv", "2.csv", "2.csv.gz", "3.csv", "4.csv"]
    assert report["rows"] == 10
