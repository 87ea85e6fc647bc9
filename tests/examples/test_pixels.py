from itertools import islice

import numpy as np
import pytest

import colds
from examples import pixels
from tests.examples.reference import close, idx, lines, same, whole
from tests.pictures import noise


def write_shards(write, name, rows, cut):
    for number, part in enumerate(np.split(rows, [cut])):
        write(lines(part), f"{name}/part-{number:05}")


def test_mnist_shards(data, write, tmp_path):
    rows = np.loadtxt(data / "mnist/mnist_train_100.csv", int, delimiter=",")
    images, labels = rows[:, 1:].astype(object), np.eye(10)[rows[:, 0]].astype(object)
    expected_images, expected_labels = images.astype(float), labels.astype(float)
    images[3, 0] = images[70, -1] = labels[5, 9] = ""
    expected_images[3, 0] = expected_images[70, -1] = expected_labels[5, 9] = 1
    write_shards(write, "images", images, 60)
    write_shards(write, "labels", labels, 60)
    features, one_hot = whole(pixels.mnist_shards(tmp_path))
    close(features["image"], expected_images / 255)
    same(one_hot, expected_labels, "float32")


def test_unequal_shards_are_an_error_though_their_sums_agree(write, tmp_path):
    write_shards(write, "images", noise(6, 784), 3)
    write_shards(write, "labels", np.eye(10)[:6], 4)
    with pytest.raises(colds.DataError, match="part-00000.* 4 rows.* 3"):
        pixels.mnist_shards(tmp_path)


def test_mnist_arrays_fill_a_batch_from_the_next_epoch(data):
    _, images, labels = idx(data)
    images, labels = images[:10], labels[:10]
    loader = pixels.mnist_arrays(images, labels, batch_size=4)
    order, finished = [], []
    for features, digits in islice(loader, 10):
        distances = abs(features["image"][:, None, ..., 0] - images / 255).max(axis=(2, 3))
        assert (distances.min(axis=1) < 1e-6).all()
        same(digits, labels[distances.argmin(axis=1)], "int64")
        order.append(distances.argmin(axis=1))
        finished.append(loader.epoch)
    epochs = np.reshape(order, (4, 10))
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == 4
    assert finished == [4 * steps // 10 for steps in range(1, 11)]


def test_mnist_idx(data):
    paths, images, labels = idx(data)
    inverted = 1 - images[..., None] / 255
    features, digits = whole(islice(pixels.mnist_idx(*paths, training=False), 20))
    close(features["image"], inverted[:60])
    same(digits, labels[:60], "int64")

    loader = pixels.mnist_idx(*paths, training=True)
    features, digits = first = next(iter(loader))
    rows = [abs(inverted - image).max(axis=(1, 2, 3)).argmin() for image in features["image"]]
    assert len(set(rows)) == 7 and max(rows) > 1000
    close(features["image"], inverted[rows])
    same(digits, labels[rows], "int64")
    assert not np.array_equal(loader.peek()[0]["image"], features["image"])
    loader.reset()
    np.testing.assert_equal(loader.peek(), first)
    assert colds.preview(loader).image.width > 7 * 28


@pytest.mark.parametrize("usage", ["Training", "PublicTest", "PrivateTest"])
def test_fer2013_is_split_by_usage(write, usage):
    faces, emotions = noise(12, 2304), np.arange(12) % 7
    usages = np.resize(["Training", "PrivateTest", "Training", "PublicTest"], 12)
    rows = zip(emotions, lines(faces, " ").splitlines(), usages, strict=True)
    features, target = whole(pixels.fer2013(write("emotion,pixels,Usage\n" + lines(rows)), usage))
    assert list(features) == ["pixels"]
    same(features["pixels"], faces[usages == usage].reshape(-1, 48, 48, 1))
    same(target, emotions[usages == usage], "int64")


def test_faces_from_columns(write):
    rows = noise(5, 2305)
    features, emotions = whole(pixels.faces_from_columns(write(lines(rows))))
    same(features["face"], rows[:, 1:].reshape(5, 48, 48, 1).repeat(3, axis=3))
    same(emotions, rows[:, 0], "int64")
