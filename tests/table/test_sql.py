import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import colds
from colds.schema.sql_text import with_float_literals

PEOPLE = pl.DataFrame({"name": ["Ada", "Bo 1.5", None], "pixel": [1, 128, 255]})


@pytest.mark.parametrize(
    "query",
    [
        "SELECT name, age FROM t WHERE age > 60.5 AND sex = 'male' ORDER BY 1",
        "SELECT pclass, sex, count(*) AS n, avg(age) AS years, sum(fare) AS paid, "
        "count(cabin) AS c FROM t GROUP BY pclass, sex HAVING count(*) > 80 ORDER BY pclass, sex",
        "SELECT sibsp / 255.0 AS a, parch * 1.0 / pclass AS b, parch / pclass AS c FROM t",
        "SELECT CASE WHEN age < 18 THEN 'child' WHEN age IS NULL THEN '?' ELSE 'adult' END AS a, "
        "coalesce(age, 29.5) AS years, upper(embarked) AS port FROM t",
        "SELECT a.name, b.name AS other FROM t a JOIN t b ON a.ticket = b.ticket "
        "WHERE a.name < b.name ORDER BY 1, 2",
        "WITH m AS (SELECT pclass, avg(fare) AS mean FROM t GROUP BY pclass) "
        "SELECT name, fare - mean AS extra FROM t LEFT JOIN m USING (pclass) ORDER BY 1",
        "SELECT name, rank() OVER (PARTITION BY pclass ORDER BY fare DESC) AS r FROM t "
        "ORDER BY 1 LIMIT 50",
        "SELECT DISTINCT embarked FROM t WHERE name LIKE '%Mrs.%' ORDER BY embarked",
        "SELECT count(*) AS n FROM t WHERE fare = 7.8958 OR fare IN (8.05, 7.925)",
    ],
)
def test_results_agree_with_duckdb(data, query):
    titanic = data / "csv/wild/titanic.csv"
    with duckdb.connect() as connection:
        # colds trims text, and two of the names end in a space.
        connection.read_csv(str(titanic)).select("* REPLACE (trim(name) AS name)").create_view("t")
        expected = connection.sql(query).pl()
    assert expected.height > 0
    result = colds.sql(query, t=titanic).collect()
    assert_frame_equal(result, expected, check_dtypes=False, rel_tol=1e-6, abs_tol=1e-5)


def test_a_table_is_anything_that_scan_takes(write):
    tables = {
        "query": write("pixel,shade\n1,dark\n255,light\n"),
        "frame": PEOPLE,
        "lazy": PEOPLE.lazy(),
        "arrow": PEOPLE.to_arrow(),
    }
    joins = " ".join(f"JOIN {name} USING (pixel)" for name in ["frame", "lazy", "arrow"])
    result = colds.sql(f"SELECT shade FROM query {joins} ORDER BY shade", **tables)
    assert result.collect()["shade"].to_list() == ["dark", "light"]


def test_dividing_by_a_number_with_a_point_gives_exact_floats():
    result = colds.sql("SELECT pixel / 255.0 AS x FROM t", t=PEOPLE).collect()["x"].to_numpy()
    assert result.tolist() == pytest.approx([1 / 255, 128 / 255, 1.0], rel=1e-15)


def test_narrow_integers_do_not_wrap():
    table = pl.DataFrame({"i": [2**30] * 4, "u": [200] * 4}, schema={"i": pl.Int32, "u": pl.UInt8})
    result = colds.sql("SELECT sum(i) AS a, max(u + u) AS b, min(u - 201) AS c FROM t", t=table)
    assert result.collect().row(0) == (2**32, 400, -1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5+.5*2.", "1.5e0+.5e0*2.e0"),
        ("1.5e3, 2.E-1, .5e+2, 1e3, 12", None),
        ("t1.x2, \"1.5\", 'it''s 1.5', `2.5`, $$1.5$$, E'\\'1.5'", None),
        ("-- it's 1.5\n2.5 /* 3.5' */ 4.5", "-- it's 1.5\n2.5e0 /* 3.5' */ 4.5e0"),
    ],
)
def test_only_numbers_with_a_point_are_respelled(text, expected):
    assert with_float_literals(text) == (expected or text)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT pixle FROM people", r"Did you mean 'pixel'.*people\(name, pixel\)"),
        ("SELECT * FROM peple", "Did you mean 'people'"),
        ("SELEC 1", "SELEC"),
        ("SELECT name + pixel FROM people", "cannot run"),
        ("", "cannot run"),
    ],
)
def test_a_wrong_query_is_refused_at_once(query, message):
    with pytest.raises(colds.SchemaError, match=message):
        colds.sql(query, people=PEOPLE)


def test_a_query_reaches_no_file(write, tmp_path):
    secret, copy = write("a\n1\n"), tmp_path / "copy.csv"
    for query in (f"SELECT * FROM read_csv('{secret}')", f"COPY people TO '{copy}'"):
        with pytest.raises(colds.SchemaError):
            colds.sql(query, people=PEOPLE)
    assert not copy.exists()


def test_bad_data_stays_a_data_error(write):
    table = colds.scan(write("a\n1\nx\n"), colds.Schema({"a": "int32"}))
    with pytest.raises(colds.DataError) as caught:
        colds.sql("SELECT sum(a) FROM t", t=table).collect()
    assert caught.value.line == 3


def test_half_floats_do_not_overflow_in_a_sum():
    ones = pl.DataFrame({"a": [1.0] * 100_000}).cast(pl.Float16)
    assert colds.sql("SELECT sum(a) FROM t", t=ones).collect().item() == 100_000


@pytest.mark.parametrize("query", ["SELECT * FROM t WHERE a = '1'", "SELECT upper(a) FROM t"])
def test_a_wrong_type_is_refused_at_the_call(query):
    with pytest.raises(colds.SchemaError, match="i64"):
        colds.sql(query, t={"a": [1]})
