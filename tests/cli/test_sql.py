import csv
import os
import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest

import colds
from tests.web_server import web as web


def cells(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_query_file_agrees_with_duckdb(run, demo, write):
    query = "select room, count(*) as n, max(lux) as top from scenes group by room order by room"
    write("\ufeff-- by room\r\n" + query + ";\r\n", "my query.sql")
    scenes = duckdb.read_csv(str(demo / "scenes.csv"))
    found = run("sql", "my query.sql", demo / "scenes.csv", "--json").rows
    assert [tuple(row.values()) for row in found] == scenes.query("scenes", query).fetchall()


def test_a_printed_table_says_that_it_is_cut(run, demo):
    ran = run("sql", "select * from scenes", demo / "scenes.csv", "-n", 3)
    assert len(ran.out.splitlines()) == 2 + 3
    assert "more than these 3 rows" in ran.err


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".parquet", ".arrow", ".jsonl"])
def test_each_format_reads_back(run, write, ending):
    write('code,n,text\n007,-1,"a,""b""\nc"\n010,,é\n', "it's; drop.csv")
    assert run("sql", "select * from t", "t=it's; drop.csv", "-o", "out" + ending).status == 0
    rows = colds.scan("out" + ending).collect().rows()
    assert rows == [("007", -1, 'a,"b"\nc'), ("010", None, "é")]


def test_a_lone_column_keeps_its_missing_rows(run, write):
    write("a,b\n1,x\n,y\n3,z\n")
    run("sql", "select a from t", "t=table.csv", "-o", "out.csv")
    assert cells("out.csv") == [["a"], ["1"], [""], ["3"]]


def test_numbers_follow_the_file_s_marks(run, write):
    write("id;price\n1;1.234,5\n2;2,25\n")
    assert run("sql", "select sum(price) as s from t", "t=table.csv", "--json").rows == [
        {"s": 1236.75}
    ]


def test_the_input_may_be_the_output_and_survives_a_failure(run, write, tmp_path):
    table = write("a,b\n1,2\n3,x\n")
    ran = run("sql", "select cast(b as int) from t", "t=table.csv", "-o", "table.csv")
    assert ran.status == 1
    assert list(tmp_path.iterdir()) == [table]
    assert table.read_text() == "a,b\n1,2\n3,x\n"
    assert run("sql", "select * from t where a = 3", "t=table.csv", "-o", "table.csv").status == 0
    assert table.read_text() == "a,b\n3,x\n"


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=1"])
def test_a_formula_is_never_written_or_changed_unasked(run, text):
    pl.DataFrame({"t": [text, "-1.5", "-", "a=b"], "n": [-1] * 4}).write_parquet("t.parquet")
    arguments = ("sql", "select * from t", "t.parquet")
    for ran in (run(*arguments, "-o", "out.csv"), run(*arguments, "--csv")):
        assert (ran.status, ran.out, os.path.exists("out.csv")) == (2, "", False)
        assert "--formulas" in ran.err
    for choice, first in (("keep", text), ("escape", "'" + text)):
        run(*arguments, "-o", "out.csv", "--formulas", choice)
        assert cells("out.csv")[1:] == [[each, "-1"] for each in (first, "-1.5", "-", "a=b")]


def test_headers_and_categories_can_be_formulas_too(run):
    pl.DataFrame({"=a": pl.Series(["=b"], dtype=pl.Categorical)}).write_parquet("t.parquet")
    assert run("sql", "select * from t", "t.parquet", "--csv", "--formulas=escape").out == (
        "'=a\n'=b\n"
    )


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("out", ["out.csv", "data/out.parquet", "a/b/out.jsonl", "link/out.csv"])
def test_written_paths_start_at_the_written_table(run, demo, tmp_path, declared, out):
    shutil.copytree(demo, "data")
    os.makedirs("far/away")
    os.symlink("far/away", "link")
    query = "select rgb as photo, depth, room from t where rgb = 'rgb/003.jpg'"
    schema = ["-s", "data/scenes.toml"] * declared
    assert run("sql", query, "t=data/scenes.csv", *schema, "-o", out).status == 0
    ((photo, depth, room),) = colds.scan(out).collect().rows()
    assert not os.path.isabs(photo)
    assert ((tmp_path / out).parent / photo).samefile("data/rgb/003.jpg")
    assert ((tmp_path / out).parent / depth).samefile("data/depth/003.png")
    assert room == cells("data/scenes.csv")[4][2]


def test_equal_names_in_two_folders_stay_two_files(run, write):
    for folder in ("train", "test"):
        write("file,set\nimg/0.npy,train\n", f"{folder}/list.csv"), write("", f"{folder}/img/0.npy")
    expected = "file,set\ntrain/img/0.npy,train\ntest/img/0.npy,train\n"
    tables = ("train/list.csv", "test/list.csv")
    assert run("sql", "select * from list", *tables, "--csv").out == expected
    union = "select * from (select * from a union all select * from b) as t order by file desc"
    assert run("sql", union, f"a={tables[0]}", f"b={tables[1]}", "--csv").out == expected


def test_sequences_move_too_and_csv_refuses_them(run, write):
    write("", "d/0.png")
    pl.DataFrame({"frames": [["0.png", "0.png"], None]}).write_parquet("d/t.parquet")
    found = run("sql", "select * from t", "d/t.parquet", "--json").rows
    assert found == [{"frames": ["d/0.png", "d/0.png"]}, {"frames": None}]
    assert "write .parquet" in run("sql", "select * from t", "d/t.parquet", "--csv").err


def test_a_pack_s_files_go_by_their_names(run, scenes):
    run("pack", *scenes, "-o", "p")
    ran = run("sql", "select rgb from p where depth = 'depth/002.png'", "p", "--csv")
    assert ran.out == "rgb\nrgb/002.jpg\n"
    ran = run("sql", "select rgb as photo from p where lux > 400", "p", "-o", "out.parquet")
    assert (ran.status, os.path.exists("out.parquet")) == (2, False)
    assert "'photo' names files that lie inside" in ran.err
    assert run("sql", "select room, lux from p", "p", "-o", "out.parquet").status == 0


def test_embedded_files_are_not_lost_by_writing_over_them(run, data):
    source = shutil.copyfile(data / "parquet/hf/fsdd_test.parquet", "t.parquet")
    assert run("sql", "select * from t where label = 0", source, "-o", source).status == 2
    assert len(pl.read_parquet(source)["audio"].struct["bytes"].drop_nulls()) == 300
    assert (
        run("sql", "select audio from t limit 1", source, "--csv").out == "audio\n0_george_0.wav\n"
    )


def test_a_column_s_name_is_no_pattern(run, write):
    write("", "d/0.png")
    pl.DataFrame({"^a.*$": ["0.png"], "ab": ["x"]}).write_parquet("d/t.parquet")
    assert run("sql", "select * from t", "d/t.parquet", "--csv").out == "^a.*$,ab\nd/0.png,x\n"


def test_a_remote_table_s_paths_become_urls_without_its_token(run, web, write):
    write("file\nimg/0.npy\n"), write('[columns]\nfile = "file"', "s.toml")
    table = (f"t={web.url}/table.csv?token=secret", "-s", "s.toml")
    ran = run("sql", "select * from t where file = 'img/0.npy'", *table, "--csv")
    assert ran.out == f"file\n{web.url}/img/0.npy\n"
    assert "secret" not in run("check", table[0][2:], *table[1:], "--json").out


@pytest.mark.parametrize(
    ("late", "query", "rows"),
    [
        ("0.5", "select sum(a) as x from t", [{"x": 30_000.5}]),
        ("007", "select min(a) as x from t", [{"x": "007"}]),
        ("007", "select a as x from t where a = '007'", [{"x": "007"}]),
        ("007", "select a as x from t limit 1", [{"x": "1"}]),
        ("", "select count(a) as x from t", [{"x": 30_000}]),
    ],
)
def test_a_late_value_decides_a_type(run, monkeypatch, late, query, rows):
    monkeypatch.setattr("colds.table.csv.reader.BLOCK_BYTES", 10_000)
    Path("late.csv").write_text("a,b\n" + "1,x\n" * 30_000 + f"{late},x\n")
    assert run("sql", query, "t=late.csv", "--json").rows == rows
    for _ in ("new", "there already"):
        assert run("sql", query, "t=late.csv", "-o", "late.parquet").status == 0
        assert pl.read_parquet("late.parquet").to_dicts() == rows
