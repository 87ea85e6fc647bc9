from datetime import date, datetime

import polars as pl
import pytest

import colds
from colds import DataError
from colds.table.csv import reader


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "", "9223372036854775807"], [1, -2, None, 2**63 - 1]),
        (["1", "2.5", "1e3", "-inf"], [1.0, 2.5, 1000.0, float("-inf")]),
        (["1305031102.175304"], [1305031102.175304]),
        (["True", "FALSE"], [True, False]),
        (["2020-04-03", "2021/01/31"], [date(2020, 4, 3), date(2021, 1, 31)]),
        (["2020-04-03T10:00:00+02:00"], [datetime(2020, 4, 3, 8)]),
        (["2020-04-03", "2020-04-03 10:30"], [datetime(2020, 4, 3), datetime(2020, 4, 3, 10, 30)]),
    ],
)
def test_types(write, cells, values):
    found = colds.scan(write("x,y\n" + "".join(f"{cell},0\n" for cell in cells))).collect()["x"]
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "007"],
        ["1", "+4915112345678"],
        ["1", "9223372036854775808"],
        ["0.5", "9007199254740993"],
        ["1", "1e400"],
        ["1", "1e-400"],
        ["1", "NA"],
        ["Nan", "Inf"],
        ["true", "1"],
        ["03/04/2020"],
        ["2020-02-30"],
        ["2020-04-03 10:00:00.123456789"],
        ["2020-04-03 10:00", "2020-04-03 10:00Z"],
    ],
)
def test_text_stays_where_a_type_would_lose_something(write, cells):
    path = write("x,y\n" + "".join(f"{cell},0\n" for cell in cells))
    assert colds.scan(path).collect()["x"].to_list() == cells


def test_a_late_value_decides_too(write, monkeypatch, tmp_path):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(reader, "_BYTES_A_COLUMN", 0)
    write("a,b,c,d\n" + "1,1,1,x\n" * 3000 + "1.5,1,1,\n", "0.csv")
    write("a,b,c,d\n1,01,,x\n", "1.csv")
    table = colds.scan(tmp_path).collect()
    assert table.dtypes == [pl.Float64, pl.String, pl.Int64, pl.String]
    assert table.tail(2).rows() == [(1.5, "1", 1, None), (1.0, "01", None, "x")]


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("5.1,a\n4.9,b\n", ["column_0", "column_1"], (5.1, "a")),
        ("a.jpg 1\nb.jpg 2\n", ["column_0", "column_1"], ("a.jpg", 1)),
        ("my photos/a.jpg\nmy photos/b.jpg\n", ["column_0"], ("my photos/a.jpg",)),
        ("land,2019,2020\nA,5,3\nB,1,2\n", ["land", "2019", "2020"], ("A", 5, 3)),
        ("0,1,2\n5,3,4\n", ["0", "1", "2"], (5, 3, 4)),
        ("name,city\nAna,Oslo\nBo,Oslo\n", ["name", "city"], ("Ana", "Oslo")),
        ("Survey,,\n\na,b,c\n1,2,3\n", ["a", "b", "c"], (1, 2, 3)),
        ("colour,n\n#fff,1\nred,2\n", ["colour", "n"], ("#fff", 1)),
        ("a;b\n1.234,5;1.200\n", ["a", "b"], (1234.5, 1200)),
        ("a;b\n1,234;x\n", ["a", "b"], ("1,234", "x")),
        ("a;b\n1,5;x.y\n", ["a", "b"], (1.5, "x.y")),
    ],
)
def test_the_layout_is_found(write, text, names, first):
    table = colds.scan(write(text)).collect()
    assert (table.columns, table.row(0)) == (names, first)


def test_a_title_in_one_file_costs_no_row_of_another(write):
    titled = write("2,2,cat\n0.5,1,0\n0.5,1,1\n", "a.csv")
    with pytest.raises(DataError, match="title"):
        colds.scan([titled, write("0.5,1,0\n0.5,1,1\n", "b.csv")])


@pytest.mark.parametrize("early", ["1", "0.5", "", "2020-04-03", "2020-04-03 10:00:00", "true"])
def test_the_first_rows_change_no_judgement(write, monkeypatch, early):
    late = ["007", "-01", "+3", "+1234567", " 007", "0", "-0.0", "0.0000000", "1e-400", "1e400"]
    late += ["nan", "2.5", "9007199254740993", "2020-02-30", "2020-04-03T10:00:00Z", "x"]
    names = [f"c{index}" for index in range(len(late))]
    rows = [[*names, "n"], *[[*[early] * len(late), "1"]] * 6, [*late, "1"]]
    path = write("".join(",".join(row) + "\n" for row in rows))
    at_once, inferred = colds.scan(path).collect_schema(), colds.infer(path)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 100)
    monkeypatch.setattr(reader, "_BYTES_A_COLUMN", 0)
    monkeypatch.setattr("colds.jobs.guess.profile._SAMPLES", 2)
    assert colds.scan(path).collect_schema() == at_once
    assert colds.infer(path) == inferred
