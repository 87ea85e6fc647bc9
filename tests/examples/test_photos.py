import numpy as np
import pytest

import colds
from examples import photos
from tests.examples.reference import alike, cropped_or_padded, lines, pixels, resized, same, whole


@pytest.fixture
def paths(data):
    return [data / "rgbd/redwood/color/00000.jpg", data / "exif/Landscape_1.jpg"]


def test_standardized(data, write):
    paths = [data / "photos/camera/Reconyx_HC500_Hyperfire.jpg", data / "exif/Landscape_1.jpg"]
    batch = whole(photos.standardized(write(lines([path] for path in paths))))
    assert sorted(batch["row"]) == [0, 1]
    for row, image in zip(batch["row"], batch["image"], strict=True):
        expected = resized(pixels(paths[row]), (1200, 1600))
        alike(image, (expected - expected.mean()) / expected.std(), white=255 / expected.std())
        assert image.dtype == np.float32
        assert (image.mean(dtype=float), image.std(dtype=float)) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.parametrize("resize", [(256, 256), (201, 301)])
def test_resized_then_cropped(paths, write, resize):
    table = write(lines(zip(paths, [4, 9], strict=True)))
    features, labels = whole(photos.resized_then_cropped(table, resize))
    assert features["image"].dtype == np.float32
    for image, path in zip(features["image"], paths, strict=True):
        alike(image, cropped_or_padded(resized(pixels(path), resize), (224, 224)))
    same(labels, [4, 9], "int32")


def test_caffe_list(paths, write):
    features, labels = whole(photos.caffe_list(write(lines(zip(paths, [4, 9], strict=True), " "))))
    for image, path in zip(features["image"], paths, strict=True):
        alike(image, resized(pixels(path), (227, 227))[..., ::-1])
    same(labels, [4, 9], "int32")
    with pytest.raises(colds.DataError) as caught:
        photos.caffe_list(write(f"{paths[0]} 4\n{paths[1]}\n"))
    assert caught.value.line == 2


def test_pairs(paths, write):
    room, falls = paths
    table = write(lines([(room, falls, 5, 8, 0), (falls, falls, 7, 7, 1)], " "))
    images, classes, is_same = whole(photos.pairs(table))
    for image, path in zip(images, [room, falls, falls, falls], strict=True):
        alike(image, resized(pixels(path), (128, 64)))
    same(classes, [5, 7, 8, 7], "int32")
    same(is_same, [False, True])


def test_paths_only(write, tmp_path):
    root = tmp_path / "photos"
    features, labels = whole(photos.paths_only(write("file,label\na/1.jpg,3\nb c.jpg,0\n"), root))
    assert list(features) == ["file_path"]
    same(features["file_path"], [f"{root}/a/1.jpg", f"{root}/b c.jpg"], object)
    same(labels, [3, 0], "int64")
