"""Further peers on the photo workloads: NVIDIA DALI on the CPU, and Daft."""

import os

import numpy as np

from benchmarks.workloads.images import (
    BATCH,
    CORES,
    MEAN,
    SIZE,
    STD,
    camera,
    listed,
    photos,
    recipe,
)


def dali(folder, augment=False):
    """Its resize antialiases, as colds' does."""
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=BATCH, num_threads=CORES, device_id=None)
    def pipeline(paths, labels):
        content, label = fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=True)
        if augment:
            image = fn.decoders.image_random_crop(content, random_area=(0.08, 1))
        else:
            image = fn.decoders.image(content)
        return fn.crop_mirror_normalize(
            fn.resize(image, size=SIZE),
            mean=[255 * value for value in MEAN],
            std=[255 * value for value in STD],
            mirror=fn.random.coin_flip() if augment else 0,
            output_layout="CHW" if augment else "HWC",
        ), label

    def run():
        paths, labels = map(list, zip(*listed(folder), strict=True))
        batches = pipeline(paths, labels)
        return sum(len(batches.run()[1]) for _ in range(len(paths) // BATCH))

    return run


def with_daft(folder):
    os.environ.update(
        DO_NOT_TRACK="true",
        SCARF_NO_ANALYTICS="true",
        DAFT_PROGRESS_BAR="0",
        DAFT_ANALYTICS_ENABLED="0",
    )
    import daft
    from daft.functions import decode_image, download, resize

    factor, offset = 1 / (255 * np.float32(STD)), -np.float32(MEAN) / np.float32(STD)

    def run():
        paths, labels = zip(*np.random.permutation(np.array(listed(folder), object)), strict=True)
        table = daft.from_pydict({"path": list(paths), "label": list(labels)}).into_batches(BATCH)
        image = resize(decode_image(download(table["path"]), mode="RGB"), *SIZE)
        rows = 0
        for batch in table.select(image.alias("image"), "label").to_arrow_iter():
            pixels = batch["image"].storage.flatten().to_numpy().reshape(-1, *SIZE, 3)
            lines = pixels.reshape(-1, SIZE[1] * 3) * np.tile(factor, SIZE[1])
            lines += np.tile(offset, SIZE[1])
            rows += len(pixels)
        return rows

    return run


for workload in (photos, camera):
    workload.contender("DALI")(dali)
    workload.contender("Daft")(with_daft)
recipe.contender("DALI")(lambda folder: dali(folder, augment=True))
