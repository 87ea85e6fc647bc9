"""Small pictures whose pixels are in the table itself: MNIST and FER2013."""

import numpy as np
import polars as pl

import colds


def mnist_shards(folder):
    """`images/part-*` beside `labels/part-*`, paired by position. Unequal shards are an error."""
    images = colds.Schema({"image": colds.Array(784, default=1.0, scale=1 / 255)}, header=False)
    labels = colds.Schema({"label": colds.Array(10, default=1.0)}, target="label", header=False)
    table = colds.scan(
        f"{folder}/images/part-*", images, beside=[(f"{folder}/labels/part-*", labels)]
    )
    return colds.Loader(table, images | labels)


def mnist_arrays(images, labels, batch_size):
    """uint8 arrays, reshuffled each epoch, in batches that are always full.

    The Loader's `epoch` counts the finished epochs.
    """
    return colds.Loader(
        {"image": images, "label": labels},
        colds.Schema.load("mnist"),
        batch_size,
        shuffle=True,
        epochs=None,
        last="wrap",
    )


def mnist_idx(images, labels, training):
    """IDX files, with a function that runs for each example on four threads.

    `reset()` starts the Loader over, and `colds.preview(loader)` draws its next batch.
    """

    def invert(row, rng):
        return row | {"image": np.float32(1) - row["image"]}

    return colds.Loader(
        colds.scan_idx(images, labels),
        colds.Schema.load("mnist"),
        batch_size=7 if training else 3,
        shuffle=training,
        transform=invert,
        workers=4,
    )


def fer2013(path, usage="Training"):
    """Faces of 48x48x1, chosen by the Usage column: Training, PublicTest or PrivateTest."""
    schema = colds.Schema.load("fer2013")
    return colds.Loader(colds.scan(path, schema).filter(pl.col("usage") == usage), schema)


def faces_from_columns(path):
    """The class and 2,304 columns of grey, repeated to three channels."""
    face = colds.Image(pixels=colds.Array((48, 48), dtype="uint8"), channels=3)
    schema = colds.Schema({"emotion": "int64", "face": face}, target="emotion", header=False)
    return colds.Loader(path, schema)
