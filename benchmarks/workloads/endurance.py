"""What a long training run asks of the Loader."""

import statistics
import time

from benchmarks.race import Workload, own_memory
from benchmarks.workloads.images import photo_files
from benchmarks.workloads.tabular import census_2m, census_schema, with_colds, write_census


def census_5gb(folder):
    write_census(folder, 46_000_000)


def photo_loader(folder, **options):
    import colds

    image = colds.Image(size=(224, 224), dtype="float32")
    schema = colds.Schema({"image": image, "label": "int64"}, target="label")
    return colds.Loader(folder / "table.csv", schema, 32, shuffle=True, **options)


spill = Workload("spill", "A 5 GB CSV, shuffled whole", census_5gb, rounds=1, by_default=False)
spill.contender("colds")(lambda folder: with_colds(folder, census_schema()))


def over_epochs(loader, steps):
    def run():
        rows, memory = 0, []
        for _ in range(100):
            for _, (_, target) in zip(range(steps), loader, strict=False):
                rows += len(target)
            memory.append(own_memory() / 1e6)
        early, late = statistics.median(memory[5:15]), statistics.median(memory[-10:])
        return {"rows": rows, "mb_at_epoch_10": early, "mb_at_epoch_100": late}

    return run


table_epochs = Workload(
    "epochs-table", "100 census epochs", census_2m, rounds=1, tenfold=False, by_default=False
)


@table_epochs.contender("colds")
def _(folder):
    import colds

    loader = colds.Loader(folder / "table.csv", census_schema(), 256, shuffle=True)
    return over_epochs(loader, len(loader))


photo_epochs = Workload(
    "epochs-photos",
    "100 epochs, each left after 5 batches",
    photo_files,
    rounds=1,
    tenfold=False,
    by_default=False,
)
photo_epochs.contender("colds")(lambda folder: over_epochs(photo_loader(folder), 5))

resume = Workload(
    "resume", "The last batch of an epoch of photos, from a state", photo_files, tenfold=False
)


@resume.contender("colds")
def _(folder):
    loader = photo_loader(folder)
    for _ in zip(range(len(loader) - 1), loader, strict=False):
        state = loader.state_dict()

    def run():
        resumed = photo_loader(folder)
        resumed.load_state_dict(state)
        return sum(len(target) for _, target in resumed)

    return run


busy = Workload(
    "busy-loop", "Photos, with 30 ms of work a step", photo_files, rounds=3, tenfold=False
)


def training(folder, step):
    def run():
        rows, in_steps, began = 0, 0.0, time.perf_counter()
        for _, target in photo_loader(folder):
            start = time.perf_counter()
            step(start + 0.03)
            rows, in_steps = rows + len(target), in_steps + time.perf_counter() - start
        return {"rows": rows, "waiting_share": 1 - in_steps / (time.perf_counter() - began)}

    return run


def hold_the_gil(until):
    while time.perf_counter() < until:
        pass


def release_the_gil(until):
    """As much CPU, in calls that let other threads run."""
    import hashlib

    block = bytes(1 << 20)
    while time.perf_counter() < until:
        hashlib.md5(block)


busy.contender("colds")(lambda folder: training(folder, hold_the_gil))
busy.contender("the same work without the GIL")(lambda folder: training(folder, release_the_gil))
