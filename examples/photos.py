"""Lists of photographs, for classification and for telling pairs apart."""

import numpy as np

import colds


def standardized(path):
    """One path a line. Each image by its own mean and deviation, with its row number.

    A full batch is 2 GB. The Loader counts what it prefetches in bytes, so nothing needs tuning.
    """
    schema = colds.Schema({"image": colds.Image(size=(1200, 1600), standardize=True)}, header=False)
    table = colds.scan(path, schema).with_row_index("row")
    return colds.Loader(table, schema, batch_size=90, shuffle=True, keep="row")


def resized_then_cropped(path, resize=(256, 256), size=(224, 224)):
    """`path,label` to floats from 0 to 255, resized and then cropped or padded about the centre."""
    image = colds.Image(resize=resize, size=size, scale=1)
    schema = colds.Schema({"image": image, "label": "int32"}, target="label", header=False)
    return colds.Loader(path, schema)


def caffe_list(path, size=(227, 227)):
    """`path label` to BGR images. A line that lacks either is an error."""
    schema = colds.Schema(
        {"image": colds.Image(size=size, order="bgr"), "label": "int32"},
        target="label",
        header=False,
        separator="whitespace",
    )
    return colds.Loader(path, schema)


def pairs(path, size=(128, 64)):
    """`path path class class same` to 2B images, their 2B classes and B pair labels."""
    image = colds.Image(size=size)
    schema = colds.Schema(
        {"a": image, "b": image, "class_a": "int32", "class_b": "int32", "same": "bool"},
        header=False,
        separator="whitespace",
    )

    def stack(batch):
        images = np.concatenate([batch["a"], batch["b"]])
        return images, np.concatenate([batch["class_a"], batch["class_b"]]), batch["same"]

    return colds.Loader(path, schema, batch_transform=stack)


def paths_only(path, root):
    """A `file,label` table to full paths (`file_path`) and labels. No image is opened."""
    schema = colds.Schema({"file": colds.Image(feature=False), "label": "int64"}, target="label")
    return colds.Loader(path, schema, root=root, keep="file")
