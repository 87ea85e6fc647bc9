import numpy as np
import PIL.Image
import polars as pl
import pytest

import colds
from colds import Array, Bool, Column, DataError, Depth, Image, Label, Mask, Schema, SchemaError
from colds.jobs.infer import propose


def declared(schema):
    return {name: kind.unfitted() for name, kind in schema.columns.items()}


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2"], Column("int32")),
        (["1700000000", "1700000001"], Column("int64")),
        (["0.1", "2"], Column("float32")),
        (["1305031102.175304", "1"], Column("float64")),
        (["007", "8"], Column("string")),
        (["1", "NA", ""], Column("int32", na=["NA"], valid=True)),
        (["1.5", "-999", "3"], Column("float32", na=[-999], valid=True)),
        (["-99", "-98", "3"], Column("int32")),
        (["NA", "NO", "NA", "NO"], Label()),
        (["a", "?", "a", "b", "b", "a"], Label(na=["?"], nullable=True)),
        (["Yes", "no"], Bool()),
        (["2020-04-03", "2020-04-04"], Column("date")),
        (["03/04/2020", "13/04/2020"], Column("date", format="%d/%m/%Y")),
        (["03/04/2020", "04/04/2020"], Column("string")),
        (
            [" ".join(["255"] * 64)] * 2,
            Image(pixels=Array((8, 8), dtype="uint8", separator=" "), channels=1),
        ),
        ([";".join(["0.5"] * 10)] * 2, Array(10, separator=";")),
    ],
)
def test_kinds(write, cells, kind):
    path = write("x,y\n" + "".join(f"{cell},0\n" for cell in cells))
    schema = colds.infer(path)
    assert declared(schema)["x"] == kind
    assert len(colds.Loader(path, schema, 100).peek()["x"]) == len(cells)


def test_a_target_of_few_numbers_is_a_label_and_others_are_not(write):
    path = write("Class,rank,price\n" + "".join(f"{n % 3},{n % 2},{n * 900}\n" for n in range(9)))
    schema = colds.infer(path, ["class", "rank", "price"])
    assert schema.targets == ("Class", "rank", "price")
    assert list(declared(schema).values()) == [Label(), Label(), Column("int32")]
    with pytest.raises(SchemaError, match="Did you mean 'price'"):
        colds.infer(path, "prices")


def test_bad_rows_are_errors_unless_allowed(write):
    path = write("a,b\n1,2\n3\n4,5\n")
    with pytest.raises(DataError, match="line 3"):
        colds.infer(path)
    assert list(colds.infer(path, max_errors=1)) == ["a", "b"]
    assert colds.infer(path, short_rows="pad")["b"].valid


def test_the_commented_schema_loads_whatever_the_cells_hold(write):
    proposal = propose(write('a;a;"b\nc";d\n1;2;"x\n[csv]\x1b";1,5\n'))
    assert Schema.from_toml(proposal.to_toml()) == proposal.schema
    assert list(proposal.schema) == ["b\nc", "d"]
    assert "more than once" in proposal.to_toml()


@pytest.mark.parametrize("late", ["7", "x"])
def test_many_columns_are_one_array_only_if_all_rows_agree(write, late):
    row = ",".join(["0.5"] * 299)
    path = write(",".join(f"g{n}" for n in range(300)) + f"\n{row},1" * 250 + f"\n{row},{late}\n")
    assert len(colds.infer(path)) == (1 if late == "7" else 300)


def test_typed_tables_keep_their_types():
    table = pl.DataFrame({
        "n": pl.Series([1, None], dtype=pl.Int16),
        "code": ["1", "2"],
        "vector": [[0.5, 1.0], [2.0, 3.0]],
        "ragged": [[1], [1, 2]],
        "grid": np.zeros((2, 2, 3), "uint8"),
    })  # fmt: skip
    assert declared(colds.infer(table)) == {
        "n": Column("int16", valid=True),
        "code": Column("string"),
        "vector": Array(2),
        "grid": Array((2, 3), dtype="uint8"),
    }


def test_pictures_are_told_apart_by_content(write, tmp_path):
    rng = np.random.default_rng(0)
    ramp = np.add.outer(np.arange(600), np.arange(40) // 2)
    pictures = {
        "a": rng.integers(0, 256, (600, 40, 3), "uint8"),
        "b": (1000 + 3 * ramp).astype("uint16"),
        "c": (ramp // 200).astype("uint8"),
        "d": rng.integers(100, 4000, (600, 40), "uint16"),
    }
    for name, pixels in pictures.items():
        PIL.Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    schema = colds.infer(write("a.png b.png c.png d.png\nx.png b.png c.png d.png\n"))
    assert list(schema.columns.values()) == [Image(), Depth(), Mask(), Image(channels=1)]


def test_real_census(data):
    schema = colds.infer(data / "adult/adult.test", "column_14")
    assert schema.csv.options() == {"header": False, "comment": "|"}
    assert schema["column_1"].na == ("?",)
    targets = [target for _, target in colds.Loader(data / "adult/adult.test", schema, 4096)]
    assert np.bincount(np.concatenate(targets)).tolist() == [16_281 - 3_846, 3_846]


def test_real_tables(data):
    air = colds.infer(data / "csv/wild/AirQualityUCI.csv")
    assert (air.csv.decimal, air["CO(GT)"].na, air["Date"].format) == (",", (-200,), "%d/%m/%Y")
    iris = data / "iris/iris_training.csv"
    assert colds.scan(iris, colds.infer(iris)).collect().shape == (120, 5)
    digits = data / "mnist/mnist_test_10.csv"
    features, labels = colds.Loader(digits, colds.infer(digits, "column_0")).peek()
    assert features["pixels"].shape == (10, 28, 28, 1)
    assert labels.tolist() == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]
    assert list(colds.infer(digits)) == ["column_0", "pixels"]


def test_real_media(data, write):
    assert list(colds.infer(data / "rgbd/pairs.txt").columns.values()) == [Image(), Depth()]
    cells = colds.infer(write("dsb2018/img2d.tif,dsb2018/mask2d.tif\n"), root=data / "cells")
    assert list(cells.columns.values()) == [Image(channels=1), Mask()]
    assert colds.infer(data / "parquet/hf/fsdd_test.parquet")["audio"] == colds.Audio()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_sizes_are_given_as_exif_turns_them(tmp_path, write, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.new("RGB", (40, 24)).save(tmp_path / "a.jpg", exif=exif)
    reason = propose(write("photo,n\na.jpg,1\n")).reasons["photo"]
    assert reason.endswith("40x24" if orientation >= 5 else "24x40")


def test_a_table_of_bad_rows_names_the_cause(write):
    with pytest.raises(DataError, match="cp1252"):
        colds.infer(write(b"a,b\n1,\xe9\n"), max_errors=5)


def test_classes_are_those_that_fit_finds(write):
    rows = "".join(f"{'ab?'[n % 3]}, {n % 4}.0,{n % 7}\n" for n in range(100))
    path = write("kind,x,label\n" + rows + " ,1,10\n")
    schema = colds.infer(path, "label", max_errors=1)
    assert schema["kind"].classes == ("a", "b")
    assert schema == schema.fit(path)
