import os
import re
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import colds
from colds.cli.terminal import FLAG_SPELLINGS

ESCAPE = "\x1b]0title\x07\x9b2J"


def test_help_loads_no_heavy_library(spawn):
    ran = spawn("--help", python=["-X", "importtime"])
    loaded = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert ran.status == 0
    assert "typer" in loaded
    assert not loaded & {"polars", "cv2", "numpy", "pyarrow", "PIL"}
    for name in ("demo", "infer", "head", "check", "preview", "sql", "pack", "bench"):
        assert f"\n  {name} " in ran.out


def test_looking_at_a_table_does_not_load_opencv(spawn, scenes):
    for command in (["head", *scenes], ["sql", "select * from t", f"t={scenes[0]}"]):
        ran = spawn(*command, python=["-X", "importtime"])
        assert ran.status == 0
        assert " polars\n" in ran.err
        assert " cv2\n" not in ran.err


def test_bad_data_is_status_1_and_one_line(spawn, write):
    write("a\n1\nabc\n"), write('[columns]\na = "int32"', "s.toml")
    ran = spawn("head", "table.csv", "-s", "s.toml")
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert "table.csv, line 3, column 'a'" in ran.err


def test_a_closed_pipe_is_no_error(spawn, write):
    write("a,b\n1,2\n")
    reader, writer = os.pipe()
    os.close(reader)
    ran = spawn("sql", "select * from t", "t=table.csv", "--csv", stdout=writer)
    os.close(writer)
    assert (ran.status, ran.err) == (0, "")


def test_a_terminal_gets_progress_and_no_escapes_from_cells(spawn, write):
    pty = pytest.importorskip("pty")
    write(f"a,b\n1,[red]{ESCAPE}\n")
    screen, terminal = pty.openpty()
    options = {"stdout": terminal, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    assert spawn("sql", "select * from t", "t=table.csv", "--csv", **options).status == 0
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert "Running the query" in shown
    assert r"1,[red]\x1b]0title\x07\x9b2J" in shown


def test_names_and_cells_print_as_text(run, write):
    table = write(f"n,b{ESCAPE}\n1,{ESCAPE}\n2,{ESCAPE}\n", f"t{ESCAPE}.csv")
    for ran in (run("head", table), run("check", table), run("head", f"no{ESCAPE}.csv")):
        assert r"\x1b]0title" in ran.out + ran.err
        assert not set("\x1b\x07\x9b") & set(ran.out + ran.err)
    assert run("head", table, "--json").rows[0][f"b{ESCAPE}"] == ESCAPE


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("hed table.csv", "No such command"),
        ("head", "Missing argument"),
        ("head table.csv -n -1", "--rows"),
        ("head table.csv -s adlut", "Did you mean 'adult'"),
        ("infer table.csv -t c", "no column 'c'"),
        ("infer table.csv --csv headr=false", "Did you mean 'header'"),
        ("infer table.csv --csv header", "OPTION=VALUE"),
        ("infer table.csv -o table.csv --overwrite", "the table itself"),
        ("check table.csv -o table.csv", "one of the tables"),
        ("check table.csv table.csv", "named twice"),
        ("preview table.csv -o a.jpg", ".png"),
        ("preview table.csv -o .", "is a folder"),
        ("preview table.csv -o table.csv/a.png", "table.csv"),
        ("preview table.csv -a flip", "RandomFlip"),
        ("preview table.csv -a RandomCrop", "size"),
        ("preview table.csv -a RandomCrop(exit())", "plain numbers"),
        ("preview table.csv -a RandomFlip()()", "not one call"),
        ("preview table.csv -a RandomFlip", "image-like"),
        ("pack table.csv -o p", "colds infer"),
        ("bench table.csv --seconds 0", "above 0"),
        ("sql q.sql table.csv", "q.sql"),
        ("sql selec table.csv", "cannot run"),
        ("sql q table.csv -o a.xlsx", ".parquet"),
        ("sql q table.csv -o a.csv --json", "give one"),
        ("sql q t=table.csv -s u=adult", "'u'"),
    ],
)
def test_a_wrong_call_is_status_2_and_changes_nothing(run, write, tmp_path, arguments, words):
    table = write("a,b\n1,2\n")
    ran = run(*arguments.split())
    assert (ran.status, ran.out) == (2, "")
    assert words in ran.err
    assert list(tmp_path.iterdir()) == [table]
    assert table.read_text() == "a,b\n1,2\n"


def test_demo_prints_shapes_and_runs_again(run, demo, tmp_path):
    shutil.copytree(demo, tmp_path / "colds-demo")
    (tmp_path / "colds-demo/rgb/007.jpg").unlink()
    ran = run("demo")
    assert ran.status == 0
    assert "(32, 228, 304, 3)" in ran.out
    assert "rows a second" in ran.out
    assert (tmp_path / "colds-demo/rgb/007.jpg").read_bytes() == (demo / "rgb/007.jpg").read_bytes()


def test_demo_replaces_no_file(run, write, tmp_path):
    mine = write("mine", "rgb/099.jpg")
    assert run("demo", ".").status == 2
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine]
    assert mine.read_text() == "mine"


def test_the_demo_splits_and_holds_metres(demo):
    schema = colds.Schema.load(demo / "scenes.toml")
    train, test = colds.split(colds.scan(demo / "scenes.csv", schema), [0.8, 0.2], stratify="room")
    assert test.collect()["room"].value_counts()["count"].to_list() == [5] * 4
    features, target = colds.Loader(train, schema, 1, keep="depth").peek()
    stored = np.asarray(PIL.Image.open(features["depth_path"][0]))
    assert set(np.rint(target["depth"] * 1000).flat) <= set(stored.flat)
    assert 0.8 < target["depth_valid"].mean() < 1


def test_infer_writes_what_it_prints_and_keeps_edits(run, demo, tmp_path):
    arguments = ("infer", demo / "scenes.csv", "-t", "room")
    assert run(*arguments, "-o", "s.toml").status == 0
    assert (tmp_path / "s.toml").read_text() == run(*arguments).out
    schema = colds.Schema.load("s.toml")
    assert [kind.type_name for kind in schema.columns.values()][:3] == ["image", "depth", "label"]
    assert schema.target == "room"
    (tmp_path / "s.toml").write_text("# edited")
    assert run(*arguments, "-o", "s.toml").status == 2
    assert (tmp_path / "s.toml").read_text() == "# edited"
    assert run(*arguments, "-o", "s.toml", "--overwrite").status == 0
    assert colds.Schema.load("s.toml") == schema


def test_infer_takes_csv_options(run, write):
    table = write("é\t-\nè\t2\n".encode("cp1252"))
    options = ["encoding=cp1252", "header=false", r"separator=\t", "na=-"]
    ran = run("infer", table, *(f"--csv={option}" for option in options))
    rows = colds.scan(table, colds.Schema.from_toml(ran.out)).collect().rows()
    assert rows == [("é", None), ("è", 2)]


def test_head_shows_paths_as_the_table_has_them(run, scenes):
    first = scenes[0].read_text().splitlines()[1].split(",")
    assert run("head", *scenes, "-n", 1).out.splitlines()[2].split() == first
    assert run("pack", *scenes, "-o", "p", "--json").json["rows"] == 100
    assert list(map(str, run("head", "p", "--json").rows[0].values())) == first


def test_pack_fits_only_on_the_table_that_is_named(run, write):
    write("y\na\nb\nc\n", "train.csv"), write("y\nc\n", "test.csv")
    write('target = "y"\n[columns]\ny = "label"', "s.toml")
    arguments = ("pack", "test.csv", "-s", "s.toml", "-o", "p")
    assert "--fit" in run(*arguments).err
    assert "Packed 1 row " in run(*arguments, "--fit", "train.csv").out
    assert colds.Loader("p").peek()[1].tolist() == [2]
    assert "--overwrite" in run(*arguments, "--fit", "train.csv").err


def test_skipped_rows_are_told_once(run, write):
    write("y,n\na,1\nb,x\n"), write('[columns]\ny = "label"\nn = "int8"', "s.toml")
    ran = run("preview", "table.csv", "-s", "s.toml", "--max-errors", 1)
    assert (ran.status, ran.err.count("skipped a row")) == (0, 1)


def test_preview_is_the_picture_of_the_same_loader(run, scenes):
    assert run("preview", *scenes, "-n", 2, "-a", "RandomCrop(0.5)", "--seed", 3).status == 0
    options = {"shuffle": True, "seed": 3, "augment": [colds.RandomCrop(0.5)]}
    loader = colds.Loader(scenes[0], colds.Schema.load(scenes[2]), 2, **options)
    with PIL.Image.open("preview.png") as written:
        assert np.array_equal(written, colds.preview(loader).image)


def test_bench_names_each_stage(run, scenes):
    found = run("bench", *scenes, "--seconds", 0.01, "-b", 4, "--json").json
    assert list(found["stages"]) == ["read files", "decode 'rgb'", "decode 'depth'"]
    assert found["limit"] == max(found["stages"], key=found["stages"].get)
    assert found["rows"] == 100


@pytest.mark.parametrize(
    ("source", "target", "rows"),
    [
        ("rgbd/pairs.txt", "column_1", 6),
        ("csv/wild/titanic.csv", "survived", 891),
        ("adult/adult.data", "column_14", 32561),
    ],
)
def test_a_first_session_on_real_files(run, data, source, target, rows):
    assert run("infer", data / source, "-t", target, "-o", "s.toml").status == 0
    given = (data / source, "-s", "s.toml")
    assert run("check", *given, "--json").json[0]["rows"] == rows
    assert len(run("head", *given, "-n", 3, "--json").rows) == 3
    assert run("preview", *given, "-n", 2).status == 0
    assert "The limit: " in run("bench", *given, "--seconds", 0.01, "-b", 2).out
    count = run("sql", "select count(*) as n from t", f"t={data / source}", "--json")
    assert count.rows == [{"n": rows}]


@pytest.mark.parametrize(
    ("call", "spelled"),
    [
        ("preview gone.csv", "pass --root to"),
        ("check gone.csv", "pass --root to"),
        ("check empty.csv --json", "let --max-errors skip"),
        ("pack empty.csv -o p --max-errors 1", "than --max-errors allows"),
        ("pack gone.csv -o p --presize", "error: --presize needs"),
        ("pack gone.csv -o p --shard-rows 0", "error: --shard-rows must"),
        ("bench gone.csv --seconds 0", "error: --seconds must"),
        ("check max_errors.csv", "max_errors.csv"),
    ],
)
def test_messages_spell_options_as_flags(run, write, call, spelled):
    write('[columns]\nimage = "image"', "s.toml"), write("", "empty.png")
    write("image\ngone.png\n", "gone.csv"), write("image\nempty.png\nempty.png\n", "empty.csv")
    ran = run(*call.split(), "-s", "s.toml")
    assert spelled in ran.out + ran.err
    assert not re.search(r"root=|max_errors ", ran.out + ran.err)


def test_every_respelled_phrase_is_still_one_of_the_library():
    paths = [path for path in Path(colds.__file__).parent.rglob("*.py") if "cli" not in path.parts]
    source = re.sub(r'"\n\s+f?"', "", "".join(path.read_text("utf-8") for path in paths))
    assert [phrase for phrase in FLAG_SPELLINGS if phrase not in source] == [
        "shard_rows must be at least"  # is built from the option's name
    ]
