"""Image-like columns through the public calls."""

import numpy as np
import PIL.Image
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import colds
from colds import Array, DataError, Depth, Flow, Image, Loader, Mask, Schema
from tests.pictures import noise, saved

CUT_JPEG = saved(noise(64, 64, 3), "jpeg")[:900]


@pytest.fixture
def frames(write):
    """Each image is filled with its row number."""
    for row in range(10):
        write(saved(np.full((6, 8, 3), row, np.uint8)), f"{row}.png")
    return write("id,image\n" + "".join(f"{row},{row}.png\n" for row in range(10)))


def test_real_pairs(data):
    schema = Schema(
        {"rgb": Image(size=(228, 304)), "depth": Depth()}, header=False, separator="whitespace"
    )
    (batch,) = Loader(data / "rgbd/pairs.txt", schema, keep=["depth"])
    assert batch["rgb"].shape == (6, 228, 304, 3)
    for path, depth in zip(batch["depth_path"], batch["depth"], strict=True):
        with PIL.Image.open(path) as file:
            assert_array_equal(depth[..., 0], np.asarray(file), strict=True)


def test_options_survive_toml(tmp_path):
    schema = Schema(
        {
            "image": Image(size=(2, 3), resize=4, mean=0.5, std=(1, 1, 0.5), order="bgr"),
            "face": Image(pixels=Array((2, 2), dtype="uint8", separator=" "), channels=1),
            "mask": Mask(colors={"#102030": 4, 0: -1}, fill=255, exif="ignore"),
            "depth": Depth(scale=0.001, valid=True, crop=0.5),
            "flow": Flow(size=8, fit="cover", layout="chw"),
        }
    )
    schema.save(tmp_path / "schema.toml")
    assert Schema.load(tmp_path / "schema.toml") == schema


def test_windows_give_sequences(frames):
    schema = Schema({"image": Image(size=2)})
    clips = colds.windows(colds.scan(frames, schema), ["image"], 3)
    (batch,) = Loader(clips, schema)
    assert batch["image"].shape == (8, 3, 2, 2, 3)
    assert_array_equal(batch["image"][:, :, 0, 0, 0], np.arange(8)[:, None] + np.arange(3))


@pytest.mark.parametrize("cache", [True, 500])
def test_cached_images_stay_with_their_rows(frames, cache):
    schema = Schema({"id": "int64", "image": Image()})
    batches = list(Loader(frames, schema, 3, shuffle=True, epochs=4, cache=cache))
    assert len(batches) == 16
    for batch in batches:
        assert_array_equal(batch["image"][:, 0, 0, 0], batch["id"])


def test_serving_takes_paths_bytes_and_arrays(write):
    image = noise(9, 7, 3)
    path, schema = str(write(saved(image), "a.png")), Schema({"x": Image(size=4, mean=0.5)})
    (trained,) = Loader(pl.DataFrame({"x": [path]}), schema)
    for cell in (path, saved(image), image, PIL.Image.fromarray(image)):
        assert_array_equal(colds.parse([{"x": cell}], schema)["x"], trained["x"])


def test_missing_pixels(write):
    pixels = Array((1, 2), dtype="uint8", separator=" ")
    table = write("id,x\n0,1 2\n1,\n")
    (batch,) = Loader(table, Schema({"x": Image(pixels=pixels, channels=1, valid=True)}))
    assert batch["x"].ravel().tolist() == [1, 2, 0, 0]
    assert batch["x_valid"].tolist() == [True, False]


@pytest.mark.parametrize("content", [None, CUT_JPEG], ids=["missing", "cut"])
def test_a_bad_file_is_named(frames, content):
    path = frames.with_name("7.png")
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(DataError) as raised:
        list(Loader(frames, Schema({"image": Image(size=4)}), 4))
    assert (raised.value.path, raised.value.column) == (str(path), "image")
