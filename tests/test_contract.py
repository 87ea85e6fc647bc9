"""Promises that cross layers, tried through the public names alone."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import soundfile
from PIL import Image as Pillow

import colds
from colds import Array, Column, Label, Loader, Schema
from colds.jobs.demo import write_demo


@pytest.mark.parametrize(
    ("classes", "cells", "ids"),
    [
        (["1", "2"], ["2.0", "1", "3.0", "01"], [1, 0, 2, 2]),
        (["1.0", "2.0", "x"], ["2", "1.00"], [1, 0]),
        (["1.0", "2.0"], [2, 1], [1, 0]),
        (["False", "True"], [True, False], [1, 0]),
        (["false", "true"], ["TRUE", "False"], [1, 0]),
        (["007", "0.10"], [0.1, 7.0, 8.0], [1, 0, 2]),
        (["007", "1.10"], ["1.1", "7"], [2, 2]),
        (["1", "1.0"], ["1.0", "1", "1.00"], [1, 0, 2]),
        (["9007199254740992"], [9007199254740993, 9007199254740992], [1, 0]),
    ],
)
def test_a_class_is_found_however_a_tool_wrote_its_value(classes, cells, ids):
    schema = Schema({"x": Label(classes=classes)})
    assert Loader({"x": cells}, schema).peek()["x"].tolist() == ids
    assert colds.parse([{"x": cell} for cell in cells], schema)["x"].tolist() == ids
    twice = colds.scan(colds.scan({"x": cells}, schema), schema)
    assert colds.features(twice, schema)[0].collect()["x"].to_list() == ids


def test_fit_keeps_an_option_that_was_set_after_the_last_fit():
    table = {"x": ["a", "b"]}
    schema = Schema({"x": Label()}).fit(table)
    schema |= {"x": schema["x"].replace(classes=["b", "a"])}
    assert schema.fit(table)["x"].classes == ("b", "a")


def test_a_feature_named_like_the_targets_flag_stays_a_feature():
    table = {"y": [5], "y_valid": [3]}
    features, target = Loader(table, Schema({"y": "int8", "y_valid": "int8"}, "y")).peek()
    assert (features["y_valid"].tolist(), target.tolist()) == ([3], [5])


def test_keep_cannot_replace_a_valid_flag():
    with pytest.raises(colds.SchemaError, match="already has"):
        Loader({"a": [1], "a_valid": [5]}, Schema({"a": Column(valid=True)}), keep="a_valid")


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, lambda d: pl.DataFrame(d).to_arrow()])
def test_parse_takes_a_table(make):
    schema = Schema({"a": Column(default=7), "b": Label(classes=["x", "y"])})
    batch = colds.parse(make({"a": [1.5, None], "b": ["y", "x"]}), schema)
    np.testing.assert_equal(batch, {"a": [1.5, 7], "b": [1, 0]})


@pytest.mark.parametrize("table", [{"a": [1, "x"]}, {"a": [1], "b": [1, 2]}])
def test_a_dict_that_is_no_table_is_a_schema_error(table):
    with pytest.raises(colds.SchemaError, match="not a table"):
        Loader(table, Schema({"a": "int8"}))


def test_schemas_with_an_expression_compare_with_any_other():
    sql, one, same = (Schema({"b": Column(expr=e)}) for e in ("a", pl.col("a"), pl.col("a")))
    assert (one == same, one == sql, sql == one) == (True, False, False)


@pytest.mark.parametrize("options", [{"batch_size": 1}, {"transform": lambda row, _: row}])
def test_mixed_depths_are_an_error_wherever_the_files_meet(tmp_path, options):
    deep, shallow = str(tmp_path / "16.png"), str(tmp_path / "8.png")
    Pillow.fromarray(np.uint16([[1000]])).save(deep)
    Pillow.fromarray(np.uint8([[4]])).save(shallow)
    schema = Schema({"x": colds.Image(channels=1, valid=True)})
    with pytest.raises(colds.DataError, match="gives uint8, but other files give uint16") as caught:
        list(Loader({"x": [deep, shallow]}, schema, workers=0, max_errors=1, **options))
    assert caught.value.path == shallow
    gaps = Loader({"x": [None, str(tmp_path / "no.png"), deep]}, schema, max_errors=1, **options)
    assert np.concatenate([batch["x"].ravel() for batch in gaps]).tolist() == [0, 1000]


def test_a_message_quotes_a_list_on_one_line():
    with pytest.raises(colds.DataError, match=r"column 'a': \[1, 2\] is not a number"):
        colds.parse({"a": [1, 2]}, Schema({"a": "float32"}))


def test_from_files_to_batches(tmp_path):
    write_demo(tmp_path)
    schema = Schema(
        {
            "rgb": colds.Image(size=(228, 304), dtype="float32"),
            "depth": colds.Depth(size=(55, 74), scale=0.001, valid=True),
            "room": Label(),
            "lux": Column("float32", normalize="standard"),
        },
        target="depth",
    )
    table = colds.scan(tmp_path / "scene*.csv", schema).filter(pl.col("lux") > 5)
    train, _ = colds.split(table, [0.9, 0.1], stratify="room")
    schema.fit(train).save(tmp_path / "fitted.toml")
    schema = Schema.load(tmp_path / "fitted.toml")
    batches = list(Loader(train, schema, shuffle=True, augment=[colds.RandomFlip()]))
    features, target = batches[0]
    assert {name: array.shape for name, array in (features | target).items()} == {
        "rgb": (32, 228, 304, 3),
        "room": (32,),
        "lux": (32,),
        "depth": (32, 55, 74, 1),
        "depth_valid": (32, 55, 74, 1),
    }
    assert list(target) == ["depth", "depth_valid"]
    lux = np.concatenate([features["lux"] for features, _ in batches])
    expected = train.collect()["lux"].sort()
    np.testing.assert_allclose(np.sort(schema.decode("lux", lux)), expected, rtol=1e-4)


def test_fit_makes_one_class_of_a_value_that_tools_spell_differently(write):
    shards = [write("y,z\n1,True\n3,False\n", "a.csv"), write("y,z\n1.0,true\n3.0,true\n", "b.csv")]
    schema = Schema({"y": Label(), "z": Label(min_count=3)}, "y").fit(shards)
    assert (schema["y"].classes, schema["z"].classes) == (("0", "1", "2", "3"), ("True",))
    features, target = Loader(shards, schema).peek()
    assert (target.tolist(), features["z"].tolist()) == ([1, 3, 1, 3], [0, 1, 0, 0])


def test_classes_are_trimmed_as_cells_are(write):
    schema = Schema({"job": Label(classes=[" Private", " Army"])})  # as pandas reads the census
    assert Loader(write("job\n Army\n Private\n"), schema).peek()["job"].tolist() == [1, 0]


def test_a_set_of_classes_has_one_order_in_every_process():
    assert Label(classes={*"hgfedcba", 10, 2}).classes == ("2", "10", *"abcdefgh")


def test_a_list_of_labels_keeps_its_items():
    schema = Schema({"x": Label(classes=["1", "2", "a b"], separator=" ")})
    assert Loader({"x": [[2.0], []]}, schema).peek()["x"].tolist() == [[0, 1, 0], [0, 0, 0]]
    assert Loader({"x": np.array([[2, 1]])}, schema).peek()["x"].tolist() == [[1, 1, 0]]
    with pytest.raises(colds.DataError, match="row 1.*holds the separator"):
        Loader({"x": [["1"], ["a b"]]}, schema)
    with pytest.raises(colds.DataError, match="row 0.*not a class name"):
        Loader({"x": [[[1]]]}, schema)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (Label(default="none"), ["1", "none"]),
        (Column("string", default="none"), ["1", "none"]),
        (Column("int8", default=7), [1, 7]),
        (colds.Bool(true_values=[1], default=True), [True, True]),
    ],
)
def test_nan_is_a_gap_in_a_column_that_is_not_of_floats(kind, expected):
    table = {"x": np.array([1, np.nan])}
    assert colds.scan(table, Schema({"x": kind})).collect()["x"].to_list() == expected
    with pytest.raises(colds.DataError, match="row 1.*required"):
        colds.scan(table, Schema({"x": kind.replace(default=None)})).collect()


@pytest.mark.parametrize("option", ["true_values", "false_values"])
def test_a_scanned_table_written_as_text_does_not_become_one_truth(write, option):
    schema = Schema({"x": colds.Bool(**{option: [">50K"]})})
    written = write(colds.scan({"x": [">50K", "<=50K"]}, schema).collect().write_csv())
    with pytest.raises(colds.DataError, match="is a truth itself"):
        colds.scan(written, schema).collect()


def test_an_expression_is_not_computed_on_part_of_its_columns():
    with pytest.raises(colds.SchemaError, match="no pattern"):
        Schema({"sum": Column(expr=pl.sum_horizontal("a", pl.col("^b.*$")))})


def test_an_expression_on_half_floats_does_not_overflow():
    schema = Schema({"a": "float16", "square": Column(expr="a * a")})
    assert colds.parse({"a": 300}, schema)["square"].tolist() == [90_000]


def test_keys_sorted_as_text_do_not_scramble_an_array():
    schema, row = Schema({"x": colds.Array(11)}), {f"pixel{i}": i for i in range(11)}
    assert colds.parse(row, schema)["x"].tolist() == [list(range(11))]
    with pytest.raises(colds.DataError, match="order of their keys"):
        colds.parse(dict(sorted(row.items())), schema)
    named = Schema({"x": colds.Array(columns=list(row))})
    assert colds.parse(dict(sorted(row.items())), named)["x"].tolist() == [list(range(11))]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        (Column("int64"), [2**53 + 1, 2.0]),
        (Column("float64", default=0), [1.234, "2,5", None, 3]),
        (Column("string", default="none"), [7, float("nan"), True, "a", 2.5]),
        (Label(classes=["1", "a", "true"], default="a"), [True, 1, float("nan"), "a"]),
        (colds.Array(2, separator=" "), [[1, 2.5], "3,5 4"]),
    ],
)
def test_a_served_row_does_not_depend_on_the_types_in_other_rows(kind, cells):
    schema = Schema({"x": kind}, decimal=",", thousands=".", separator=";")
    alone = [colds.parse({"x": cell}, schema)["x"].tolist()[0] for cell in cells]
    assert colds.parse([{"x": cell} for cell in cells], schema)["x"].tolist() == alone


def test_a_bad_cell_among_other_types_is_located():
    with pytest.raises(colds.DataError, match="row 2, column 'x': 'one'"):
        colds.parse([{"x": "1"}, {"x": 1}, {"x": "one"}], Schema({"x": "int8"}))


@pytest.mark.parametrize("rows", [None, pl.LazyFrame({"x": [1]})])
def test_parse_says_what_rows_are(rows):
    with pytest.raises(colds.SchemaError, match="lines, dicts or a table"):
        colds.parse(rows, Schema({"x": "int8"}))


def test_the_api_page_lists_every_name_with_its_arguments():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    for name in colds.__all__:
        assert re.search(rf"`{name}\b", page), name
        public = getattr(colds, name)
        if inspect.isfunction(public) or public is Loader:
            listed = re.search(rf"^(?:\| .*`)?{name}\((.*?)\)(?:`|\n```)", page, re.M | re.S)[1]
            documented = inspect.signature(eval(f"lambda {' '.join(listed.split())}: None"))
            assert _arguments(documented) == _arguments(inspect.signature(public)), name


def _arguments(signature):
    return [(each.name, each.kind, each.default) for each in signature.parameters.values()]


def test_scan_applies_nothing_that_fit_learned_and_the_second_stage_needs_it():
    table = {"x": [1, None, 3], "y": ["b", "a", "b"]}
    schema = Schema({"x": Column("int8", impute="mean", normalize="minmax"), "y": Label()}, "y")
    for encode in (colds.features, Loader, lambda _, schema: colds.parse("1,a", schema)):
        with pytest.raises(colds.SchemaError, match=r"schema\.fit"):
            encode(table, schema)
    scanned = colds.scan(table, schema.fit(table))
    assert type(scanned) is pl.LazyFrame
    assert scanned.collect().to_dict(as_series=False) == table
    features, _ = Loader(scanned, schema.fit(table)).peek()
    np.testing.assert_array_equal(features["x"], np.float32([0, 0.5, 1]), strict=True)


def test_a_missing_target_names_the_way_out(write):
    schema = Schema({"x": "int8", "y": "int8"}, "y")
    for source in (write("x\n1\n"), write('{"x": 1}\n', "table.jsonl"), {"x": [1]}):
        with pytest.raises(colds.DataError, match=r"schema\.drop\('y'\)"):
            Loader(source, schema)
        assert Loader(source, schema.drop("y")).peek()["x"].tolist() == [1]


def test_an_undeclared_column_is_parsed_only_when_used(write):
    table = colds.scan(write("a,b\n1,007\n2,junk\n"), Schema({"a": "int8"}))
    assert table.collect().rows() == [(1, "007"), (2, "junk")]
    assert list(Loader(table, Schema({"a": "int8"})).peek()) == ["a"]


def test_a_mean_above_one_needs_a_scale():
    with pytest.raises(colds.SchemaError, match="scale=1"):
        colds.Image(mean=(123.7, 116.3, 103.5))
    assert colds.Image(mean=100, scale=1).decode_file(np.uint8([[103]])).ravel().tolist() == [3] * 3


def test_paths_survive_a_join_of_tables_in_two_folders(write, tmp_path):
    schema = Schema({"id": "int8", "a": colds.File(), "b": colds.File()})
    tables = []
    for value, name in enumerate("ab"):
        table = write(f"id,{name}\n1,x.npy\n", f"{name}/table.csv")
        np.save(table.parent / "x.npy", [value])
        tables.append(colds.scan(table, schema.select("id", name)))
    batch = Loader(tables[0].join(tables[1], on="id"), schema).peek()
    assert (batch["a"].tolist(), batch["b"].tolist()) == ([[0]], [[1]])


@pytest.mark.parametrize(
    "call",
    [
        lambda *given, root: Loader(colds.scan(*given, root=root), given[1]),
        lambda *given, root: Loader(colds.features(*given, root=root)[0], given[1]),
        lambda *given, root: Loader(*given, root=root),
        lambda table, schema, root: Loader(colds.split(table, [0.5, 0.5], root=root)[0], schema),
        lambda table, schema, root: Loader(colds.folds(table, 2, root=root)[0][0], schema),
        lambda table, schema, root: Loader(colds.windows(table, "x", 1, root=root), schema),
        lambda table, _, root: Loader(table, colds.infer(table, root=root), root=root),
        lambda *given, root: Loader(colds.pack(*given, root.parent / "pack", root=root).path),
    ],
)
@pytest.mark.parametrize("form", ["file", "dict", "frame"])
def test_every_call_starts_paths_at_root(write, tmp_path, monkeypatch, call, form):
    (tmp_path / "media").mkdir()
    np.save(tmp_path / "media/x.npy", [1])
    np.save(tmp_path / "x.npy", [0])
    monkeypatch.chdir(tmp_path)
    cells, schema = {"x": ["x.npy"] * 2}, Schema({"x": colds.File()})
    table = {"file": write("x\nx.npy\nx.npy\n"), "dict": cells, "frame": pl.DataFrame(cells)}[form]
    assert not Loader(table, schema).peek()["x"].any()
    assert call(table, schema, root=tmp_path / "media").peek()["x"].all()


def test_polars_unstable_calls_stand_in_one_file():
    sources = Path(colds.__file__).parent.rglob("*.py")
    calls = re.compile(r"(register_io_source|collect_batches)\(")
    assert [path.name for path in sources if calls.search(path.read_text("utf-8"))] == [
        "io_source.py"
    ]


def test_infer_finds_sounds_arrays_flow_and_coloured_masks(write, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(8), 8000)
    np.save(tmp_path / "a.npy", np.arange(3))
    write(b"PIEH" + np.int32([2, 2]).tobytes() + np.arange(8, dtype="f4").tobytes(), "a.flo")
    drawn = np.zeros((32, 32, 3), np.uint8)
    drawn[16:] = (255, 0, 0)
    Pillow.fromarray(drawn).save(tmp_path / "a.png")
    table = write("sound,array,flow,mask\n" + "a.wav,a.npy,a.flo,a.png\n" * 2)
    schema = colds.infer(table)
    assert [kind.type_name for kind in schema.columns.values()] == ["audio", "file", "flow", "mask"]
    assert np.unique(Loader(table, schema).peek()["mask"]).tolist() == [0, 1]


def test_infer_finds_comments_and_thousands(write):
    table = write('# by hand\n# in 2020\nitem,price\na,"1,234.5"\nb,2\n')
    assert colds.scan(table, colds.infer(table)).collect().rows() == [("a", 1234.5), ("b", 2)]


def test_stacked_tables_keep_undeclared_columns_that_only_some_have(write):
    tables = [write("a,b\n1,x\n"), {"a": [2], "c": np.int8([3])}, {"a": [4], "c": [0.5]}]
    stacked = colds.scan(tables, Schema({"a": "int8"})).collect()
    assert stacked.rows() == [(1, "x", None), (2, None, 3), (4, None, 0.5)]


def test_a_transform_marks_a_bad_row_and_padding_is_empty_text():
    def picky(row, _):
        if row["name"] == "b":
            raise colds.DataError("is unwanted.")
        return row

    loader = Loader({"name": ["a", "b"]}, None, 2, transform=picky, max_errors=1, last="pad")
    (batch,) = loader
    assert (batch["name"].tolist(), batch["row_valid"].tolist()) == (["a", ""], [True, False])
    assert [error.row for error in loader.skipped] == [1]


def test_a_column_is_not_replaced_by_the_flag_of_a_sound(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(8), 8000)
    schema = Schema({"x": colds.Audio(), "x_valid": "int8"})
    with pytest.raises(colds.SchemaError, match="x_valid"):
        Loader({"x": ["a.wav"], "x_valid": [5]}, schema, root=tmp_path).peek()


def test_bgr_holds_for_stored_integers_too():
    assert colds.Image(order="bgr").decode_file(np.uint8([[[1, 2, 3]]])).ravel().tolist() == [
        3,
        2,
        1,
    ]


def test_hugging_face_cells_in_memory(write):
    np.save(path := write(b"", "a.npy"), [7])
    for cell in ({"bytes": path.read_bytes(), "path": "a.npy"}, {"bytes": None, "path": str(path)}):
        assert Loader({"x": [cell]}, Schema({"x": colds.File()})).peek()["x"].tolist() == [[7]]


def test_fit_counts_classes_over_many_blocks():
    tables = [{"x": np.arange(start, start + 12_000)} for start in (0, 6_000, 11_998)]
    assert Schema({"x": Label(min_count=3)}).fit(tables)["x"].classes == ("11998", "11999")


def test_a_schema_prints_as_the_call_that_makes_it():
    schema = Schema({"a": Array(2, scale=0.5), "y": Label(classes=["p"])}, "y", header=False)
    assert eval(repr(schema)) == schema
    assert schema.decode("a", [[0.5, 1]]).tolist() == [[1, 2]]


def test_nested_lists_of_another_shape_are_not_scrambled(write):
    schema = Schema({"x": Array((3, 2))})
    right = np.arange(6).reshape(3, 2)
    for cell in (right, right.ravel(), right[..., None]):
        assert colds.parse({"x": cell}, schema)["x"].tolist() == [right.tolist()]
    for cell in (right.T.tolist(), [[0], [1, 2], [3, 4, 5]]):
        with pytest.raises(colds.DataError, match=r"row 1.*not \(3, 2\)"):
            colds.parse([{"x": right}, {"x": cell}], schema)
        with pytest.raises(colds.DataError, match=r"line 2.*not \(3, 2\)"):
            Loader(write(f'{{"x": {right.tolist()}}}\n{{"x": {cell}}}\n', "table.jsonl"), schema)


def test_parse_takes_numpys_times():
    moment = np.datetime64("2020-01-02T10:00", "ns")
    assert colds.parse({"x": moment}, Schema({"x": "datetime"}))["x"][0] == moment
