import json
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from colds import DataError, Depth, Flow, Image, Mask
from tests.pictures import batch_of, flo, noise, npy, saved, scene, tiff

TENSORFLOW = json.loads(Path(__file__).with_name("tensorflow.json").read_text())
SAMPLE = np.array(TENSORFLOW["image"], np.uint8)


def test_standardization_equals_tensorflow():
    for layout, axes in (("hwc", (0, 1, 2)), ("chw", (1, 2, 0))):
        image = Image(standardize=True, layout=layout).decode_file(saved(SAMPLE))
        assert_allclose(image.transpose(axes), TENSORFLOW["standardized"], atol=1e-5)
    assert not Image(standardize=True).decode_file(np.full((3, 3), 9, np.uint8)).any()


def test_standardization_has_a_floor():
    dim = np.zeros((4, 4, 3), np.uint8)
    dim[0, 0, 0] = 1  # flat enough for the floor under the deviation to count
    expected = (dim - dim.mean()) * np.sqrt(dim.size)
    for values in (dim, dim.astype(np.float32)):
        assert_allclose(Image(standardize=True).decode_file(values), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [Image(channels=1), Mask(), Depth()], ids=repr)
def test_crops_equal_tensorflow(kind):
    content = saved(SAMPLE[..., 0])
    for case in TENSORFLOW["crop_or_pad"]:
        padded = kind.replace(size=case["size"], fit="crop_or_pad")
        assert_array_equal(padded.decode_file(content)[..., 0], case["values"])
    for case in TENSORFLOW["central_crop"]:
        cropped = kind.replace(crop=case["fraction"])
        assert_array_equal(cropped.decode_file(content)[..., 0], case["values"])


@pytest.mark.parametrize("layout", ["hwc", "chw"])
@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "float32"},
        {"dtype": "float16", "mean": 0.5},
        {"scale": 1},
        {"std": 0.25},
        {"mean": (0.1, 0.5, 0.7), "std": (0.2, 0.3, 0.4)},
        {"scale": 2, "mean": (104, 117, 123)},
    ],
    ids=str,
)
def test_floats_follow_the_formula(layout, order, dtype, options):
    values = noise(5, 7, 3, dtype=dtype)
    shown = values[..., ::-1] if order == "bgr" else values
    scaled = shown * float(options.get("scale", 1 / np.iinfo(dtype).max))
    expected = (scaled - options.get("mean", 0)) / options.get("std", 1)
    image = Image(layout=layout, order=order, **options).decode_file(tiff(values))
    assert image.dtype == options.get("dtype", "float32")
    image = image.transpose(1, 2, 0) if layout == "chw" else image
    assert_allclose(image, expected, rtol=1e-6, atol=1e-3 if image.dtype == "float16" else 1e-5)


def test_integer_depths_convert_white_to_white():
    deep, shallow = np.array([[0, 1000, 65535]], np.uint16), np.array([[0, 4, 255]], np.uint8)
    assert_array_equal(Image(channels=1, dtype="uint8").decode_file(saved(deep))[..., 0], shallow)
    widened = Image(channels=1, dtype="uint16").decode_file(saved(shallow))
    assert widened.ravel().tolist() == [0, 1028, 65535]


def test_values_without_a_white_level_are_not_guessed():
    with pytest.raises(DataError, match="no white level"):
        Image(dtype="float32").decode_file(np.full((2, 2), 300))
    with pytest.raises(DataError, match="only 0 to 1 converts"):
        Image(dtype="uint8").decode_file(np.full((2, 2), 200.0))
    with pytest.raises(DataError, match="only 0 to 255 converts"):
        Image(dtype="uint8").decode_file(np.full((2, 2), 300))
    assert (Image(scale=0.5).decode_file(np.full((2, 2), 300)) == 150).all()


def test_grey_is_luma():
    expected = np.asarray(PIL.Image.fromarray(scene(9, 9)).convert("L"), int)
    for values in (scene(9, 9), scene(9, 9).astype(np.int32)):
        assert abs(Image(channels=1).decode_file(values)[..., 0] - expected).max() <= 1


@pytest.mark.parametrize("size", [(30, 41), (97, 60), (199, 299), (7, 280), (400, 500), (1, 1)])
@pytest.mark.parametrize(
    ("name", "reference"),
    [("linear", "BILINEAR"), ("cubic", "BICUBIC"), ("lanczos", "LANCZOS"), ("area", "BOX")],
)
def test_resampling_is_close_to_pillow(size, name, reference):
    image = scene(200, 300) // 4 * 3 + noise(200, 300, 3) // 8
    expected = PIL.Image.fromarray(image).resize(size[::-1], PIL.Image.Resampling[reference])
    kind = Image(size=size, interpolation=name, dtype="uint8")
    for values in (image, image * np.uint16(257), image / 255 * 0.999):
        assert cv2.PSNR(kind.decode_file(values), np.asarray(expected)) > 36


def test_fits():
    image = scene(100, 200)

    def pillow(size, box=None):
        return np.asarray(PIL.Image.fromarray(image).resize(size, 2, box))

    def near(expected, **options):
        return cv2.PSNR(Image(**options).decode_file(image), expected) > 40

    assert near(pillow((40, 40), (50, 0, 150, 100)), size=40, fit="cover")
    assert near(pillow((40, 40), (75, 25, 125, 75)), size=40, fit="cover", crop=0.5)
    assert near(np.pad(pillow((40, 20)), ((10, 10), (0, 0), (0, 0))), size=40, fit="contain")
    resized = np.pad(pillow((50, 30))[:, 5:45], ((5, 5), (0, 0), (0, 0)))
    assert near(resized, size=40, resize=(30, 50))
    assert_array_equal(Image(size=(100, 99), fit="cover").decode_file(image), image[:, 50:149])


def test_masks():
    ids = noise(6, 8) % 4
    palette = PIL.Image.fromarray(ids)
    colors = [(9, 9, 9), (255, 0, 0), (0, 255, 0), (0, 0, 255)]
    palette.putpalette(np.ravel(colors).tolist())
    as_grey_rgb = np.dstack([ids] * 3)
    same = [saved(palette, format, optimize=False) for format in ("png", "bmp", "gif", "tiff")]
    for content in [*same, saved(as_grey_rgb), npy(ids.astype(float))]:
        assert_array_equal(Mask().decode_file(content)[..., 0], ids.astype(np.int64), strict=True)
    for content in (saved(palette), saved(palette.convert("RGB")), saved(palette.convert("RGBA"))):
        assert_array_equal(Mask(colors=colors[::-1]).decode_file(content)[..., 0], 3 - ids)
    for content in (*(saved(ids > 1, format) for format in ("png", "bmp", "tiff")), tiff(ids > 1)):
        assert_array_equal(Mask().decode_file(content)[..., 0], ids > 1)
    mapped = Mask(colors={"#000000": -100, 255: 1}).decode_file(saved((ids > 1) * np.uint8(255)))
    assert_array_equal(mapped[..., 0], np.where(ids > 1, 1, -100))
    padded = Mask(size=(8, 8), fit="contain", fill=-1).decode_file(saved(ids))
    assert_array_equal(
        padded[..., 0], np.pad(ids.astype(int), ((1, 1), (0, 0)), constant_values=-1)
    )


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        (Mask(), saved(scene(4, 4)), "colour image.*colors="),
        (Mask(), saved(noise(4, 4), "jpeg"), "JPEG"),
        (Mask(), saved(noise(4, 4, 4) * np.uint8([0, 0, 0, 1])), "transparency"),
        (Mask(), npy(np.full((2, 2), 0.5)), "fractions"),
        (Mask(dtype="uint8"), saved(np.full((2, 2), 256, np.uint16)), "wider dtype"),
        (Mask(dtype="bool"), saved(np.full((2, 2), 255, np.uint8)), "wider dtype"),
        (Mask(colors=[0]), saved(np.eye(2, dtype=np.uint8)), r"\(1, 1, 1\) at row 0, column 0"),
        (Depth(), saved(scene(4, 4)), "8-bit colour picture"),
        (Depth(), saved(PIL.Image.fromarray(scene(4, 4)).quantize()), "8-bit colour picture"),
        (Depth(scale=0.001), saved(noise(4, 4)), "8-bit file.*ends at 0.255"),
        (Depth(), tiff(noise(4, 4, 3, dtype="uint16")), "3 different channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_of_the_wrong_sort(kind, content, message):
    with pytest.raises(DataError, match=message):
        kind.decode_file(content)


@pytest.mark.parametrize("layout", ["hwc", "chw"])
def test_holes_and_padding_are_invalid(layout):
    geometry = {"size": (1, 6), "fit": "crop_or_pad", "valid": True, "layout": layout}
    kinds = {"depth": Depth(scale=0.5, **geometry), "flow": Flow(**geometry)}
    flow = np.array([[[0, 0], [2e9, 1], [3, 4], [5, 6]]])
    batch = batch_of(kinds, {"depth": [npy([[0, np.nan, np.inf, 8]])], "flow": [flo(flow)]})
    assert batch["depth"].ravel().tolist() == [0, 0, 0, 0, 4, 0]
    assert batch["depth_valid"].ravel().tolist() == [0, 0, 0, 0, 1, 0]
    assert batch["flow_valid"].ravel().tolist() == [0, 1, 0, 1, 1, 0]
    assert batch["flow"].sum() == 18
    assert batch["flow_valid"].shape == batch["depth_valid"].shape == batch["depth"].shape


def test_depth_past_32767_and_smooth_depth_beside_holes():
    depth = np.where(noise(40, 40) < 80, 0, 60_000).astype(np.uint16)
    for interpolation in ("nearest", "linear"):
        small = Depth(size=(13, 13), interpolation=interpolation).decode_file(saved(depth))
        assert set(small.ravel()) == {0, 60_000}
