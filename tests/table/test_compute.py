import polars as pl
import pytest

import colds
from colds import Column, Schema


@pytest.mark.parametrize(
    ("dtype", "expr", "expected"),
    [("int8", "a * 2", 200), ("uint8", "a - b", -20), ("int8", pl.col("a") + pl.col("b"), 220)],
)
def test_narrow_integers_do_not_wrap(dtype, expr, expected):
    schema = Schema({"a": dtype, "b": dtype, "c": Column("int32", expr=expr)})
    assert colds.parse("100,120", schema)["c"].tolist() == [expected]


@pytest.mark.parametrize("expr", ["a + b", "a > b", "case when b <= a then 1 else 0 end"])
def test_undeclared_text_is_not_added_or_ranked(write, expr):
    with pytest.raises(colds.SchemaError, match="not declared"):
        colds.scan(write("a,b\n10,9\n"), Schema({"c": Column(expr=expr)})).collect()


def test_undeclared_text_can_be_joined_and_matched(write):
    schema = Schema({"c": Column("string", expr="a || b"), "d": colds.Bool(expr="a = b")})
    table = colds.scan(write("a,b\n10,9\n"), schema).select("c", "d")
    assert table.collect().rows() == [("109", False)]
