"""Whole jobs: rows with features and a photo, ten times the photos, and the command line."""

import subprocess
import sys
import time

import numpy as np

from benchmarks.race import Workload
from benchmarks.workloads import images, tabular
from benchmarks.workloads.reading import census_files, census_lines
from benchmarks.workloads.tabular import LABELS, NAMES, NUMBERS, timed_first

ROWS = 1024


def mixed_rows(folder):
    images.photo_files(folder)
    lines = [line.replace(", ", ",") for line in census_lines(ROWS)]
    rows = "".join(f"{row % 512}.jpg,{line}" for row, line in enumerate(lines))
    (folder / "mixed.csv").write_text(",".join(["image", *NAMES]) + "\n" + rows)


mixed = Workload("mixed", "A photo and 14 census features in each row", mixed_rows, rounds=3)


@mixed.contender("colds")
def _(folder):
    import colds

    image = colds.Image(size=images.SIZE, mean=images.MEAN, std=images.STD, layout="chw")
    schema = tabular.census_schema().replace(header=True) | {"image": image}

    def run():
        began = time.perf_counter()
        loader = colds.Loader(folder / "mixed.csv", schema, images.BATCH, shuffle=True)
        return timed_first(began, (target for _, target in loader))

    return run


@mixed.contender("torchvision")
def _(folder):
    import pandas as pd
    import torch

    torch.set_num_threads(1)
    classes, moments = tabular.census_knowledge()
    dtypes = {name: pd.CategoricalDtype(known) for name, known in classes.items()}
    mean, std = np.array([moments[name] for name in NUMBERS], np.float32).T
    photos = images.torch_photos(folder)

    def run():
        began = time.perf_counter()
        frame = pd.read_csv(folder / "mixed.csv", dtype=dtypes | dict.fromkeys(NUMBERS, "float32"))
        rows = torch.utils.data.StackDataset(
            torch.utils.data.Subset(photos, range(ROWS)),
            (frame[NUMBERS].to_numpy() - mean) / std,
            np.stack([frame[name].cat.codes for name in LABELS], axis=1, dtype=np.int64),
            (frame["income"] == ">50K").tolist(),
        )
        loader = torch.utils.data.DataLoader(rows, images.BATCH, True, num_workers=images.CORES)
        return timed_first(began, (batch[-1] for batch in loader))

    return run


def photos_10x(folder):
    images.photo_files(folder)
    header, *rows = (folder / "table.csv").read_text().splitlines(keepends=True)
    (folder / "table.csv").write_text(header + "".join(rows) * 10)


tenfold = Workload("photos-10x", "Ten times the photos", photos_10x, rounds=1, by_default=False)
tenfold.contender("colds")(images.photos.contenders["colds"])

QUERY = "SELECT education, avg(hours) FROM t WHERE age > 30 GROUP BY education"
command = Workload("cli-sql", "A query with no schema, in a new process", census_files, rounds=3)


def running(*arguments):
    def run():
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return 1

    return run


@command.contender("colds")
def _(folder):
    return running("-m", "colds", "sql", QUERY, f"t={folder / 'clean.csv'}")


@command.contender("DuckDB")
def _(folder):
    code = "import duckdb, sys; t = duckdb.read_csv(sys.argv[1]); print(duckdb.sql(sys.argv[2]))"
    return running("-c", code, folder / "clean.csv", QUERY)
