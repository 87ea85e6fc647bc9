"""Tables as people save them: the right rows, or an error that says where and why."""

import bz2
import csv
import gzip
import itertools
import json
import lzma
import pickle
import unicodedata
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import colds
from colds import Column, DataError, Schema
from colds.table.csv import reader, start, stream

SCHEMA = Schema({"id": "int32", "café": "string", "score": "float32", "ok": "bool"})
CLEAN = "id,café,score,ok\n1,Zoë,0.5,true\n2,Bo b,2,false\n"
ROWS = [(1, "Zoë", 0.5, True), (2, "Bo b", 2.0, False)]
HEADER = "id,café,score,ok\n"
GOOD = "1,a,1,true\n"


def rows(source, schema=SCHEMA, **options):
    return colds.scan(source, schema, **options).select(list(schema)).collect().rows()


def failure(source, schema=SCHEMA, query=lambda table: table):
    with pytest.raises(DataError) as caught:
        query(colds.scan(source, schema)).collect()
    return caught.value


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(reader, "_BYTES_A_COLUMN", 0)


SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "UTF-8 mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case and spaces": CLEAN.replace("id,café", " ID , CAFÉ"),
    "header form": CLEAN.replace("café", unicodedata.normalize("NFD", "café")),
    "order and extras": "ok,x,score,café,id,\ntrue,,0.5,Zoë,1,note\nfalse,y,2,Bo b,2,\n",
    "blank rows": "\n" + CLEAN.replace("\n", '\n\n , ,,\n"","","",""\n,\n'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "1,Zoë,0.5,true,\n2,Bo b,2,false,\n",
    "trailing separator in header": CLEAN.replace("ok\n", "ok,\n"),
    "spaces": CLEAN.replace(",", " ,\t").replace("Zoë", "\u00a0Zoë"),
    "spaces round quotes": CLEAN.replace("Bo b", ' "Bo b" '),
    "other spellings": HEADER + "1.0,Zoë,5e-1,YES\n+2,Bo b,2.,0\n",
    "title": "Survey, 2024\n\n" + CLEAN,
    "padded title": "Survey;;;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "bzip2": bz2.compress(CLEAN.encode("utf-16")),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_same_rows_however_the_file_was_saved(write, way):
    assert rows(write(SAVED[way], "TABLE.CSV")) == ROWS


BAD = {
    "short row": ("2,b,1\n" + GOOD, "ok", "3 fields where the header has 4"),
    "long row": ("2,b,1,234,true\n", None, "5 fields.*1,234"),
    "short beside long": ("2,b,1\n3,c,1,true,x\n", "ok", "3 fields"),
    "lone trailing separator": ("2,b,1,5,\n", None, "5 fields"),
    "cut last line": ("2,b", "score", "cut off"),
    "unclosed quote": ('2,b,1,"true\n' + GOOD, None, "never closed"),
    "quote closed by a later one": ('2,"b,1,true\n3,"c",1,true\n', None, "not closed where"),
    "backslash escape": ('2,"a \\"b\\"",1,true\n', None, "set escape"),
    "repeated header": (HEADER + GOOD, None, "repeats the header"),
    "other encoding": (b"2,caf\xe9,1,true\n", None, "not UTF-8.*encoding="),
}


@pytest.mark.parametrize("query", [pl.all(), pl.col("id"), pl.len()], ids=str)
@pytest.mark.parametrize("fault", BAD)
def test_a_bad_record_is_located_whatever_is_selected(write, fault, query):
    text, column, message = BAD[fault]
    path = write(
        (HEADER + GOOD * 2).encode() + (text if isinstance(text, bytes) else text.encode())
    )
    with pytest.raises(DataError, match=message) as caught:
        colds.scan(path, SCHEMA).select(query).collect()
    assert (caught.value.path, caught.value.line, caught.value.column) == (str(path), 4, column)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bad", ["abc,a,1,true", "1,a"])
def test_lines_are_right_far_into_a_file_with_quoted_breaks(write, small_blocks, end, bad):
    text = HEADER + (GOOD * 9 + '2,"two\nlines",1,true\n') * 500 + "\n" + bad + "\n" + GOOD
    path = write(gzip.compress(text.replace("\n", end).encode()), "table.csv.gz")
    assert failure(path).line == 1 + 11 * 500 + 2


@pytest.mark.parametrize("long", ["1,a,1,true,", "1,a,1,true,x", '1,a,1,true,""', "x,a,1,true,"])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_long_row_does_not_hide_a_short_one(write, long, order, end):
    records = [(long, "1,a,1", GOOD.strip())[index] for index in order]
    path = write(end.join([HEADER.strip(), *records, ""]))
    schema = Schema(dict.fromkeys(SCHEMA, "string"))
    assert rows(path, schema, max_errors=2) == [("1", "a", "1", "true")]


def test_stray_quotes_are_text(write):
    path = write(HEADER + '1,5" disk,1,true\n2,x,1,true\n3,3" disk,1,true\n')
    assert [row[1] for row in rows(path)] == ['5" disk', "x", '3" disk']
    assert colds.scan(path, SCHEMA).select("id").collect()["id"].to_list() == [1, 2, 3]


def test_text_that_starts_like_a_zlib_stream_is_text(write):
    assert rows(write("f,n\nx^2,1\n"), Schema({"f": "string", "n": "int8"})) == [("x^2", 1)]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a b\n 1 \t 'x y'\n", {"separator": "whitespace", "quote": "'"}, "x y"),
        ('a,b\n1,"x\n', {"quote": ""}, '"x'),
        ('a,b\n1,"\\"x\\" C:\\data"\n', {"escape": "\\"}, '"x" C:\\data'),
        ('#"\na,b\n# 5" disk\n1,#x\n', {"comment": "#"}, "#x"),
        ('a,"b\na,b\n1,x\nsum\n1,2,3\n\n', {"skip_rows": 1, "skip_footer": 2}, "x"),
        ("a,b\n1,€\n".encode("cp1252"), {"encoding": "cp1252"}, "€"),
        ("a§b\n1§x,y\n", {"separator": "§"}, "x,y"),
        ("a,b\n1,NA\n", {}, "NA"),
        ("a,b\n1,NA\n", {"na": ["NA"]}, None),
        ("a,b\n1\n", {"short_rows": "pad"}, None),
        ("1;x\n", {"header": False}, "x"),
    ],
)
def test_options(write, text, options, expected):
    schema = Schema({"a": "int8", "b": Column("string", nullable=True)}, **options)
    assert rows(write(text), schema) == [(1, expected)]


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (CLEAN.replace("score", "scores"), 1, "no column 'score'. Did you mean 'scores'"),
        ("Title\n" + CLEAN.replace("ok", "ok,ok"), 2, "more than once"),
        (GOOD * 2, 1, "header=false"),
        (CLEAN.encode("cp1252"), 1, "encoding='cp1252'"),
        (CLEAN.encode("utf-16-le"), 1, "utf-16-le"),
        (CLEAN.encode("utf-16") + b"\x00\xd8a\x00", 4, "bytes that are not"),
        (b"PK\x03\x04\x14\x00", None, "Excel workbook"),
        (b"", None, "no header"),
        (gzip.compress(CLEAN.encode())[:-9], None, "cut off"),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-5], None, "cut off"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(write, content, line, message):
    error = failure(write(content))
    assert error.line == line
    assert message in str(error)


def test_headerless_mistakes_name_the_way_out(write):
    schema = Schema({"a": "string", "b": "string", "y": "string"}, target="y", header=False)
    assert "is a header" in str(failure(write("A,B,Y\n1,2,3\n"), schema))
    assert "schema.drop('y')" in str(failure(write("1,2\n"), schema))
    assert "feature=False" in str(failure(write("1,2,3,4\n"), schema))
    assert "separator='whitespace'" in str(failure(write("1 2 3\n"), schema))
    assert rows(write(""), schema) == []


def test_a_cell_that_spells_a_name_is_no_header(write):
    error = failure(write("x,y\nb,1\nc,2\n"), Schema({"b": "string"}))
    assert (error.line, error.column) == (1, "b")


def test_max_errors_skips_the_same_rows_for_every_query(write, caplog):
    path = write(HEADER + GOOD + "2,b\n3,c,x,true\n4,d,1,true\n")
    table = colds.scan(path, SCHEMA, max_errors=2)
    assert table.select("id").collect()["id"].to_list() == [1, 4]
    assert ["line 3" in caplog.messages[0], "line 4" in caplog.messages[1]] == [True, True]
    assert table.select(pl.len()).collect().item() == 2
    with pytest.raises(DataError, match="line 4"):
        rows(path, max_errors=1)


def test_a_late_spelling_does_not_change_other_rows(write, small_blocks):
    schema = Schema({"n": Column("int16", na=["?"], default=-1), "x": "float32"})
    path = write("n,x\n" + "1, 0.1\n" * 2000 + "?,0.1 \n3.0,0.1\n" + "1, 0.1\n" * 2000)
    table = colds.scan(path, schema).collect()
    assert table["n"].to_list() == [1] * 2000 + [-1, 3] + [1] * 2000
    assert table["x"].n_unique() == 1


def test_rows_are_counted_without_reading_a_column(write):
    for path in (write("a\n1\n2\n"), write('{"a": 1}\n{"a": 2}\n', "t.jsonl")):
        table = colds.scan(path, Schema({"a": "int8", "one": Column("int8", expr="1")}))
        assert table.select(pl.len()).collect().item() == 2
        assert table.select("one").collect()["one"].to_list() == [1, 1]


def test_undeclared_columns_follow_as_text(write):
    table = colds.scan(write("x,id\n 007 ,1\n,2\n"), Schema({"id": "int8"})).collect()
    assert table.to_dict(as_series=False) == {"id": [1, 2], "x": ["007", None]}


def test_names_that_look_like_patterns_are_names(write):
    path = write("^a$,*,^b$\n 1 ,x ,\n,y, z\n")
    expected = {"^a$": [1, None], "*": ["x", "y"], "^b$": [None, "z"]}
    for schema in (None, colds.infer(path), Schema({"^a$": Column("int8", nullable=True)})):
        assert colds.scan(path, schema).collect().to_dict(as_series=False) == expected


def test_shards_are_read_in_natural_order(write, tmp_path):
    for number in (10, 2, 1):
        write(HEADER + f"{number},a,1,true" + "\n" * (number % 3), f"part-{number}.csv")
    write("café;id;ok;score\na;3;true;1\n", "part-3.csv")
    write(HEADER, "part-4.csv")
    write("", "_SUCCESS")
    assert [row[0] for row in rows(tmp_path)] == [1, 2, 3, 10]


@pytest.mark.parametrize("bad", ["x,a,1,true\n", "1,a\n", '1,a,1,"true\n', HEADER])
def test_an_error_in_a_shard_names_that_shard(write, tmp_path, bad):
    write(HEADER + '1,"a\nb",1,true\n\n', "0.csv")
    path = write(HEADER + GOOD + bad, "1.csv")
    write(HEADER + ('x"\n' if '"' in bad else GOOD), "2.csv")
    error = failure(tmp_path)
    assert (error.path, error.line) == (str(path), 3)


def test_a_scan_can_be_pickled_and_run_twice(write):
    source = reader.CsvReader(str(write(CLEAN)), colds.table.match.expected_of(SCHEMA))
    copy = pickle.loads(pickle.dumps(source))
    for _ in range(2):
        assert [parse().frame.height for parse in copy.blocks({})] == [2]


@pytest.mark.parametrize("long", ["x" * 300_000, '"' + "x\n" * 150_000], ids=["line", "quote"])
def test_a_record_past_the_limit_is_refused(write, monkeypatch, small_blocks, long):
    monkeypatch.setattr(stream, "LONGEST_RECORD", 100_000)
    error = failure(write(HEADER + GOOD + "2," + long + "\n"))
    assert (error.line, "longer than the limit" in str(error)) == (3, True)


def test_columns_past_the_limit_are_refused(write):
    assert "more columns than" in str(failure(write("a," * (start.MOST_COLUMNS + 5) + "\n")))


def test_a_very_wide_table(write):
    schema = Schema({"pixels": colds.Array(30_000, dtype="uint8")}, header=False)
    values = [index % 251 for index in range(30_000)]
    assert rows(write((",".join(map(str, values)) + "\n") * 2), schema) == [(values,)] * 2


def test_csv_spectrum(data):
    paths = sorted((data / "csv/spectrum/csvs").iterdir())
    for path in paths:
        expected = json.loads((data / f"csv/spectrum/json/{path.stem}.json").read_bytes())
        schema = Schema(dict.fromkeys(expected[0], Column("string", default="")))
        assert colds.scan(path, schema).collect().to_dicts() == expected, path
    assert len(paths) == 11


def test_real_encodings(data):
    for path in (data / "csv/encodings").iterdir():
        assert colds.scan(path).collect().rows() == [(1, 2, "3"), (4, 5, "ʤ")]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("titanic.csv", {}),
        ("iris_cr_only.csv", {}),
        ("beijing_pm25.csv", {"keep_default_na": False}),
        ("AirQualityUCI.csv", {"sep": ";", "decimal": ",", "usecols": range(15)}),
        ("tum_rgb.txt", {"sep": " ", "header": None, "comment": "#"}),
        ("tum_associations.txt", {"sep": " ", "header": None}),
    ],
)
def test_real_files_agree_with_pandas(data, name, options):
    path = data / "csv/wild" / name
    theirs = pd.read_csv(path, **options).dropna(how="all")
    expected = pl.from_pandas(theirs.rename(columns=str))
    trimmed = expected.with_columns(pl.col(pl.String).str.strip_chars())
    assert colds.scan(path).collect().rows() == trimmed.rows()


def test_real_windows_file_with_short_rows(data):
    path = data / "csv/wild/bikes_cp1252.csv"
    columns = {"Date": Column("date", format="%d/%m/%Y"), "Côte-Sainte-Catherine": "int32"}
    assert "encoding=" in str(failure(path, Schema(columns)))
    assert "short_rows='pad'" in str(failure(path, Schema(columns, encoding="cp1252")))
    with open(path, encoding="cp1252", newline="") as file:
        records = list(csv.reader(file, delimiter=";"))[1:]
    expected = [(date(*map(int, row[0].split("/")[::-1])), int(row[3])) for row in records]
    assert rows(path, Schema(columns, encoding="cp1252", short_rows="pad")) == expected


def test_real_parquet_agrees_with_pyarrow(data):
    for path in (data / "parquet/apache").glob("*.parquet"):
        assert colds.scan(path).collect().equals(pl.DataFrame(pq.read_table(path))), path


def test_shards_may_order_an_arrays_columns_differently(write):
    shards = [write("f,g\n1,2\n", "a.csv"), write("g,f\n2,1\n", "b.csv")]
    table = colds.scan(shards, Schema({"x": colds.Array(2)})).collect()
    assert table["x"].to_list() == [[1, 2], [1, 2]]


def test_a_row_of_missing_cells_stays_where_none_is_required(write):
    schema = Schema({"x": Column(nullable=True), "y": Column(valid=True)})
    rows = colds.scan(write("x,y\n1,2\n,\n3,4\n"), schema).collect().rows()
    assert rows == [(1, 2), (None, None), (3, 4)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n", "\r"])
def test_a_blank_line_is_a_missing_cell_of_the_only_column(write, end):
    path = write("x\n1\n\n2\n\n\n".replace("\n", end))
    nullable = Schema({"x": Column(nullable=True)})
    assert colds.scan(path, nullable).collect()["x"].to_list() == [1, None, 2]
    assert colds.scan(path, Schema({"x": "int8"})).collect()["x"].to_list() == [1, 2]


def test_shards_that_start_alike_may_differ_below_the_header(write, tmp_path):
    for name, rows in enumerate(["1,2\n", "3,4,\n5,6,\n", "", "\n7,8\n# no\n", "9"]):
        write("a,b\n" + rows, f"{name}.csv")
    schema = Schema({"a": "int8", "b": "int8"}, comment="#")
    rows = colds.scan(tmp_path, schema, max_errors=1).collect().rows()
    assert rows == [(1, 2), (3, 4), (5, 6), (7, 8)]
    with pytest.raises(DataError, match=r"4\.csv, line 2.*cut off"):
        colds.scan(tmp_path, schema).collect()
