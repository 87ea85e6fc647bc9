import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import colds
from colds.schema.kinds.base import KINDS


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


@pytest.fixture
def load(write):
    def load(kind, *contents):
        names = [write(c, f"{i}.bin").name if c else "" for i, c in enumerate(contents)]
        table = write("id,x\n" + "".join(f"0,{name}\n" for name in names))
        return next(iter(colds.Loader(table, colds.Schema({"x": kind}))))

    return load


def test_npy_keeps_its_values_in_any_memory_layout(load):
    values = np.arange(6, dtype=np.int16).reshape(2, 3) * 1000
    batch = load(
        colds.File(), npy(values), npy(np.asfortranarray(values)), npy(values.astype(">i2"))
    )
    np.testing.assert_array_equal(batch["x"], np.stack([values] * 3), strict=True)


def test_npy_never_unpickles(load, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    with pytest.raises(colds.DataError, match="Object arrays"):
        load(colds.File(), npy(np.array([Trap()])))
    assert not (tmp_path / "sprung").exists()


def test_any_function_of_bytes_decodes(load):
    batch = load(colds.File(decode=json.loads, dtype="float32"), "[1, 2]", "[3, 4.5]")
    np.testing.assert_array_equal(batch["x"], np.float32([[1, 2], [3, 4.5]]), strict=True)


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ({}, npy(np.ones(9))[:-1], "cannot be decoded"),
        ({}, b"PK\3\4", "not a .npy file"),
        ({}, npy(np.array(["text"])), "needs numbers"),
        ({"shape": (2,)}, npy(np.ones(3)), r"shape \(3,\)"),
        ({"dtype": "uint8"}, npy(np.array([1, 300])), "holds 300"),
        ({"dtype": "int32"}, npy(np.array([0.5])), "holds 0.5"),
        ({"dtype": "float16"}, npy(np.array([1e6])), "holds 1000000"),
        ({"decode": json.loads}, b"[1,", "JSONDecodeError"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(load, options, content, message):
    with pytest.raises(colds.DataError, match=message) as caught:
        load(colds.File(**options), content)
    assert (Path(caught.value.path).name, caught.value.column) == ("0.bin", "x")


def test_unequal_shapes_are_an_error(load):
    with pytest.raises(colds.DataError, match=r"\(3,\)"):
        load(colds.File(), npy(np.ones(2)), npy(np.ones(3)))


def test_a_missing_file_is_zeros(load):
    kind = colds.File(shape=2, dtype="int8", valid=True)
    batch = load(kind, npy(np.ones(2)), None)
    assert (batch["x"].tolist(), batch["x_valid"].tolist()) == ([[1, 1], [0, 0]], [True, False])
    np.testing.assert_array_equal(load(kind, None)["x"], np.zeros((1, 2), np.int8), strict=True)


@pytest.mark.parametrize("options", [{"decode": "json"}, {"dtype": "object"}, {"valid": True}])
def test_wrong_options(options):
    with pytest.raises(colds.SchemaError):
        colds.File(**options)


@pytest.fixture
def own_kinds():
    @colds.register
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Points(colds.Media):
        type_name = "points"
        count: int = 1024

        def decode_file(self, content):
            return np.frombuffer(content, "<f4").reshape(-1, 3)[: self.count]

    @colds.register
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Hex(colds.Kind):
        type_name = "hex"

        def convert(self, cells, origin):
            return (
                cells if cells.dtype.is_integer() else cells.str.to_integer(base=16, strict=False)
            )

    yield Points, Hex
    del KINDS["points"], KINDS["hex"]


def test_a_users_kinds_work_in_schema_files_loaders_and_serving(own_kinds, write, tmp_path):
    points, hex = own_kinds
    colds.Schema({"cloud": points(count=2), "code": hex()}).save(tmp_path / "schema.toml")
    schema = colds.Schema.load(tmp_path / "schema.toml")
    cloud = write(np.arange(9, dtype="<f4").tobytes(), "a.xyz")
    loaded = next(iter(colds.Loader(write("cloud,code\na.xyz,ff\n"), schema)))
    for batch in (loaded, colds.parse([{"cloud": str(cloud), "code": "ff"}], schema)):
        assert batch["cloud"].tolist() == [[[0, 1, 2], [3, 4, 5]]]
        assert batch["code"].tolist() == [255]
    with pytest.raises(colds.DataError, match="line 2.*'zz' is not a valid hex"):
        colds.scan(write("cloud,code\na.xyz,zz\n"), schema).collect()
    with pytest.raises(colds.SchemaError, match="count='two'"):
        points(count="two")
