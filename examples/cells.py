"""16-bit microscope images with their masks, alone and as sequences."""

import polars as pl

import colds

COUNTS = colds.Image(channels=1, scale=1)  # float32, in the camera's own units


def image_and_mask(path, base, separator=",", central_fraction=None):
    """Both as float32, with their names as `image_path` and `mask_path`."""
    image = COUNTS.replace(crop=central_fraction)
    mask = colds.Mask(dtype="float32", crop=central_fraction)
    schema = colds.Schema({"image": image, "mask": mask}, header=False, separator=separator)
    return colds.Loader(path, schema, root=base, keep=["image", "mask"])


def sequences(path, base, frames, crop):
    """`image,mask,image,mask,...` to two sequences, `(B, T, H, W, 1)`, that share one crop."""
    names = [f"{part}_{frame}" for frame in range(frames) for part in ("image", "mask")]
    schema = colds.Schema(dict.fromkeys(names, colds.Column("string", feature=False)), header=False)
    schema |= {
        "images": COUNTS.replace(expr=pl.concat_list(names[0::2])),
        "masks": colds.Mask(expr=pl.concat_list(names[1::2])),
    }
    augment = [colds.RandomCrop(crop)]
    return colds.Loader(path, schema, root=base, augment=augment, keep=["images", "masks"])


def forward_and_backward(forward_list, backward_list, base):
    """Two lists of frames, paired line by line, with both names."""
    forward = colds.Schema({"forward": COUNTS}, header=False)
    backward = colds.Schema({"backward": COUNTS}, header=False)
    table = colds.scan(forward_list, forward, root=base, beside=[(backward_list, backward)])
    return colds.Loader(table, forward | backward, keep=["forward", "backward"])
