import json
from pathlib import Path

import numpy as np
import pytest

import colds
from colds import Column, DataError, Schema, SchemaError

CASES = json.loads(Path(__file__).with_name("decode_csv_tensorflow.json").read_text())


def outcome(write, default, line):
    default = (
        np.array([], default.replace("string", "str")) if isinstance(default, str) else default
    )
    schema = Schema.from_record_defaults(["first", "cell"], [[0], default])
    try:
        value = colds.scan(write(f"1,1\n{line}\n"), schema).collect()["cell"][1]
    except DataError as error:
        assert error.line == 2
        return "refused"
    return f"{schema['cell'].dtype} {value!r}"


def departure(default, line, theirs):
    """What colds gives instead, where it differs on purpose."""
    cell = line[2:]
    dtype = next(o for d, text, o in CASES if (d, text) == (default, "1,1")).split()[0]
    if cell == " ":  # trimmed, and so empty
        return next(o for d, text, o in CASES if (d, text) == (default, "1,"))
    if dtype == "string":
        return {" 12 ": "string '12'", 'a"b': "string 'a\"b'"}.get(cell, theirs)
    if dtype.startswith("int"):
        return {"3.0": f"{dtype} 3", "5.": f"{dtype} 5"}.get(cell, theirs)
    overflows = cell == "1e40" and dtype == "float32"
    return "refused" if overflows or cell == "0x10" else theirs


@pytest.mark.parametrize(("default", "line", "theirs"), CASES)
def test_agrees_with_tensorflow(write, default, line, theirs):
    assert outcome(write, default, line) == departure(default, line, theirs)


def test_defaults_in_every_form():
    defaults = [0, 0.0, b"x", np.int64, [np.float64(1)], np.array([2], "int64"), str, float]
    assert list(Schema.from_record_defaults(list("abcdefgh"), defaults).columns.values()) == [
        Column("int32", default=0),
        Column("float32", default=0.0),
        Column("string", default="x"),
        Column("int64"),
        Column("float64", default=1.0),
        Column("int64", default=2),
        Column("string"),
        Column("float32"),
    ]


@pytest.mark.parametrize(
    ("names", "defaults", "message"),
    [
        (["a"], [[1, 2]], "not a record default"),
        (["a"], [[True]], "not a record default"),
        (["a"], [None], "not a record default"),
        (["a", "b"], [[0]], "2 names and 1"),
        (["a", "a"], [[0], [0]], "more than once"),
        ("ab", [[0], [0]], "list of column names"),
    ],
)
def test_wrong_arguments(names, defaults, message):
    with pytest.raises(SchemaError, match=message):
        Schema.from_record_defaults(names, defaults)


def test_a_row_of_separators_is_data_only_when_every_column_has_a_default(write):
    path = write("1,x\n,\n\n2,y\n")
    filled = Schema.from_record_defaults(["a", "b"], [[7], ["none"]])
    assert colds.scan(path, filled).collect().rows() == [(1, "x"), (7, "none"), (2, "y")]
    required = Schema.from_record_defaults(["a", "b"], [np.int32, ["none"]])
    assert colds.scan(path, required).collect().rows() == [(1, "x"), (2, "y")]
