"""What the recipes should give, worked out with NumPy on files that Pillow and `csv` read."""

import csv
import gzip

import numpy as np
import PIL.Image
import png


def whole(loader):
    """All batches of a `for` as one, in the same nesting."""
    return _joined(list(loader))


def _joined(batches):
    if isinstance(batches[0], tuple):
        return tuple(map(_joined, zip(*batches, strict=True)))
    if isinstance(batches[0], dict):
        return {key: _joined([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)


def same(actual, expected, dtype=None):
    """Equal in value, shape and dtype."""
    np.testing.assert_array_equal(actual, np.asarray(expected, dtype), strict=True)


def close(actual, expected, tolerance=1e-6):
    assert (actual.dtype, actual.shape) == (np.float32, np.shape(expected))
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=1e-6)


def alike(actual, expected, white=255):
    """Resampled pictures: antialiasing filters differ a little, a shift of a pixel by far more."""
    assert actual.shape == expected.shape
    assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.012 * white


def text_rows(path, width):
    """The lines that have `width` fields, as an array of text."""
    with open(path, newline="") as file:
        rows = csv.reader(file, skipinitialspace=True)
        return np.array([row for row in rows if len(row) == width])


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def idx(data):
    """The paths of MNIST's test files, their images and their labels."""
    paths = [data / f"mnist/t10k-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1")]
    images, labels = (gzip.decompress(path.read_bytes()) for path in paths)
    images = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
    return paths, images, np.frombuffer(labels, np.uint8, offset=8)


def pixels(path):
    with PIL.Image.open(path) as image:
        return np.atleast_3d(np.asarray(image))


def save(path, values):
    """An image file in the format of its suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if values.dtype == np.uint16 and values.shape[2:] == (3,):  # beyond Pillow
        with path.open("wb") as file:
            writer = png.Writer(*values.shape[1::-1], greyscale=False, bitdepth=16, compression=0)
            writer.write_packed(file, [row.tobytes() for row in values.astype(">u2")])
    else:
        PIL.Image.fromarray(values.squeeze()).save(path, compress_level=0)
    return path


def resized(image, size):
    """Centre-aligned and antialiased: a triangle as wide as the shrink."""
    for axis, count in enumerate(size):
        step = image.shape[axis] / count
        offsets = np.arange(image.shape[axis]) + 0.5 - (np.arange(count)[:, None] + 0.5) * step
        weights = np.maximum(1 - abs(offsets) / max(step, 1), 0).astype(np.float32)
        weights /= weights.sum(axis=1, keepdims=True)
        image = np.moveaxis(np.tensordot(weights, image, (1, axis)), 0, axis)
    return image


def cropped_or_padded(image, size):
    for axis, count in enumerate(size):
        extra = image.shape[axis] - count
        if extra >= 0:
            image = image.take(np.arange(count) + extra // 2, axis)
        else:
            widths = [(0, 0)] * image.ndim
            widths[axis] = (-extra // 2, -extra - -extra // 2)
            image = np.pad(image, widths)
    return image


def kitti_files(folder, name, size, seed):
    """Write two frames and their flow. Gives those, and where the flow is valid."""
    random = np.random.default_rng(seed)
    frames = random.integers(0, 256, (2, *size, 3), np.uint8)
    flow = random.integers(-6400, 6400, (*size, 2)) / 64
    valid = random.random((*size, 1)) < 0.3
    save(folder / f"image_2/{name}_10.png", frames[0])
    save(folder / f"image_2/{name}_11.png", frames[1])
    save(folder / f"flow_occ/{name}_10.png", np.dstack([flow * 64 + 32768, valid]).astype("u2"))
    return frames[0] / 255, frames[1] / 255, flow * valid, valid
