import gzip
import json
import math
import random

import polars as pl
import pytest

import colds
from colds import Column, DataError, Schema
from colds.table.formats import jsonl


def lines(*objects):
    return "".join(json.dumps(item) + "\n" for item in objects)


def test_types_come_from_the_whole_file(write):
    early = {"n": 1, "x": 1, "code": "007", "mixed": 1, "list": [1], "big": 2**70}
    late = {"x": 0.5, "mixed": "a", "list": [0.5, None], "new": {"é": True}}
    table = colds.scan(write(lines(*[early] * 2000, late), "t.jsonl")).collect()
    assert table.row(0) == (1, 1.0, "007", "1", [1.0], str(2**70), None)
    assert table.row(-1) == (None, 0.5, None, "a", [0.5, None], None, '{"é": true}')


def test_schema_rules_apply(write):
    schema = Schema({
        "n": Column("int8", default=7),
        "grid": colds.Array((2, 2), dtype="uint8"),
        "tags": colds.Label(separator="|"),
        "frames": colds.Image(),
    })  # fmt: skip
    row = {"grid": [[1, 2], [3, 4]], "tags": ["a", "b"], "frames": ["a.png"], "other": 1.5}
    text = lines(row | {"N": "3"}, row | {"N": 4.0, "tags": "c"}, row)
    table = colds.scan(write(gzip.compress(text.encode()), "t.jsonl.gz"), schema, root="/r")
    assert table.collect().rows() == [
        (n, [[1, 2], [3, 4]], tags, ["/r/a.png"], "1.5")
        for n, tags in [(3, "a|b"), (4, "c"), (7, "a|b")]
    ]


def test_a_declared_key_may_first_appear_late(write):
    path = write(lines(*[{"a": 1}] * 20_000, {"a": 1, "b": 2}), "t.jsonl")
    table = colds.scan(path, Schema({"b": Column("int8", default=0)}))
    assert table.select(pl.sum("b")).collect().item() == 2


def test_nan_as_python_writes_it(write):
    assert math.isnan(colds.scan(write(lines({"x": math.nan}), "no-ending")).collect().item())


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b'{"n": 1.5}', "whole number"),
        (b'{"n": 300}', "outside the range"),
        (b'{"n": 1e999}', "not written as a whole|outside"),
        (b'{"n": [1]}', "not a number"),
        (b"{}", "required"),
        (b'{"n": 1', "not JSON"),
        (b'{"n": 1} {"n": 2}', "not JSON"),
        (b'[{"n": 1}]', "JSON array"),
        (b'{"n": 1, "x": "\xe9"}', "not UTF-8"),
        (b'{"n": 1, "x": "\\ud800"}', "not UTF-8"),
        (b'{"n":' + b"[" * 100_000, "not JSON"),
    ],
    ids=range(11),
)
def test_errors_are_located(write, bad, message):
    path = write(b'\xef\xbb\xbf{"n": 1}\r\n\r\n{"n": 2}\r\n' + bad, "t.ndjson")
    schema = Schema({"n": "uint8"})
    with pytest.raises(DataError, match=message) as caught:
        colds.scan(path, schema).collect()
    assert (caught.value.path, caught.value.line) == (str(path), 4)
    assert colds.scan(path, schema, max_errors=1).collect()["n"].to_list() == [1, 2]


VALUES = [1, -(2**63), 2**53 + 1, 0.5, 1e-7, math.inf, "a", "é\n", "", True, None, {"k": 1}]
VALUES += [[], [1], [0.5], ["a"], [[1]]]
ODD_LINES = [
    "",
    " ",
    "{}",
    '{"a": 1} {"a": 2}',
    '{"a":\n1}',
    '{"a": 1, "a": 2}',
    "{",
    "3",
    '{"z": 0}',
]


@pytest.mark.parametrize("seed", range(30))
def test_pyarrow_and_the_exact_reading_agree(write, monkeypatch, seed):
    rng = random.Random(seed)
    usual = {key: rng.choice(VALUES) for key in "abc"}
    rows = [json.dumps(usual)] * 40
    for _ in range(rng.randint(0, 3)):
        changed = json.dumps(usual | {rng.choice("abc"): rng.choice(VALUES)})
        rows[rng.randrange(1, 40)] = rng.choice([changed, changed, rng.choice(ODD_LINES)])
    path = write(rng.choice(["\n", "\r\n", "\r"]).join(rows), "t.jsonl")
    kinds = [Column(name, nullable=True) for name in ("int64", "float64", "string")]
    kinds += [colds.Array(1, nullable=True)]
    schemas = [None, *(Schema({"a": kind}) for kind in kinds)]

    def outcome(schema):
        try:
            table = colds.scan(path, schema, max_errors=2).collect()
        except DataError as error:
            return error.line, error.column
        return table.schema, str(table.rows())

    monkeypatch.setattr(jsonl, "_START_BYTES", 100)
    monkeypatch.setattr(jsonl, "BLOCK_BYTES", 300)
    exact = list(map(outcome, schemas))
    monkeypatch.setattr(jsonl, "_FEWEST_BYTES_FOR_ARROW", 0)
    assert list(map(outcome, schemas)) == exact


def test_json_numbers_among_text_keep_their_value_under_other_marks(write):
    path = write('{"x":1.234,"a":[1.125,"2,5"]}\n{"x":"1.002,5","a":[3,4]}\n', "t.jsonl")
    schema = Schema({"x": "float64", "a": colds.Array(2)}, decimal=",", thousands=".")
    assert colds.scan(path, schema).collect().rows() == [(1.234, [1.125, 2.5]), (1002.5, [3, 4])]
