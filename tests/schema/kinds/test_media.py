from pathlib import Path

import numpy as np
import pytest

import colds


def scanned(table, **options):
    schema = colds.Schema({"file": colds.File(**options)})
    return colds.scan(table, schema, root="/data").collect()["file"].to_list()


def test_a_template_builds_paths_from_other_columns():
    table = {"id": [7, None], "part": ["a", "b"]}
    paths = scanned(table, path="{part}/{id:03d}{{1}}.npy", nullable=True)
    assert paths == ["/data/a/007{1}.npy", None]


@pytest.mark.parametrize("path", ["", "{id", "{id:.2f}", "{file}", "{absent}"])
def test_a_wrong_template(path):
    with pytest.raises(colds.SchemaError):
        scanned({"id": [1]}, path=path)


def test_path_objects_count_as_their_text():
    table = {"file": [Path("a.npy"), None]}
    assert scanned(table, default=Path("none.npy")) == ["/data/a.npy", "/data/none.npy"]
    schema = colds.Schema({"a": colds.File(path=Path("{id}.npy")), "b": colds.File(default=Path())})
    assert colds.Schema.from_toml(schema.to_toml()) == schema


@pytest.mark.parametrize("cell", [b"content", ["a.npy"]])
def test_a_default_path_cannot_fill_bytes_or_a_list(cell):
    with pytest.raises(colds.SchemaError, match="valid=True"):
        scanned({"file": [cell, None]}, default="none.npy")


@pytest.mark.parametrize("shape", [(1, 2), (1, 2, 2)])
def test_numbers_are_not_taken_for_file_names(shape):
    with pytest.raises(colds.DataError, match="numbers, not files"):
        scanned({"file": np.zeros(shape)})
