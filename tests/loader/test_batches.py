"""What a batch holds."""

import datetime
import logging

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import colds
from colds.loader import store
from tests.pictures import saved


def as_bytes(loader):
    return [{key: a.tobytes() for key, a in (x | {"target": y}).items()} for x, y in loader]


def test_census_counts_and_ids_agree_between_its_files(data):
    schema = colds.Schema.load("adult")
    for name, rows, true in [("adult.data", 32_561, 7_841), ("adult.test", 16_281, 3_846)]:
        batches = list(colds.Loader(data / "adult" / name, schema, 256))
        target = np.concatenate([y for _, y in batches])
        assert (len(target), target.sum(), target.dtype) == (rows, true, bool)
        plain = pd.read_csv(data / "adult" / name, header=None, comment="|", skipinitialspace=True)
        ids = np.concatenate([x["race"] for x, _ in batches])
        assert schema.decode("race", ids).tolist() == plain[8].tolist()


def test_kinds_in_a_batch(write):
    path = write(
        "n,t,d,b,c,h,m,v,f,hidden\n1,a,2020-01-02,yes,x,x,p|q,,,1\n2,b,2020-01-03,no,z,z,q,7,2,1\n"
    )
    schema = colds.Schema(
        {
            "n": "uint8", "t": "string", "d": "date", "b": "bool",
            "c": colds.Label(classes=["x", "y"]),
            "h": colds.Label(classes=["x", "y"], one_hot=True),
            "m": colds.Label(classes=["p", "q"], separator="|"),
            "v": colds.Column("int16", valid=True), "f": colds.Column(nullable=True),
            "hidden": colds.Column(feature=False),
        }
    )  # fmt: skip
    expected = {
        "n": np.array([1, 2], "uint8"), "t": np.array(["a", "b"], object),
        "d": np.array(["2020-01-02", "2020-01-03"], "datetime64[D]"), "b": np.array([True, False]),
        "c": np.array([0, 2]), "h": np.array([[1, 0], [0, 0]], "float32"),
        "m": np.array([[1, 1], [0, 1]], "float32"), "v": np.array([0, 7], "int16"),
        "v_valid": np.array([False, True]), "f": np.array([np.nan, 2], "float32"),
    }  # fmt: skip
    for source in (path, colds.scan(path, schema)):
        (batch,) = colds.Loader(source, schema)
        assert list(batch) == list(expected)
        for key, array in expected.items():
            np.testing.assert_array_equal(batch[key], array, strict=True)
            assert batch[key].flags.writeable and batch[key].flags.c_contiguous


def test_targets_are_a_dict_for_a_list_or_with_valid():
    table = {"x": [1.0], "y": [2.0], "z": [None]}
    columns = {"x": "float32", "y": "float32", "z": colds.Column(valid=True)}
    for target, keys in [(["y"], ["y"]), ("z", ["z", "z_valid"]), (["y", "x"], ["y", "x"])]:
        assert list(colds.Loader(table, colds.Schema(columns, target)).peek()[1]) == keys


@pytest.mark.parametrize("form", [dict, pl.DataFrame, pl.LazyFrame, pa.table, pd.DataFrame])
def test_a_table_in_memory_needs_no_schema(form):
    when = [datetime.datetime(2020, 1, 2)] * 2
    (batch,) = colds.Loader(form({"a": [1, 2], "b": ["x", "y"], "c": when}))
    assert {key: each.tolist() for key, each in batch.items()} == {
        "a": [1, 2],
        "b": ["x", "y"],
        "c": when,
    }


def test_a_null_that_a_batch_cannot_show_is_located(write):
    with pytest.raises(colds.DataError, match="line 3, column 'n'.*valid"):
        colds.Loader(
            write("n,m\n1,1\n,1\n"), colds.Schema({"n": colds.Column("int8", nullable=True)})
        )


def test_an_unseen_target_class_is_located_also_after_many_good_rows(write):
    schema = colds.Schema({"y": colds.Label(classes=["cat", "dog"])}, target="y")
    with pytest.raises(colds.DataError, match="line 5002, column 'y': 'dgo'.*Did you mean 'dog'"):
        colds.Loader(write("y\n" + "cat\n" * 5000 + "dgo\n"), schema)


def test_a_schema_that_needs_fit_is_refused():
    for call in (colds.Loader, colds.features, colds.parse):
        with pytest.raises(colds.SchemaError, match=r"schema\.fit"):
            call({"y": ["a"]}, colds.Schema({"y": "label"}))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"last": "fill"}, "last"),
        ({"to": "jax"}, "to="),
        ({"keep": ["nte"]}, "Did you mean 'note'"),
        ({"keep": ["id"]}, "already"),
    ],
)
def test_wrong_arguments(pictures, options, cause):
    with pytest.raises(colds.SchemaError, match=cause):
        colds.Loader(*pictures, **options)


def test_keep_passes_columns_and_paths_through(pictures):
    features, _ = colds.Loader(*pictures, 2, keep=["note", "image"]).peek()
    assert features["note"].tolist() == ["note 0", "note 1"]
    assert features["image_path"].tolist() == [str(pictures[0].parent / f"{i}.png") for i in (0, 1)]


def test_workers_prefetch_and_cache_change_no_byte(pictures):
    path, schema = pictures
    schema |= {"image": colds.Image(size=(6, 8), dtype="float32")}

    def noisy(row, rng):
        return row | {"image": row["image"] + rng.normal()}

    for transform in (None, noisy):
        fixed = {"shuffle": True, "epochs": 3, "last": "wrap", "transform": transform}
        fixed["augment"] = [colds.RandomResizedCrop(), colds.RandomFlip()]
        expected = as_bytes(colds.Loader(path, schema, 5, workers=0, **fixed))
        for options in [
            {"workers": 1, "prefetch": 0},
            {"workers": 7, "prefetch": 9},
            {"cache": True},
            {"cache": 3000},
        ]:
            assert as_bytes(colds.Loader(path, schema, 5, **fixed, **options)) == expected


def test_random_numbers_follow_the_position_not_the_batch_or_rank(pictures):
    def draws(size, **options):
        loader = colds.Loader(
            *pictures, size, transform=lambda row, rng: row | {"r": rng.random()}, **options
        )
        return {int(y): r for x, ys in loader for y, r in zip(ys, x["r"], strict=True)}

    whole = draws(5)
    assert len(set(whole.values())) == 24
    assert draws(3, rank=0, world_size=2) | draws(3, rank=1, world_size=2) == whole


def test_batches_belong_to_the_caller(pictures):
    kept = list(colds.Loader(*pictures, 4, epochs=3, cache=True))
    for features, target in kept:
        assert features["image"][:, 0, 0, 0].tolist() == target.tolist()
        features["image"][:], target[:] = 255, -1
    table = colds.Loader({"id": np.arange(100)}, None, 10)
    for batch in table:
        batch["id"][:] = -1
    assert np.concatenate([batch["id"] for batch in table]).tolist() == list(range(100))


def test_transforms_may_change_keys_and_shapes(pictures):
    loader = colds.Loader(
        *pictures,
        3,
        transform=lambda row, rng: {"corner": row["image"][0, 0], "name": "x", "id": row["id"] + 1},
        batch_transform=lambda batch: [batch[0]["corner"].sum(axis=1), batch[0]["name"], batch[1]],
    )
    sums, names, target = loader.peek()
    assert (sums.tolist(), names.dtype, target.tolist()) == ([0, 3, 6], object, [1, 2, 3])


def test_a_transforms_error_names_the_row(pictures):
    with pytest.raises(ZeroDivisionError) as caught:
        list(colds.Loader(*pictures, transform=lambda row, rng: {"x": 1 / (int(row["id"]) - 5)}))
    assert "row 5" in caught.value.__notes__[0]


def test_a_bad_file_arrives_in_order_with_its_name(pictures):
    (pictures[0].parent / "9.png").unlink()
    loader, seen = colds.Loader(*pictures, 4), []
    with pytest.raises(colds.DataError) as caught:
        seen.extend(target[0] for _, target in loader)
    assert (caught.value.path, caught.value.row, caught.value.column) == (
        str(pictures[0].parent / "9.png"),
        9,
        "image",
    )
    assert (seen, loader.state_dict()["row"]) == ([0, 4], 8)


@pytest.mark.parametrize("transform", [None, lambda row, rng: row])
def test_skipped_rows_are_logged_once_and_shift_no_label(pictures, caplog, transform):
    path, schema = pictures
    bad = {1, 8, 9, 10, 11}
    for row in bad:
        (path.parent / f"{row}.png").write_bytes(b"not a picture")
    path.write_text(path.read_text() + "0.png,abc,\n")
    loader = colds.Loader(path, schema, 4, epochs=2, max_errors=6, transform=transform)
    with caplog.at_level(logging.WARNING, "colds"):
        batches = list(loader)
    assert all(x["image"][:, 0, 0, 0].tolist() == y.tolist() != [] for x, y in batches)
    assert [row for _, y in batches for row in y] == [r for r in range(24) if r not in bad] * 2
    assert len(loader.skipped) == len(caplog.records) == 6
    with pytest.raises(colds.DataError, match=r"11\.png"):
        list(colds.Loader(path, schema, 4, max_errors=5, transform=transform))


@pytest.mark.parametrize("last", ["keep", "pad"])
def test_skipped_rows_leave_ranks_in_step(pictures, last):
    for row in range(4, 9):
        (pictures[0].parent / f"{row}.png").unlink()
    for rank in range(2):
        loader = colds.Loader(*pictures, 4, max_errors=9, last=last, rank=rank, world_size=2)
        batches = list(loader)
        assert len(batches) == 3
        assert all(x["image"][:, 0, 0, 0].tolist() == y.tolist() != [] for x, y in batches)


def test_a_table_of_nothing_but_bad_rows_is_an_error_not_an_endless_wait(pictures):
    for file in pictures[0].parent.glob("*.png"):
        file.unlink()
    with pytest.raises(colds.DataError, match="png"):
        next(iter(colds.Loader(*pictures, epochs=None, max_errors=99)))


def test_a_spilled_table_gives_the_same_batches_and_leaves_no_file(monkeypatch, tmp_path):
    ids = np.arange(3000)
    table = pl.DataFrame(
        {"id": ids, "x": np.c_[ids, -ids], "t": ids.astype(str), "m": ["a|b", "b"] * 1500}
    )
    columns = {"id": "int32", "x": colds.Array(2), "t": "string"}
    schema = colds.Schema(columns | {"m": colds.Label(classes=["a", "b"], separator="|")})
    parts = list(table.iter_slices(250))

    def run():
        loader = colds.Loader(parts, schema, 70, shuffle=True)
        return (
            [{k: a.tolist() for k, a in batch.items()} for batch in loader],
            loader.state_dict(),
            loader,
        )

    expected = run()[:2]
    monkeypatch.setattr(store, "MEMORY_BUDGET", 40_000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    *spilled, loader = run()
    assert tuple(spilled) == expected
    assert loader._batches.store._spilled
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(colds.ColdsError, match="TMPDIR"):
        run()


@pytest.mark.parametrize("classes", [3, 5000, 30_000])
def test_ids_are_right_for_any_number_of_spellings_and_blocks(classes):
    ids = np.random.default_rng(0).integers(0, classes + 2, 90_000)
    names = [f"class number {number}" for number in range(classes)]
    cells = pl.Series([*names, "unseen", None]).gather(ids)
    schema = colds.Schema({"x": colds.Label(classes=names, nullable=True)})
    parts = list(pl.DataFrame({"x": cells}).iter_slices(15_000))
    assert np.array_equal(colds.Loader(parts, schema, 90_000).peek()["x"], ids.clip(max=classes))


def test_a_query_without_a_schema_keeps_the_start_of_its_paths(pictures, write):
    path, schema = pictures
    moved = write(path.read_text(), "lists/table.csv")
    for table in (
        colds.split(path, [0.5, 0.5])[0],
        colds.folds(moved, 2, root=path.parent)[0][0],
        colds.sql("SELECT * FROM t WHERE id > 11", t=path),
    ):
        features, target = colds.Loader(table, schema).peek()
        assert features["image"][:, 0, 0, 0].tolist() == target.tolist()
        assert len(target) == 12


def test_a_query_over_a_pack_needs_the_packs_schema(pictures, tmp_path):
    colds.pack(*pictures, tmp_path / "pack")
    query = colds.scan(tmp_path / "pack").filter(pl.col("id") == 7)
    with pytest.raises(colds.SchemaError, match=r"Schema\.load\(pack\)"):
        colds.Loader(query)
    features, _ = colds.Loader(query, colds.Schema.load(tmp_path / "pack")).peek()
    assert features["image"][:, 0, 0, 0].tolist() == [7]


@pytest.mark.parametrize("transform", [None, lambda row, rng: row])
def test_8_bit_depth_is_refused_after_16_bit_batches(transform):
    cells = [saved(np.full((4, 4), 200, dtype)) for dtype in ("u2", "u2", "u1")]
    schema = colds.Schema({"depth": colds.Depth(scale=0.01)})
    with pytest.raises(colds.DataError, match="unit of its own"):
        list(colds.Loader(pl.DataFrame({"depth": cells}), schema, 1, transform=transform))


@pytest.mark.parametrize("workers", [0, 3])
def test_an_idle_transform_changes_no_byte(pictures, workers):
    table, schema = pictures
    (table.parent / "5.png").write_bytes(b"cut")
    schema |= {"image": colds.Image(size=(6, 8), mean=0.5)}
    augment = [colds.RandomResizedCrop(), colds.RandomFlip()]
    options = {"shuffle": True, "augment": augment, "max_errors": 1, "workers": workers}
    plain = colds.Loader(table, schema, 10, **options)
    passed = colds.Loader(table, schema, 10, transform=lambda row, rng: row, **options)
    for (features, ids), (same_features, same_ids) in zip(plain, passed, strict=True):
        assert np.array_equal(ids, same_ids)
        assert np.array_equal(features["image"], same_features["image"])
    assert [error.row for error in passed.skipped] == [5]
