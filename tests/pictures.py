"""Image files for tests, and batches of them without a table."""

import io
import struct

import numpy as np
import PIL.Image
import tifffile

from colds.loader.media import MediaColumns


def noise(*shape, dtype="uint8", seed=0):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, True)


def scene(height, width):
    """Smooth colours with a few edges, as in a photograph."""
    y, x = np.mgrid[:height, :width]
    y, x = y / height, x / width
    bands = [np.sin(9 * x + 3 * y), np.cos(14 * y * x), np.where((x > 0.3) & (y < 0.6), 0.5, y - 1)]
    return (np.dstack(bands) * 100 + 128).astype(np.uint8)


def saved(image, format="png", orientation=None, **options):
    image = PIL.Image.fromarray(image) if isinstance(image, np.ndarray) else image
    if orientation:
        options["exif"] = PIL.Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def flo(flow):
    return b"PIEH" + struct.pack("<II", *flow.shape[1::-1]) + flow.astype("<f4").tobytes()


def run(columns, cells, seed=0, rows=None, chunk=None):
    """A filled batch. Each table row has its own draws, wherever it stands."""
    size = len(next(iter(cells.values())))
    rows = np.arange(size) if rows is None else np.array(rows)
    draws = np.random.default_rng(seed).random((rows.max() + 1, columns.draws))[rows]
    batch = columns.start(cells, rows, draws)
    for start in reversed(range(0, size, chunk or size)):
        batch.fill(start, min(size, start + (chunk or size)))
    return batch


def batch_of(kinds, cells, augment=(), **options):
    batch = run(MediaColumns(kinds, augment), cells, **options)
    for error in batch.errors.values():
        raise error
    return batch.arrays()
