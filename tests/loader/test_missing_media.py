"""Missing media cells, from the table to the batch."""

import numpy as np
import pytest
from PIL import Image as Pillow

import colds

PIXELS = colds.Array((1, 2), dtype="uint8", separator=" ")
TABLE = {"id": [0, 1, 2], "x": ["51 255", None, "0 102"]}


@pytest.fixture
def picture(tmp_path):
    Pillow.fromarray(np.uint8([[51, 255]])).save(tmp_path / "a.png")
    return str(tmp_path / "a.png")


def batch(kind, table, **options):
    return colds.Loader(table, colds.Schema({"x": kind}), **options).peek()


def test_a_nullable_float_image_is_nan(picture, tmp_path):
    schema = colds.Schema({"x": colds.Image(channels=1, dtype="float32", nullable=True)})
    colds.pack({"x": [picture, None]}, schema, tmp_path / "pack")
    for found in (
        colds.Loader({"x": [picture, None]}, schema).peek(),
        colds.Loader(tmp_path / "pack").peek(),
        colds.parse([{"x": picture}, {"x": None}], schema),
    ):
        np.testing.assert_allclose(found["x"].reshape(2, 2), [[0.2, 1], [np.nan] * 2], rtol=1e-6)


def test_a_gap_does_not_change_the_scale_of_other_rows_pixels():
    found = batch(colds.Image(pixels=PIXELS, channels=1, dtype="float32", nullable=True), TABLE)
    expected = [[0.2, 1], [np.nan] * 2, [0, 0.4]]
    np.testing.assert_allclose(found["x"].reshape(3, 2), expected, rtol=1e-6)


def test_integers_cannot_show_a_gap(picture):
    for pixels, table in ((PIXELS, TABLE), (None, {"x": [picture, None]})):
        with pytest.raises(colds.DataError, match="Set valid") as caught:
            batch(colds.Image(pixels=pixels, channels=1, nullable=True), table)
        assert (caught.value.row, caught.value.column) == (1, "x")


def test_a_transform_sees_a_gap_in_the_shape_of_the_other_rows(picture):
    for kind, table in (
        (colds.Image(valid=True), {"x": [None, picture]}),
        (colds.Image(dtype="float32", nullable=True), {"x": [None, picture]}),
        (colds.Depth(size=(2, 2), valid=True), {"x": [None, [picture] * 3]}),
        (colds.Image(pixels=PIXELS, valid=True), TABLE),
    ):
        found = batch(kind, table, transform=lambda row, _: row)
        np.testing.assert_equal(found, batch(kind, table))
