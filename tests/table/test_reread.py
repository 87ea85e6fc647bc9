import pytest

import colds
from colds import Column, Label, Loader, Schema

JOIN = "SELECT t.* FROM t JOIN t AS other USING (n)"
QUERIES = {
    "split": lambda source: colds.split(source, [0.5, 0.5])[0],
    "folds": lambda source: colds.folds(source, 2)[0][0],
    "sql": lambda source: colds.sql("SELECT * FROM t", t=source),
    "windows": lambda source: colds.windows(source, "n", 1),
    "join": lambda source: colds.split(colds.sql(JOIN, t=source), [0.5, 0.5])[0],
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
@pytest.mark.parametrize(
    ("text", "schema"),
    [
        ("x;n\n1.234;1\n2.000;2\n", Schema({"x": "float64"}, decimal=",", thousands=".")),
        ("x,n\n1.10,1\n1.1,2\n", Schema({"x": Label(classes=["1.1", "1.10"])})),
        ("x,n\n1.50,1\n2.5,2\n", Schema({"x": "string"})),
        ("x,n\n2020-01-02,1\n2020-03-04,2\n", Schema({"x": Column("date", format="%Y-%d-%m")})),
        ("x,n\n1,1\n2,2\n3,3\n", Schema({"x": "int8"}, skip_footer=1)),
    ],
)
def test_a_schema_refuses_a_query_that_read_its_file_otherwise(write, query, text, schema):
    path = write(text)
    with pytest.raises(colds.SchemaError, match=r"'x'.*colds.scan\(file, schema\)"):
        Loader(query(path), schema)
    whole = Loader(path, schema).peek()["x"].tolist()
    assert set(Loader(query(colds.scan(path, schema)), schema).peek()["x"].tolist()) <= set(whole)


@pytest.mark.parametrize("options", [{}, {"comment": "#", "na": ["?"]}])
def test_a_query_that_read_the_same_values_is_taken(write, options):
    path = write("a,b,c,d,e\n1.0,True,2020-01-02,0.25,7\n2.0,False,2020-01-03,1.5,8\n")
    kinds = {"a": Label(), "b": Label(), "c": "date", "d": "float32", "e": "string"}
    schema = Schema(kinds, **options).fit(path)
    direct, queried = (Loader(source, schema).peek() for source in (path, QUERIES["sql"](path)))
    assert repr(direct) == repr(queried)
