"""Packs against Lance, Hugging Face `datasets` and loose files; over HTTP, and large."""

import os
import subprocess
import sys

import numpy as np

from benchmarks.race import Workload
from benchmarks.workloads import images
from benchmarks.workloads.images import BATCH, CORES, MEAN, SIZE, STD

TAKE = 256
TAKES = 40
REQUEST_DELAY = 0.03
LATE_EPOCHS = 4
FILE_BYTES = 122_000


def _photo_schema():
    import colds

    image = colds.Image(size=SIZE, mean=MEAN, std=STD)
    return colds.Schema({"image": image, "label": "int64"}, target="label")


def packed_photos(folder):
    import lance
    import pyarrow.parquet as pq

    import colds

    images.photo_files(folder)
    colds.pack(folder / "table.csv", _photo_schema(), folder / "pack", overwrite=True)
    table = pq.read_table(folder / "pack").flatten().rename_columns(["image", "path", "label"])
    lance.write_dataset(table, folder / "lance", mode="overwrite")


def packed_rgbd(folder):
    import colds

    images.rgbd_files(folder)
    columns = {
        "image": colds.Image(size=(228, 304), dtype="float32"),
        "depth": colds.Depth(size=(55, 74), scale=0.0002, valid=True),
        "label": "int64",
    }
    schema = colds.Schema(columns, target="label")
    colds.pack(folder / "table.csv", schema, folder / "pack", presize=True, overwrite=True)


def packed_arrays(folder, times=1):
    import colds

    rng = np.random.default_rng(0)
    for number in range(512):
        np.save(folder / f"{number}.npy", rng.integers(0, 256, FILE_BYTES, np.uint8))
    rows = np.arange(times * 10**9 // FILE_BYTES)
    table = {"array": [f"{row % 512}.npy" for row in rows], "label": rows % 10}
    schema = colds.Schema({"array": colds.File(), "label": "int64"}, target="label")
    colds.pack(table, schema, folder / "pack", root=folder, overwrite=True)


def _epochs(source, schema=None, epochs=1):
    import colds

    def run():
        loader = colds.Loader(source, schema, BATCH, shuffle=True, epochs=epochs)
        return sum(len(labels) for _, labels in loader)

    return run


def _random_rows(count):
    return np.random.default_rng(0).integers(count, size=(TAKES, TAKE))


take = Workload(
    "pack-take", f"The bytes of random photos, {TAKE} at a time", packed_photos, rounds=2
)


@take.contender("colds")
def _(folder):
    import colds
    from colds.files import read_bytes

    cells = colds.scan(folder / "pack").collect()["image"]
    takes = _random_rows(len(cells))
    return lambda: sum(len(list(map(read_bytes, cells[rows]))) for rows in takes)


@take.contender("lance")
def _(folder):
    import lance

    dataset = lance.dataset(folder / "lance")
    takes = _random_rows(dataset.count_rows())
    return lambda: sum(len(dataset.take(rows, columns=["image"])) for rows in takes)


epoch = Workload(
    "pack-epoch", "A shuffled epoch of the photos from a pack", packed_photos, rounds=2
)
epoch.contender("colds")(lambda folder: _epochs(folder / "pack"))
epoch.contender("colds on loose files")(
    lambda folder: _epochs(folder / "table.csv", _photo_schema())
)


def _datasets(folder, decode):
    """From its own memory-mapped Arrow copy, which is made before the timing."""
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HOME=str(folder / "hf"))
    import datasets
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    datasets.disable_progress_bars()
    steps = v2.Compose(
        [v2.Resize(SIZE), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, True)]
    )

    def tensor(image):
        if decode:
            return v2.functional.pil_to_tensor(image)
        return decode_image(torch.frombuffer(bytearray(image["bytes"]), dtype=torch.uint8), "RGB")

    rows = datasets.load_dataset(str(folder / "pack"), split="train")
    rows = rows.cast_column("image", datasets.Image(decode=decode)).with_transform(
        lambda batch: batch | {"image": [steps(tensor(image)) for image in batch["image"]]}
    )
    loader = torch.utils.data.DataLoader(rows, BATCH, shuffle=True, num_workers=CORES)
    return lambda: sum(len(batch["label"]) for batch in loader)


epoch.contender("decode only")(images.photos.contenders["decode only"])
epoch.contender("datasets + Pillow")(lambda folder: _datasets(folder, decode=True))
epoch.contender("datasets + torchvision")(lambda folder: _datasets(folder, decode=False))

presized = Workload(
    "pack-rgbd", "RGB-D from a pre-sized pack; peers read the PNGs", packed_rgbd, rounds=2
)
presized.contender("colds")(lambda folder: _epochs(folder / "pack"))
presized.contender("tf.data")(images.rgbd.contenders["tf.data"])

late = Workload("pack-remote", "Epochs over HTTP, each request 30 ms late", packed_photos, rounds=1)
late.contender("colds on local disk")(lambda folder: _epochs(folder / "pack", epochs=LATE_EPOCHS))


@late.contender("colds")
def _(folder):
    command = [sys.executable, "-m", "benchmarks.slow_server", folder / "pack", str(REQUEST_DELAY)]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    os.environ["no_proxy"] = "127.0.0.1"
    run = _epochs(f"http://127.0.0.1:{int(server.stdout.readline())}/pack", epochs=LATE_EPOCHS)
    run.server = server  # it ends when this process does
    return run


title = "A shuffled epoch of a 1 GB pack of 122 kB arrays, for its memory"
large = Workload("pack-large", title, packed_arrays, rounds=1, by_default=False)
large.contender("colds")(lambda folder: _epochs(folder / "pack"))
