import json
import subprocess
import sys
import tomllib

import jsonschema
import pytest

import colds
from colds.schema.schema import READY

SHIPPED = json.loads((READY / "schema.json").read_text())


def accepts(text):
    return jsonschema.Draft7Validator(SHIPPED).is_valid(tomllib.loads(text))


def test_the_shipped_copy_is_current():
    # In a process of its own, where no test has registered a kind.
    command = [sys.executable, "-m", "colds.schema.json_schema"]
    made = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert made == SHIPPED, "Run: python -m colds.schema.json_schema > colds/schemas/schema.json"
    jsonschema.Draft7Validator.check_schema(made)


@pytest.mark.parametrize("file", sorted(READY.glob("*.toml")), ids=lambda file: file.stem)
def test_it_accepts_ready_schemas_as_written_and_as_saved(file):
    assert accepts(file.read_text())
    assert accepts(colds.Schema.load(file).to_toml())


def test_it_accepts_a_fitted_schema():
    schema = colds.Schema(
        {"x": colds.Column(normalize="standard", impute="mean"), "y": colds.Label()}, ["x", "y"]
    )
    assert accepts(schema.fit({"x": [1.0, None, 2.0], "y": ["a", "b", "a"]}).to_toml())


@pytest.mark.parametrize(
    "column",
    [
        '"label"',
        '{ type = "bool", expr = "hours > 40" }',
        '{ type = "date", default = 2024-01-01 }',
        '{ type = "float32", na = [-200, "?"], default = 0 }',
        '{ type = "array", shape = 10 }',
        '{ type = "image", size = 224, mean = 0.5, std = 0.5, interpolation = "bicubic" }',
        '{ type = "image", pixels = { type = "array", shape = [8, 8] } }',
        '{ type = "mask", colors = ["#000000", [255, 0, 0], 128] }',
        '{ type = "mask", colors = { "#ff0000" = 1 } }',
        '{ type = "audio", sample_rate = 16000, log_mel = { window = 400, hop = 160 } }',
        '{ type = "audio", log_mel = "vggish", examples = [96, 48] }',
    ],
)
def test_it_accepts_what_colds_accepts(column):
    text = f"[columns]\nx = {column}"
    assert "x" in colds.Schema.from_toml(text)
    assert accepts(text)


@pytest.mark.parametrize(
    "text",
    [
        "version = 2",
        "header = false",
        "target = 3",
        "csv.seperator = ';'",
        "csv.skip_rows = -1",
        "columns.x = 'float'",
        "columns.x = 3",
        "columns.x = { default = 3 }",
        "columns.x = { type = 'picture' }",
        "columns.x = { type = 'label', onehot = true }",
        "columns.x = { type = 'label', size = [8, 8] }",
        "columns.x = { type = 'float32', normalize = 'zscore' }",
        "columns.x = { type = 'image', size = [8, 8, 3] }",
        "columns.x = { type = 'image', size = [8, 0] }",
        "columns.x = { type = 'image', pixels = { shape = [8, 8], sep = ' ' } }",
        "columns.x = { type = 'mask', colors = ['red'] }",
        "columns.x = { type = 'file', decode = 'json.loads' }",
        "columns.x = { type = 'audio', log_mel = { window = 400, hop = 160, band = 8 } }",
    ],
)
def test_it_refuses_what_colds_refuses(text):
    with pytest.raises(colds.SchemaError):
        colds.Schema.from_toml(text)
    assert not accepts(text)
