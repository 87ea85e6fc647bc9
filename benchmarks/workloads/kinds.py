"""The other kinds of media, and the other ways in which a Loader treats them."""

import numpy as np

from benchmarks.race import Workload, delivered, real_data
from benchmarks.workloads.images import (
    BATCH,
    MEAN,
    SIZE,
    STD,
    colds_loader,
    crops,
    decode_only,
    listed,
    photo_files,
    torch_files,
    with_tf,
    with_torch,
    write_table,
)

CROP = (320, 320)
FRAMES = 8


def photos_and_masks(folder, times=1):
    """Each mask has the regions of its photo's main colours."""
    from PIL import ImageFilter

    names = [(f"{number}.jpg", f"{number}.png") for number in range(64)]
    for (image, mask), photo in zip(names, crops(64, lambda _: (500, 375)), strict=True):
        photo.save(folder / image, quality=92)
        photo.filter(ImageFilter.BoxBlur(12)).quantize(6).save(folder / mask, bits=8)
    write_table(folder, ["image", "mask"], names, 768 * times)


masks = Workload(
    "masks", "Photos and palette masks, cropped and flipped", photos_and_masks, rounds=3
)


@masks.contender("colds")
def _(folder):
    import colds

    columns = {"image": colds.Image(mean=MEAN, std=STD, layout="chw"), "mask": colds.Mask()}
    augment = [colds.RandomCrop(CROP), colds.RandomFlip()]
    return delivered(lambda: colds_loader(folder, columns, augment=augment))


@masks.contender("torchvision")
def _(folder):
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms.v2 import functional

    def load(image, mask):
        pair = decode_image(image, "RGB"), decode_image(mask)
        top, left = (np.random.randint(room + 1) for room in np.subtract(pair[0].shape[1:], CROP))
        pair = [functional.crop(each, top, left, *CROP) for each in pair]
        image, mask = [each.flip(-1) for each in pair] if np.random.random() < 0.5 else pair
        image = functional.to_dtype(image, torch.float32, scale=True)
        return functional.normalize(image, MEAN, STD, inplace=True), mask.long()

    return with_torch(torch_files(folder, load))


masks.contender("decode only")(lambda folder: decode_only(folder, shrunk=False))


def flow_fields(folder, times=1):
    """A real depth frame's values, as the motion of a camera that moves sideways."""
    import cv2

    depth = cv2.imread(real_data() / "rgbd/other/TUM_depth.png", cv2.IMREAD_UNCHANGED)
    names = [[f"{number}.png"] for number in range(16)]
    for number, (name,) in enumerate(names, 1):
        motion = 32768 + number * 1e6 / np.maximum(depth, 2000)
        cv2.imwrite(folder / name, np.dstack([depth > 0, 65535 - motion, motion]).astype("u2"))
    write_table(folder, ["flow"], names, 256 * times)


flow = Workload("flow", "640x480 KITTI flow to 240x320, with validity", flow_fields, rounds=3)


@flow.contender("colds")
def _(folder):
    import colds

    return delivered(
        lambda: colds_loader(folder, {"flow": colds.Flow(size=(240, 320), valid=True)})
    )


@flow.contender("tf.data")
def _(folder):
    import tensorflow as tf

    def load(content):
        stored = tf.image.resize(tf.io.decode_png(content, 3, tf.uint16), (240, 320), "nearest")
        stored = tf.cast(stored, tf.float32)
        return (stored[..., :2] - 32768) / 128 * stored[..., 2:], stored[..., 2:] > 0

    return with_tf(folder, load)


flow.contender("decode only")(decode_only)


def microscopy(folder, times=1):
    import tifffile

    cells = np.tile(tifffile.imread(real_data() / "cells/bbbc039/image.tif"), (2, 3))
    names = [[f"{number}.tif"] for number in range(64)]
    for number, (name,) in enumerate(names):
        tifffile.imwrite(folder / name, np.roll(cells, 9 * number), compression="lzw")
    write_table(folder, ["image"], names, 384 * times)


tiffs = Workload("tiff", "464x696 uint16 LZW TIFFs to 256x256 floats", microscopy, rounds=3)


@tiffs.contender("colds")
def _(folder):
    import colds

    image = colds.Image(size=256, channels=1, scale=1 / 4095)
    return delivered(lambda: colds_loader(folder, {"image": image}))


@tiffs.contender("DataLoader + OpenCV")
def _(folder):
    import cv2

    def load(path):
        image = cv2.imread(path, cv2.IMREAD_UNCHANGED)
        return (cv2.resize(image, (256, 256), interpolation=cv2.INTER_AREA) / np.float32(4095),)

    cv2.setNumThreads(0)
    return with_torch(torch_files(folder, load))


tiffs.contender("decode only")(decode_only)


def small_frames(folder, times=1):
    names = [[f"{number}.jpg"] for number in range(256)]
    for (name,), frame in zip(names, crops(256, lambda _: (171, 128)), strict=True):
        frame.save(folder / name, quality=90)
    write_table(folder, ["image"], names, 8192 * times)


clips = Workload("clips", f"Clips of {FRAMES} small JPEGs, cropped alike", small_frames, rounds=3)


def _clips(folder):
    paths = [path for path, _ in listed(folder)]
    return [paths[at : at + FRAMES] for at in range(0, len(paths), FRAMES)]


@clips.contender("colds")
def _(folder):
    import polars as pl

    import colds

    table = pl.DataFrame({"clip": _clips(folder)}).with_columns(label=0)
    clip = colds.Image(mean=MEAN, std=STD, layout="chw")
    schema = colds.Schema({"clip": clip, "label": "int64"}, "label")
    augment = [colds.RandomCrop(112), colds.RandomFlip()]
    return delivered(lambda: colds.Loader(table, schema, BATCH, shuffle=True, augment=augment))


@clips.contender("torchvision")
def _(folder):
    import torch
    from torchvision.io import decode_jpeg, read_file
    from torchvision.transforms import v2

    steps = [v2.RandomCrop(112), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)]
    transform = v2.Compose([*steps, v2.Normalize(MEAN, STD, inplace=True)])

    class Clips(list):
        def __getitem__(self, index):
            frames = decode_jpeg([read_file(path) for path in super().__getitem__(index)], "RGB")
            return transform(torch.stack(frames)), 0

    return with_torch(Clips(_clips(folder)))


def embeddings(folder, times=1):
    rng = np.random.default_rng(0)
    names = [[f"{number}.npy"] for number in range(2000)]
    for (name,) in names:
        np.save(folder / name, rng.random((16, 256), np.float32))
    write_table(folder, ["array"], names, 20_000 * times)


arrays = Workload("npy", "16 kB .npy files, batches of 256", embeddings, rounds=3)


@arrays.contender("colds")
def _(folder):
    import colds

    return delivered(lambda: colds_loader(folder, {"array": colds.File()}, 256))


arrays.contender("DataLoader")(
    lambda folder: with_torch(torch_files(folder, lambda path: (np.load(path),)), 256)
)


def small_pixels(folder, times=1):
    pixels = np.stack(list(crops(2000, lambda _: (32, 32))))
    np.save(folder / "pixels.npy", np.tile(pixels, (25 * times, 1, 1, 1)))


cifar = Workload("pixels", "32x32 pixels in memory: pad, crop, flip", small_pixels, rounds=3)


@cifar.contender("colds")
def _(folder):
    import colds

    pixels = np.load(folder / "pixels.npy")
    table = {"image": pixels, "label": np.arange(len(pixels)) % 10}
    image = colds.Image(pixels=colds.Array((32, 32, 3), dtype="uint8"), mean=MEAN, std=STD)
    schema = colds.Schema({"image": image, "label": "int64"}, "label")
    augment = [colds.RandomCrop(32, padding=4), colds.RandomFlip()]
    return delivered(lambda: colds.Loader(table, schema, 128, shuffle=True, augment=augment))


@cifar.contender("tf.data")
def _(folder):
    import tensorflow as tf

    from benchmarks.workloads.images import tf_normalize

    pixels = np.load(folder / "pixels.npy")

    def crop(image, label):
        return tf.image.random_crop(tf.pad(image, [[4, 4], [4, 4], [0, 0]]), (32, 32, 3)), label

    def finish(images, labels):
        return tf_normalize(tf.cast(tf.image.random_flip_left_right(images), tf.float32)), labels

    def start():
        auto = tf.data.AUTOTUNE
        rows = tf.data.Dataset.from_tensor_slices((pixels, np.arange(len(pixels)) % 10))
        return rows.shuffle(len(pixels)).map(crop, auto).batch(128).map(finish, auto).prefetch(auto)

    return delivered(start)


jitter = Workload("transform", "The photos, through a function of one's own", photo_files, rounds=3)


@jitter.contender("colds")
def _(folder):
    import colds

    def brighten(row, rng):
        return row | {"image": row["image"] * np.float32(rng.uniform(0.6, 1.4) / 255)}

    columns = {"image": colds.Image(size=SIZE)}
    return delivered(lambda: colds_loader(folder, columns, transform=brighten))


@jitter.contender("torchvision")
def _(folder):
    from torchvision.io import decode_image
    from torchvision.transforms.v2.functional import resize

    def load(path):
        return (resize(decode_image(path, "RGB"), SIZE) * (np.random.uniform(0.6, 1.4) / 255),)

    return with_torch(torch_files(folder, load))


jitter.contender("decode only")(decode_only)
