"""Image files to shuffled batches. Inputs are varied crops of real photographs."""

import csv
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.race import Workload, delivered, real_data

CORES = len(os.sched_getaffinity(0))
BATCH = 32
SIZE = (224, 224)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CACHED_EPOCHS = 5


# Inputs


def crops(count, size, names=("photos/camera/*.jpg", "exif/Landscape_1.jpg")):
    """Random windows of the real photographs, resized to `size(rng)`: width and height."""
    from PIL import Image

    sources = [Image.open(path) for name in names for path in sorted(real_data().glob(name))]
    rng = np.random.default_rng(0)
    for source in itertools.islice(itertools.cycle(sources), count):
        width, height = size(rng)
        zoom = min(source.width / width, source.height / height) * rng.uniform(0.5, 1)
        left = rng.uniform(0, source.width - width * zoom)
        top = rng.uniform(0, source.height - height * zoom)
        box = (left, top, left + width * zoom, top + height * zoom)
        yield source.resize((width, height), Image.Resampling.BICUBIC, box, reducing_gap=1.0)


def write_table(folder, header, files, rows):
    """Rows name the files in turn: decoding costs the same, and writing the input far less."""
    with open(folder / "table.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow([*header, "label"])
        table.writerows([*files[row % len(files)], row % 10] for row in range(rows))


def _save_all(folder, images, suffix, rows, **options):
    names = []
    for number, image in enumerate(images):
        names.append([f"{number}.{suffix}"])
        image.save(folder / names[-1][0], **options)
    write_table(folder, ["image"], names, rows)


def photo_files(folder, times=1):
    _save_all(
        folder, crops(512, lambda _: (500, 375)), "jpg", 1536 * times, quality=97, subsampling=0
    )


def camera_files(folder, times=1):
    sizes = [(2048, 1536), (2592, 1944), (3264, 2448)]
    images = crops(24, lambda rng: sizes[rng.integers(3)], ["photos/camera/*.jpg"])
    _save_all(folder, images, "jpg", 192 * times, quality=92)


def tiny_files(folder, times=1):
    _save_all(folder, crops(4000, lambda _: (32, 32)), "png", 20_000 * times)


def rgbd_files(folder, times=1):
    """A real sensor's frame, shifted. Half are filtered as OpenCV does, half as libpng does."""
    import cv2
    from PIL import Image

    frames = [
        np.asarray(Image.open(real_data() / f"rgbd/other/TUM_{part}.png"))
        for part in ("color", "depth")
    ]
    names = [(f"{number}-rgb.png", f"{number}-depth.png") for number in range(32)]
    for number, pair in enumerate(names):
        for name, frame in zip(pair, frames, strict=True):
            shifted = np.roll(frame, (7 * number, 13 * number), (0, 1))
            if number % 2:
                Image.fromarray(shifted).save(folder / name)
            else:
                cv2.imwrite(folder / name, shifted[..., ::-1] if shifted.ndim == 3 else shifted)
    write_table(folder, ["image", "depth"], names, 384 * times)


def listed(folder):
    with open(folder / "table.csv", newline="") as file:
        _, *rows = csv.reader(file)
    return [(*(str(folder / name) for name in row[:-1]), int(row[-1])) for row in rows]


# Contenders, by library


def colds_loader(folder, columns, batch_size=BATCH, **options):
    import colds

    schema = colds.Schema(columns | {"label": "int64"}, target="label")
    return colds.Loader(folder / "table.csv", schema, batch_size, shuffle=True, **options)


def normalized_image(**options):
    import colds

    return {"image": colds.Image(size=SIZE, mean=MEAN, std=STD, **options)}


def torch_files(folder, load):
    """`load(*paths)` gives a tuple of tensors."""
    import torch

    class Files(torch.utils.data.Dataset):
        def __init__(self):
            self.rows = listed(folder)

        def __len__(self):
            return len(self.rows)

        def __getitem__(self, index):
            *paths, label = self.rows[index]
            return *load(*paths), label

    return Files()


def with_torch(dataset, batch_size=BATCH, **options):
    import torch

    torch.set_num_threads(1)
    return delivered(
        lambda: torch.utils.data.DataLoader(
            dataset, batch_size, shuffle=True, num_workers=CORES, **options
        )
    )


def torch_photos(folder, augment=False):
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    crop = [v2.RandomResizedCrop(SIZE), v2.RandomHorizontalFlip()]
    steps = crop if augment else [v2.Resize(SIZE)]
    transform = v2.Compose(
        [*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    )
    return torch_files(folder, lambda path: (transform(decode_image(path, "RGB")),))


def tf_dataset(folder, load, shuffle=True):
    import tensorflow as tf

    columns = tuple(map(list, zip(*listed(folder), strict=True)))
    rows = tf.data.Dataset.from_tensor_slices(columns)
    return (rows.shuffle(len(columns[0])) if shuffle else rows).map(
        lambda *row: (*load(*map(tf.io.read_file, row[:-1])), row[-1]),
        num_parallel_calls=tf.data.AUTOTUNE,
    )


def with_tf(folder, load, batch_size=BATCH):
    import tensorflow as tf

    return delivered(lambda: tf_dataset(folder, load).batch(batch_size).prefetch(tf.data.AUTOTUNE))


def tf_photo(ratio=1):
    """Without antialiasing, which would take tf.data several times as long."""
    import tensorflow as tf

    def load(content):
        image = tf.image.resize(tf.io.decode_jpeg(content, 3, ratio), SIZE)
        return (tf_normalize(image),)

    return load


def tf_normalize(image):
    factor, offset = 1 / (255 * np.float32(STD)), -np.float32(MEAN) / np.float32(STD)
    return image * factor + offset


def decode_only(folder, shrunk=True):
    """The floor: colds' own decoders on every core, and nothing else."""
    import colds
    from colds.files import read_bytes
    from colds.files.turns import Turns
    from colds.media.formats import decode_together

    renderer, turns = colds.Image().renderer, Turns()

    def decode(rows):
        with turns.taking(read_bytes) as read:
            pictures = [renderer.open(read(path)) for row in rows for path in row[:-1]]
        decode_together(pictures)
        while pictures:
            picture = pictures.pop()
            header = picture.header
            picture.samples(header.scale(min(header.height, header.width) / SIZE[0] * shrunk))
        return len(rows)

    def run():
        rows = listed(folder)
        step = len(rows) // 96
        with ThreadPoolExecutor(CORES) as pool:
            return sum(pool.map(decode, (rows[at : at + step] for at in range(0, len(rows), step))))

    return run


# Workloads

photos = Workload("photos", "500x375 JPEGs to 224x224 normalized float32", photo_files, rounds=3)
camera = Workload("camera", "3 to 8 MP JPEGs to 224x224 normalized float32", camera_files, rounds=3)


@photos.contender("colds")
@camera.contender("colds")
def _(folder):
    columns = normalized_image()
    return delivered(lambda: colds_loader(folder, columns))


photos.contender("torchvision")(lambda folder: with_torch(torch_photos(folder)))
photos.contender("tf.data")(lambda folder: with_tf(folder, tf_photo()))
photos.contender("decode only")(decode_only)
camera.contender("torchvision")(lambda folder: with_torch(torch_photos(folder)))
camera.contender("tf.data ratio=4")(lambda folder: with_tf(folder, tf_photo(ratio=4)))
camera.contender("decode only")(decode_only)

recipe = Workload(
    "imagenet", "Random resized crop, flip, normalize, channels first", photo_files, rounds=3
)


@recipe.contender("colds")
def _(folder):
    import colds

    columns = normalized_image(layout="chw")
    augment = [colds.RandomResizedCrop(), colds.RandomFlip()]
    return delivered(lambda: colds_loader(folder, columns, augment=augment))


recipe.contender("torchvision")(lambda folder: with_torch(torch_photos(folder, augment=True)))


@recipe.contender("tf.data")
def _(folder):
    import tensorflow as tf

    def load(content):
        start, extent, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(content),
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            area_range=(0.08, 1),
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        part = tf.io.decode_and_crop_jpeg(content, tf.concat([start[:2], extent[:2]], 0), 3)
        image = tf.image.resize(tf.image.random_flip_left_right(part), SIZE)
        return (tf.transpose(tf_normalize(image), (2, 0, 1)),)

    return with_tf(folder, load)


recipe.contender("decode only")(decode_only)

rgbd = Workload(
    "rgbd", "640x480 RGB and uint16 depth PNGs to 228x304 and 55x74", rgbd_files, rounds=3
)


@rgbd.contender("colds")
def _(folder):
    import colds

    columns = {
        "image": colds.Image(size=(228, 304), dtype="float32"),
        "depth": colds.Depth(size=(55, 74), scale=0.0002, valid=True),
    }
    return delivered(lambda: colds_loader(folder, columns))


@rgbd.contender("torchvision")
def _(folder):
    from torchvision.io import decode_image
    from torchvision.transforms.v2 import InterpolationMode
    from torchvision.transforms.v2.functional import resize

    def load(image, depth):
        depth = resize(decode_image(depth).float(), (55, 74), InterpolationMode.NEAREST_EXACT)
        return resize(decode_image(image), (228, 304)) / 255, depth * 0.0002, depth > 0

    return with_torch(torch_files(folder, load))


@rgbd.contender("tf.data")
def _(folder):
    import tensorflow as tf

    def load(image, depth):
        depth = tf.image.resize(tf.io.decode_png(depth, 1, tf.uint16), (55, 74), "nearest")
        depth = tf.cast(depth, tf.float32) * 0.0002
        return tf.image.resize(tf.io.decode_png(image, 3), (228, 304)) / 255, depth, depth > 0

    return with_tf(folder, load)


rgbd.contender("decode only")(decode_only)

tiny = Workload("tiny-png", "32x32 PNGs to float32, batches of 256", tiny_files, rounds=3)


@tiny.contender("colds")
def _(folder):
    import colds

    columns = {"image": colds.Image(dtype="float32")}
    return delivered(lambda: colds_loader(folder, columns, 256))


@tiny.contender("torchvision")
def _(folder):
    from torchvision.io import decode_image

    return with_torch(torch_files(folder, lambda path: (decode_image(path, "RGB") / 255,)), 256)


@tiny.contender("tf.data")
def _(folder):
    import tensorflow as tf

    def run():
        images = tf_dataset(folder, lambda content: (tf.io.decode_png(content, 3),)).batch(256)
        scaled = images.map(lambda image, label: (tf.cast(image, tf.float32) / 255, label))
        return scaled.prefetch(tf.data.AUTOTUNE)

    return delivered(run)


tiny.contender("decode only")(decode_only)

singles = Workload("photos-single", "The photos in batches of 1", photo_files, rounds=3)
singles.contender("colds")(
    lambda folder: delivered(lambda: colds_loader(folder, normalized_image(), 1))
)
singles.contender("torchvision")(lambda folder: with_torch(torch_photos(folder), 1))
singles.contender("tf.data")(lambda folder: with_tf(folder, tf_photo(), 1))
singles.contender("decode only")(decode_only)

# Each cache is filled before the timing.
cached = Workload("cached", "Later epochs of the photos, from memory", photo_files, rounds=3)
cached_tiny = Workload(
    "cached-tiny", "Later epochs of the 32x32 PNGs, from memory", tiny_files, rounds=3
)


def _once_filled(loader):
    for _ in zip(range(loader.steps_per_epoch), loader, strict=False):
        pass
    return delivered(lambda: loader)


@cached.contender("colds")
def _(folder):
    loader = colds_loader(folder, normalized_image(), cache=True, epochs=CACHED_EPOCHS)
    return _once_filled(loader)


@cached_tiny.contender("colds")
def _(folder):
    import colds

    columns = {"image": colds.Image(dtype="float32")}
    loader = colds_loader(folder, columns, 256, cache=True, epochs=CACHED_EPOCHS)
    return _once_filled(loader)


def _tf_cached(folder, load, batch_size):
    import tensorflow as tf

    rows = tf_dataset(folder, load, shuffle=False).cache().shuffle(len(listed(folder)))
    batches = rows.batch(batch_size, num_parallel_calls=tf.data.AUTOTUNE)
    return delivered(lambda: batches.repeat(CACHED_EPOCHS).prefetch(tf.data.AUTOTUNE))


cached.contender("tf.data")(lambda folder: _tf_cached(folder, tf_photo(), BATCH))


@cached_tiny.contender("tf.data")
def _(folder):
    import tensorflow as tf

    def load(content):
        return (tf.cast(tf.io.decode_png(content, 3), tf.float32) / 255,)

    return _tf_cached(folder, load, 256)
