"""Wrong calls and tables that the manual says are refused, each with its cause."""

import numpy as np
import polars as pl
import pytest

import colds
from colds import Array, Column, Loader, Schema, features, parse, scan

TABLE = {"a": [1, 2], "w": [0, 0]}
A = Schema({"a": "int8"})

WRONG_CALLS = {
    "dict of names": lambda: Schema(["a"]),
    "must be a table": lambda: Schema.from_toml("columns = 1"),
    "needs a shape": lambda: Array(),
    "not both": lambda: Array(columns=["a"], separator=" "),
    "needs 3 columns": lambda: Array(3, columns=["a"]),
    "never be false": lambda: Column(default=1, valid=True),
    "keep one": lambda: Column(default=1, impute="mean"),
    "no effect": lambda: Column(mean=1),
    "for a date": lambda: Column(format="%Y"),
    "SQL text or": lambda: Column(expr=len),
    "is not a number": lambda: Column(default=np.arange(2)),
    "path and expr": lambda: colds.File(path="{a}", expr="a"),
    "Without a preset": lambda: colds.Audio(
        sample_rate=16000, log_mel={"window": 8, "hop": 8}, examples=True
    ),
    "still need": lambda: Schema({"a": Column(normalize="minmax")}).decode("a", [0]),
    "see Schema.load": lambda: scan(TABLE, "schema.toml"),
    "must be a Schema": lambda: parse("1", "schema.toml"),
    "sources is empty": lambda: scan([]),
    "A source is": lambda: scan(np.eye(2)),
    "shift pairs": lambda: scan(TABLE, beside=[({"b": [1, 2]}, None)], max_errors=1),
    "both have a column": lambda: scan(TABLE, beside=[({"a": [1, 2]}, None)]),
    "needs a schema": lambda: features(TABLE),
    "Two features": lambda: features(
        {"a": [1], "a=1": [1]}, Schema({"a": colds.Label(classes=[1], one_hot=True), "a=1": "int8"})
    ),
    "no batch form": lambda: Loader({"a": [{"b": 1}]}),
    "would enter a batch": lambda: Loader(TABLE, Schema({"a": Column(feature=False)})),
    "adds row_valid": lambda: Loader({"row_valid": [1]}, last="pad"),
    "one class a row": lambda: Loader(TABLE, A, weights="balanced"),
    "augment needs": lambda: Loader(
        {"a": [b""]}, Schema({"a": colds.File()}), augment=[colds.RandomFlip()]
    ),
    "must return a dict": lambda: Loader(TABLE, A, transform=lambda row, _: row["a"]).peek(),
    "several shapes": lambda: Loader(
        TABLE, A, transform=lambda row, _: {"a": np.zeros(row["a"])}
    ).peek(),
    "not a Loader's state": lambda: Loader(TABLE, A).load_state_dict({}),
}

BAD_DATA = {
    "all weights are 0": lambda: Loader(TABLE, A, weights="w"),
    "no rows": lambda: Loader(pl.DataFrame(TABLE).clear(), A).peek(),
    "2 files": lambda: scan(TABLE, beside=[([{"b": [1]}, {"b": [2]}], None)]),
    "all lines or all dicts": lambda: parse(["1", {"a": 1}], A),
    "value 2: 'x'": lambda: parse({"a": "1 x"}, Schema({"a": Array(2, separator=" ")})),
    "has 3 values": lambda: parse({"a": "1 2 3"}, Schema({"a": Array(2, separator=" ")})),
    "decimal mark": lambda: parse({"a": "1,5"}, Schema({"a": "float32"})),
    "time of day": lambda: parse({"a": "2020-01-02 10:00"}, Schema({"a": "date"})),
    "is neither true": lambda: parse("2", Schema({"a": "bool"})),
    "no sample rate": lambda: parse({"a": np.zeros(9)}, Schema({"a": colds.Audio(duration=1)})),
    "int16, float32": lambda: parse({"a": np.zeros(9, "u1")}, Schema({"a": colds.Audio()})),
    "complex": lambda: parse({"a": np.array([1j])}, Schema({"a": colds.File(dtype="float32")})),
    "row 1, column 'a'": lambda: parse(
        [{"a": np.ones(1)}, {"a": b""}], Schema({"a": colds.File()})
    ),
}


@pytest.mark.parametrize("message", WRONG_CALLS)
def test_a_wrong_call(message):
    with pytest.raises(colds.SchemaError, match=message):
        WRONG_CALLS[message]()


@pytest.mark.parametrize("message", BAD_DATA)
def test_bad_data(message):
    with pytest.raises(colds.DataError, match=message):
        BAD_DATA[message]()
