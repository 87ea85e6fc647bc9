import io
import json
from pathlib import Path

import numpy as np
import pytest

import colds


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

    with pytest.raises(colds.DataError, match="never unpickled"):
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
