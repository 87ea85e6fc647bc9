import pytest

from colds import DataError, SchemaError
from colds.schema.csv_options import CsvOptions
from colds.table.csv import read_lines


def test_each_item_is_one_record():
    lines = ["1, a\r\n", '2,"b\n""c"""', ","]
    assert read_lines(lines, CsvOptions()) == [["1", " a"], ["2", 'b\n"c"'], ["", ""]]


@pytest.mark.parametrize(("bad", "message"), [('1,"a', "never closed"), ("1\n2", "2 records")])
def test_a_bad_item_is_named(bad, message):
    with pytest.raises(DataError, match=message) as caught:
        read_lines(["1,a", bad], CsvOptions())
    assert caught.value.row == 1


@pytest.mark.parametrize(
    "options",
    [
        {"separator": ", "},
        {"separator": '"'},
        {"separator": ";", "escape": ";"},
        {"quote": "“"},
        {"quote": " "},
        {"quote": ","},
        {"comment": "#\n"},
        {"thousands": "."},
        {"thousands": "0"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"skip_rows": -1},
    ],
    ids=str,
)
def test_options_that_cannot_work_are_refused(options):
    with pytest.raises(SchemaError):
        CsvOptions(**options)
