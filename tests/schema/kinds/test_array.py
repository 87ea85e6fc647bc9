import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colds
from colds.schema import pixel_text


def read(source, kind):
    return colds.scan(source, colds.Schema({"id": "int8", "x": kind})).collect()["x"].to_list()


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,x\n1,1 2 3 4\n", {"separator": " "}),
        ("id,x\n1, 1  2 3.0 4 \n", {"separator": " "}),
        ('id,x\n1,"1, 2, 3, 4"\n', {"separator": ","}),
        ("id,a,b,c,d,note\n1,1,2,3,4,x\n", {}),
        ("p0,p1,p2,p3,id\n1,2,3,4,1\n", {}),
        ("id,index,p0,p1,p2,p3\n1,9,1,2,3,4\n", {}),
        ("id,D,c,b,a\n1,4,3,2,1\n", {"columns": list("abcd")}),
        ("id,a,b,c,d\n1,1,,3,4\n", {"default": 2}),
        ("id,x\n1,1 ? 3 4\n", {"default": 2, "na": ["?"], "separator": " "}),
        ("id,x\n1,1 255 3 4\n", {"default": 2, "na": [255], "separator": " "}),
    ],
)
def test_every_form_gives_the_same_and_reads_again(write, text, options, dtype):
    kind = colds.Array((2, 2), dtype=dtype, **options)
    once = colds.scan(write(text), colds.Schema({"id": "int8", "x": kind}))
    assert once.collect()["x"].to_list() == read(once, kind) == [[[1, 2], [3, 4]]]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1 2 3", "has 3 values.*needs 4"),
        ("1 2 3 4 5", "has 5 values"),
        ("1 2 256 4", "value 3: '256'"),
        ("", "required"),
    ],
)
def test_a_bad_cell_is_located(write, cell, message):
    path = write(f"id,x\n1,1 2 3 4\n2,{cell}\n3,5 6 7 8\n")
    schema = colds.Schema({"x": colds.Array(4, dtype="uint8", separator=" ")})
    with pytest.raises(colds.DataError, match=f"line 3, column 'x': .*{message}"):
        colds.scan(path, schema).collect()
    assert colds.scan(path, schema, max_errors=1).collect()["x"].to_list() == [
        [1, 2, 3, 4],
        [5, 6, 7, 8],
    ]


def test_a_shape_that_cuts_a_series_of_columns_is_refused(write):
    with pytest.raises(colds.DataError, match="needs 4 columns, but 5"):
        read(write("id,p0,p1,p2,p3,p4\n1,0,1,2,3,4\n"), colds.Array(4))


def test_typed_cells_are_reshaped_but_never_scrambled():
    values = np.arange(6).reshape(1, 2, 3)
    for cells in (values, values.reshape(1, 6), values.tolist(), [list(range(6))]):
        assert read({"id": [1], "x": cells}, colds.Array((2, 3))) == values.tolist()
    with pytest.raises(colds.DataError, match=r"shape \(2, 3\), not \(3, 2\)"):
        read({"id": [1], "x": values}, colds.Array((3, 2)))


def test_missing_elements_in_a_batch_and_in_features(write):
    path = write("id,x\n1,2;\n2,\n")

    def both(**options):
        schema = colds.Schema({"x": colds.Array(2, separator=";", **options)})
        batch, frame = colds.Loader(path, schema).peek(), colds.features(path, schema)[0].collect()
        for name in batch:
            np.testing.assert_array_equal(batch[name], frame[name].to_numpy(), strict=True)
        return batch

    np.testing.assert_array_equal(both(nullable=True)["x"], [[2, np.nan], [np.nan, np.nan]])
    assert both(default=4, dtype="uint8", scale=0.5)["x"].tolist() == [[1, 2], [2, 2]]
    batch = both(valid=True, dtype="int8")
    assert (batch["x"].tolist(), batch["x_valid"].tolist()) == (
        [[2, 0], [0, 0]],
        [[True, False], [False, False]],
    )
    with pytest.raises(colds.DataError, match="line 2.*valid"):
        both(nullable=True, dtype="int8")


def test_sources_side_by_side(write):
    pixels = colds.Schema({"x": colds.Array(2)}, header=False)
    labels = colds.Schema({"y": "int8"}, header=False)
    for name, text in {
        "x/part-2": "1,1\n2,2\n",
        "x/part-10": "3,3\n",
        "y/part-2": "1\n2\n",
        "y/part-10": "3\n",
    }.items():
        root = write(text, name).parents[1]
    table = colds.scan(root / "x", pixels, beside=[(root / "y", labels)])
    assert table.collect().rows() == [([1, 1], 1), ([2, 2], 2), ([3, 3], 3)]
    assert table.filter(pl.col("y") > 2).select("x").collect().rows() == [([3, 3],)]
    write("1\n", "y/part-2")
    write("2\n3\n", "y/part-10")
    with pytest.raises(colds.DataError, match=r"y/part-2.*has 1 rows.*x/part-2.*has 2"):
        table.select("x").collect()


CELL = st.one_of(
    st.integers(0, 300).map(str),
    st.sampled_from(["", "007", "0001", "1000", "-1", "1.", " 1", ":", "/", "1\n2"]),
)


@settings(max_examples=600)
@given(
    st.lists(
        st.lists(st.integers(0, 255).map(str), min_size=3, max_size=3), min_size=1, max_size=5
    ),
    st.data(),
)
def test_the_pixel_parser_agrees_with_python_or_declines(rows, data):
    if data.draw(st.booleans()):
        row = data.draw(st.sampled_from(rows))
        start = data.draw(st.integers(0, 2))
        row[start : start + 1] = data.draw(st.lists(CELL, max_size=2))
    plain = all(
        len(row) == 3 and all(c.isdigit() and len(c) < 4 and int(c) < 256 for c in row)
        for row in rows
    )
    lines = [",".join(row) for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pixel_text, "_CHUNK", data.draw(st.sampled_from([4, 20, 1000])))
        parsed = pixel_text.parse_pixel_cells(pl.Series(lines), ",", 3)
        if all(len(row) == 3 for row in rows) and "\n" not in "".join(lines):
            whole = pixel_text.parse_pixel_lines("\n".join([*lines, ""]).encode(), ",", 3)
            assert np.array_equal(whole, parsed)
    expected = [list(map(int, row)) for row in rows] if plain else None
    assert (None if parsed is None else parsed.tolist()) == expected


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", ",\n"])
@pytest.mark.parametrize("odd", ["7", " 7", "7 ", "7.0", '"7"', "", "?"])
def test_a_wide_array_between_other_fields(write, dtype, ending, odd):
    values = np.random.default_rng(0).integers(0, 256, (5, 70))
    values[3, 69] = 7
    rows = [[f"00{i}", *map(str, row), f" n{i}"] for i, row in enumerate(values)]
    rows[3][70] = odd
    header = ["id", *(f"p{i}" for i in range(70)), "note"]
    path = write("".join(",".join(row) + ending for row in [header, *rows]))
    schema = colds.Schema({"id": "string", "x": colds.Array(70, dtype=dtype, default=7)}, na=["?"])
    expected = [(f"00{i}", row, f"n{i}") for i, row in enumerate(values.tolist())]
    assert colds.scan(path, schema).collect().rows() == expected
    assert colds.scan(path, schema).select("x").collect()["x"].to_list() == values.tolist()


@pytest.mark.parametrize(
    ("bad", "message"),
    [("1,256", "column 'p69': '?256"), ("1", "fields"), ("1,2,3", "fields"), ("1,", "required")],
)
def test_a_fault_in_a_wide_array_is_located(write, bad, message):
    lines = [
        ",".join(f"p{i}" for i in range(70)),
        *["1," * 68 + end for end in ("1,1", bad, "1,1")],
    ]
    schema = colds.Schema({"x": colds.Array(70, dtype="uint8")})
    with pytest.raises(colds.DataError, match=f"line 3.*{message}"):
        colds.scan(write("\n".join(lines)), schema).collect()


@pytest.mark.parametrize("gap", [",", "   "])
@pytest.mark.parametrize("last", [9, 200, 300, -1])
def test_pixels_between_small_numbers(write, gap, last):
    table = np.random.default_rng(0).integers(0, 100, (5, 72))
    table[-1, -1] = last
    path = write("".join(gap.join(map(str, row)) + "\n" for row in table))
    columns = {"a": "float32", "pixels": colds.Array(70, dtype="uint8"), "b": "int16"}
    schema = colds.Schema(columns, header=False, separator=gap.strip() or "whitespace")
    rows = colds.scan(path, schema).collect().rows()
    assert [[a, *pixels, b] for a, pixels, b in rows] == table.tolist()
    if last > 127:
        with pytest.raises(colds.DataError, match=r"line 5.*outside the range"):
            colds.scan(path, schema | {"b": "int8"}).collect()
