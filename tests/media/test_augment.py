import subprocess
import sys

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from colds import (
    CenterCrop,
    DataError,
    Depth,
    Flow,
    Image,
    Mask,
    RandomCrop,
    RandomFlip,
    RandomResizedCrop,
    RandomRotate90,
    SchemaError,
)
from colds.media.arrange import orient
from colds.media.augment import Augmentations, Choices
from colds.media.formats import jpeg
from colds.media.orientation import compose
from tests.pictures import batch_of, flo, noise, npy, saved, scene

RECIPES = [
    [],
    [RandomFlip(vertical=True)],
    [RandomRotate90()],
    [RandomCrop((90, 70))],
    [RandomCrop(0.6), RandomFlip()],
    [RandomCrop(100, padding=30)],
    [CenterCrop(0.7)],
    [RandomResizedCrop(scale=(0.3, 1))],
    [RandomRotate90(), RandomCrop((80, 110)), RandomFlip(), RandomRotate90(), CenterCrop(0.9)],
]
FITS = ["stretch", "cover", "contain", "crop_or_pad"]
ROWS = 8


def coordinates(height, width):
    """Each pixel's centre as fractions of the image: down, then right."""
    y, x = np.mgrid[:height, :width] + 0.5
    return np.dstack([y / height, x / width])


def geometry(fit, zoom):
    resize = (20 * zoom, 40 * zoom) if fit == "crop_or_pad" else None
    return {"size": (24 * zoom, 32 * zoom), "fit": fit, "resize": resize}


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("augment", RECIPES, ids=str)
def test_image_mask_and_depth_stay_aligned(augment, fit):
    def encoded(height, width):
        return ((coordinates(height, width) * 1000).astype(np.int32) @ [1000, 1]).astype(np.int32)

    image = np.dstack([coordinates(120, 200), np.ones((120, 200))]).astype(np.float32)
    kinds = {
        "mask": Mask(**geometry(fit, 1)),
        "image": Image(**geometry(fit, 3)),
        "depth": Depth(**geometry(fit, 1)),
    }
    files = {"image": npy(image), "mask": npy(encoded(300, 500)), "depth": npy(encoded(90, 150))}
    batch = batch_of(kinds, {name: [file] * ROWS for name, file in files.items()}, augment)
    for row, seen in enumerate(batch["image"][:, 1::3, 1::3]):
        inside = seen[..., 2] > 0.999
        inner = cv2.erode(inside.astype(np.uint8), np.ones((3, 3)), borderValue=0) > 0
        # How far each coordinate moves from one output pixel to the next.
        step = np.maximum(*(abs(np.gradient(seen[..., :2], axis=axis)) for axis in (0, 1)))
        for name in ("mask", "depth"):
            ids = batch[name][row, ..., 0]
            apart = abs(np.dstack(divmod(ids, 1000)) / 1000 - seen[..., :2])
            assert inner.sum() > 100
            assert (apart[inner] <= np.median(step[inner], axis=0)).all()
            assert not ids[cv2.dilate(inside.astype(np.uint8), np.ones((3, 3))) == 0].any()


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("augment", RECIPES, ids=str)
def test_flow_warps_frame_two_onto_frame_one(augment, fit):
    second = np.dstack([coordinates(120, 200), np.ones((120, 200))]).astype(np.float32)
    motion = np.dstack([6 + 4 * second[..., 0], -5 - 3 * second[..., 1]])
    first = second + np.dstack([motion[..., 1] / 120, motion[..., 0] / 200, np.zeros((120, 200))])
    sized = geometry(fit, 2)
    kinds = {"first": Image(**sized), "second": Image(**sized), "flow": Flow(valid=True, **sized)}
    files = {"first": npy(first), "second": npy(second), "flow": flo(motion[::2, ::2] / 2)}
    batch = batch_of(kinds, {name: [file] * ROWS for name, file in files.items()}, augment)
    grid = np.dstack(np.meshgrid(np.arange(64), np.arange(48)))
    for row in range(ROWS):
        target = (grid + batch["flow"][row]).astype(np.float32)
        warped = cv2.remap(batch["second"][row], target, None, cv2.INTER_LINEAR)
        usable = (warped[..., 2] > 0.999) & batch["flow_valid"][row, ..., 0]
        usable &= batch["first"][row, ..., 2] > 0.999
        assert usable.sum() > 300
        assert abs(warped - batch["first"][row])[usable].max() < 0.008  # unwarped: over 0.04


def test_orientations_compose():
    image = noise(1, 3, 4, 1)
    for first, second in np.ndindex(8, 8):
        both = int(compose(np.array(first), np.array(second)))
        assert_array_equal(orient(orient(image, first), second), orient(image, both))


@pytest.mark.parametrize("side", [5, 140])
def test_flips_and_turns_are_exact_and_even(side):
    image = noise(side, side, 3)
    for augment, expected in (
        (RandomFlip(), [image, image[:, ::-1]]),
        (RandomFlip(horizontal=False, vertical=True, p=1), [image[::-1]]),
        (RandomRotate90(), [np.rot90(image, turns) for turns in range(4)]),
    ):
        batch = batch_of({"x": Image()}, {"x": [image] * 200}, [augment])["x"]
        counts = [(batch == one).all(axis=(1, 2, 3)).sum() for one in expected]
        assert sum(counts) == 200
        assert min(counts) > 140 / len(expected)


def test_crops_in_pixels_copy_exactly_and_reach_every_position():
    image = np.arange(1, 21, dtype=np.uint8).reshape(4, 5)
    for padding in (0, 3):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, padding), (2, 3))
        crop = RandomCrop((2, 3), padding)
        batch = batch_of({"x": Image(channels=1)}, {"x": [image] * 900}, [crop])["x"]
        assert {row.tobytes() for row in batch} == {w.tobytes() for w in windows.reshape(-1, 6)}
    middle = batch_of({"x": Image(channels=1)}, {"x": [image]}, [CenterCrop((2, 3))])["x"]
    assert_array_equal(middle[0, ..., 0], image[1:3, 1:4])


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize("crop", [RandomCrop(6, padding=2), RandomCrop((3, 5))], ids=str)
def test_a_column_gets_the_same_windows_alone_and_beside_another(crop, frames):
    images = noise(30, 2, 7, 9, 3)
    cells = [list(pair) for pair in images] if frames else images[:, 0]
    for augment in ([crop, RandomFlip()], [RandomRotate90(), crop]):
        kind = Image(size=crop.size)
        beside = batch_of({"x": kind, "y": kind}, {"x": cells, "y": cells}, augment)
        assert_array_equal(batch_of({"x": kind}, {"x": cells}, augment)["x"], beside["x"])


def test_resized_crop_keeps_to_its_ranges():
    augmentations = Augmentations([RandomResizedCrop()])
    choices = Choices(augmentations, np.random.default_rng(0).random((2000, 22)))
    top, left, rows, columns, *_ = np.array([choices.window(n, 375, 500) for n in range(2000)]).T
    assert min(top.min(), left.min()) == 0
    assert ((top + rows).max(), (left + columns).max()) == (375, 500)
    share, ratio = rows * columns / (375 * 500), columns / rows
    assert 0.079 < share.min() < 0.09
    assert 0.41 < share.mean() < 0.46  # torchvision gives 0.43
    assert 0.74 < ratio.min() < ratio.max() < 1.35
    assert choices.window(0, 1, 900)[2:4] == (1, 1)


def test_crop_of_a_large_jpeg_uses_scaled_decoding(monkeypatch):
    image, shapes, decode = scene(803, 1001), [], jpeg.simplejpeg.decode_jpeg

    def spy(*arguments):
        values = decode(*arguments)
        shapes.append(values.shape)
        return values

    monkeypatch.setattr(jpeg.simplejpeg, "decode_jpeg", spy)
    cells = {"jpeg": [saved(image, "jpeg", quality=95)] * 4, "exact": [image] * 4}
    batch = batch_of(dict.fromkeys(cells, Image(size=64)), cells, [RandomCrop(300)])
    assert set(shapes) == {(201, 251, 3)}
    assert cv2.PSNR(batch["jpeg"].ravel(), batch["exact"].ravel()) > 42


def test_wrong_arguments():
    for make in (
        lambda: RandomCrop(0),
        lambda: RandomCrop(224.0),
        lambda: RandomCrop("224"),
        lambda: RandomCrop(3, padding=-1),
        lambda: CenterCrop((1, 2, 3)),
        lambda: RandomResizedCrop(224),
        lambda: RandomResizedCrop((224, 224)),
        lambda: RandomFlip(p=2),
        lambda: Augmentations([RandomFlip]),
        lambda: Augmentations(RandomFlip()),
        lambda: batch_of({"x": Image()}, {"x": [None]}, [RandomResizedCrop()]),
    ):
        with pytest.raises(SchemaError):
            make()
    with pytest.raises(DataError, match="4x5.*too small"):
        batch_of({"x": Image()}, {"x": [noise(4, 5)]}, [RandomCrop(5)])


def test_declaring_loads_no_opencv():
    code = (
        "import sys, colds, colds.loader.media;"
        "colds.RandomFlip(), colds.Image(size=8), colds.Mask(), colds.Depth(), colds.Flow();"
        "sys.exit('cv2' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
