from datetime import date, datetime

import polars as pl
import pytest

import colds
from colds import Column, DataError, Schema, SchemaError


def read(write, kind, cell, **csv):
    path = write(f"x\tother\n{cell}\t0\n")
    return colds.scan(path, Schema({"x": kind}, **csv)).collect()["x"].item()


@pytest.mark.parametrize(
    ("kind", "cell", "csv", "value"),
    [
        ("int8", "3.00", {}, 3),
        ("uint8", "-0", {}, 0),
        ("int64", "9007199254740993.0", {}, 2**53 + 1),
        ("uint64", "18446744073709551615", {}, 2**64 - 1),
        ("float32", "\u22123.5", {}, -3.5),
        ("float32", "-Inf", {}, float("-inf")),
        ("float16", "60000", {}, 60000),
        ("float64", "1.234,5", {"decimal": ",", "thousands": "."}, 1234.5),
        ("int32", "1.234", {"decimal": ",", "thousands": "."}, 1234),
        ("int32", "1\u202f234", {"thousands": " "}, 1234),
        ("int32", "1,234", {"thousands": ","}, 1234),
        (Column(na=[-200], nullable=True), "-200,0", {"decimal": ","}, None),
        (Column(na=[-999.9], default=1), "-999.9", {}, 1),
        (Column("uint8", na=[-1], default=0), "-1", {}, 0),
        (Column("string", na=["?"], default="none"), " ? ", {}, "none"),
        (Column("string", default="none"), '""', {}, "none"),
        ("date", "2020/4/3", {}, date(2020, 4, 3)),
        (Column("date", format="%d/%m/%Y"), "03/04/2020", {}, date(2020, 4, 3)),
        (Column("date", format="%Y%m%d"), "20200403", {}, date(2020, 4, 3)),
        ("datetime", "2020-04-03T10:00:01.5", {}, datetime(2020, 4, 3, 10, 0, 1, 500_000)),
        ("datetime", "2020-04-03 10:00:00-01:30", {}, datetime(2020, 4, 3, 11, 30)),
        ("datetime", "2020-04-03T10:00Z", {}, datetime(2020, 4, 3, 10)),
    ],
)
def test_values(write, kind, cell, csv, value):
    assert read(write, kind, cell, **csv) == value


@pytest.mark.parametrize(
    ("kind", "cell", "csv", "message"),
    [
        (Column("int32", default=0), "abc", {}, "'abc' is not a number"),
        ("int32", "3.5", {}, "whole number"),
        ("uint8", "300", {}, "'300' is outside the range of uint8"),
        ("uint8", "-1", {}, "outside the range"),
        ("int64", "9223372036854775808", {}, "outside the range"),
        ("float32", "1e40", {}, "outside the range of float32"),
        ("float16", "70000", {}, "outside the range of float16"),
        ("float64", "1e400", {}, "outside the range"),
        ("float32", "1,234", {}, "decimal and thousands"),
        ("float32", "1.234", {"decimal": ","}, "decimal and thousands"),
        ("float32", "1,23", {"thousands": ","}, "decimal and thousands"),
        ("string", "", {}, "required"),
        ("float32", "?", {"na": ["?"]}, "means missing"),
        ("date", "03/04/2020", {}, "day-first or month-first"),
        (Column("date", format="%d/%m/%Y"), "03/04/20", {}, "in the format"),
        ("date", "2020-02-30", {}, "not a date"),
        ("date", "2020-04-03 10:00", {}, "time of day"),
    ],
)
def test_refusals(write, kind, cell, csv, message):
    with pytest.raises(DataError, match=message) as caught:
        read(write, kind, cell, **csv)
    assert (caught.value.line, caught.value.column) == (2, "x")


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("uint8", [1, 300]),
        ("int32", [1.0, 1.5]),
        ("int32", [1.0, float("nan")]),
        ("float32", [1.0, 1e40]),
    ],
)
def test_typed_tables_follow_the_same_rules(dtype, values):
    with pytest.raises(DataError) as caught:
        colds.scan(pl.DataFrame({"x": values}), Schema({"x": dtype})).collect()
    assert (caught.value.row, caught.value.column) == (1, "x")


def test_a_default_must_fit():
    with pytest.raises(SchemaError, match="outside the range"):
        Column("uint8", default=-1)
