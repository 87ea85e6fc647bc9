"""Rows with features and a photo."""

import numpy as np

from benchmarks.race import Workload, delivered
from benchmarks.workloads import images, tabular
from benchmarks.workloads.reading import clean_lines
from benchmarks.workloads.tabular import LABELS, NAMES, NUMBERS

ROWS = 1024


def mixed_rows(folder, times=1):
    images.photo_files(folder)
    rows = "".join(f"{row % 512}.jpg,{line}" for row, line in enumerate(clean_lines(ROWS)))
    (folder / "mixed.csv").write_text(",".join(["image", *NAMES]) + "\n" + rows * times)


mixed = Workload("mixed", "A photo and 14 census features in each row", mixed_rows, rounds=3)


@mixed.contender("colds")
def _(folder):
    import colds

    image = colds.Image(size=images.SIZE, mean=images.MEAN, std=images.STD, layout="chw")
    schema = tabular.census_schema().replace(header=True) | {"image": image}

    return tabular.with_colds(folder, schema, images.BATCH, name="mixed.csv")


@mixed.contender("torchvision")
def _(folder):
    import pandas as pd
    import torch

    torch.set_num_threads(1)
    classes, moments = tabular.census_knowledge()
    dtypes = {name: pd.CategoricalDtype(known) for name, known in classes.items()}
    mean, std = np.array([moments[name] for name in NUMBERS], np.float32).T
    photos = images.torch_photos(folder)

    def start():
        frame = pd.read_csv(folder / "mixed.csv", dtype=dtypes | dict.fromkeys(NUMBERS, "float32"))
        rows = torch.utils.data.StackDataset(
            torch.utils.data.Subset(photos, range(ROWS)),
            (frame[NUMBERS].to_numpy() - mean) / std,
            np.stack([frame[name].cat.codes for name in LABELS], axis=1, dtype=np.int64),
            (frame["income"] == ">50K").tolist(),
        )
        return torch.utils.data.DataLoader(rows, images.BATCH, True, num_workers=images.CORES)

    return delivered(start)
