"""Workloads, and the race between their contenders.

Each contender lives in a process of its own. A first, untimed round warms it up and samples its
memory; the timed rounds then take turns, so that a slow spell of the machine hits them all.
"""

import importlib
import inspect
import json
import os
import pkgutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks import workloads

WORKLOADS = {}
CACHE = Path(tempfile.gettempdir(), "colds-bench")  # of inputs
TENFOLD = "colds at 10x"


@dataclass
class Workload:
    """`prepare(folder)` writes the input once; workloads with one `prepare` share its folder.

    If it takes `times` too, colds can also be timed on ten times the input.
    """

    name: str
    title: str
    prepare: Callable[..., None]
    contenders: dict = field(default_factory=dict)
    rounds: int = 5
    tenfold: bool = True  # False: ten times the input would show nothing new
    by_default: bool = True  # False: runs only when named, since it takes minutes or gigabytes

    def __post_init__(self):
        WORKLOADS[self.name] = self

    @property
    def scales(self):
        return self.tenfold and "times" in inspect.signature(self.prepare).parameters

    def contender(self, name):
        """Register `setup(folder)`, which imports and returns the function that is timed.

        That function returns the number of rows that it delivered, or a dict with `rows`, and
        optionally `seconds` (in place of the whole call's) and further figures to report.
        """

        def register(setup):
            self.contenders[name] = setup
            return setup

        return register


def discover():
    for module in pkgutil.iter_modules(workloads.__path__):
        importlib.import_module(f"{workloads.__name__}.{module.name}")
    return WORKLOADS


def real_data():
    """The folder of public data sets from which inputs are made."""
    if "COLDS_TEST_DATA" not in os.environ:
        sys.exit("Set COLDS_TEST_DATA to the folder of public data; see docs/benchmarks.md.")
    return Path(os.environ["COLDS_TEST_DATA"]).resolve()


def delivered(start, rows_in=lambda batch: len(batch[-1])):
    """The function to time, for a `start()` that gives batches whose last item has the rows."""

    def run():
        began = time.perf_counter()
        batches = iter(start())
        rows = rows_in(next(batches))
        first = time.perf_counter() - began
        return {"rows": rows + sum(map(rows_in, batches)), "first_batch_s": first}

    return run


def prepared(workload, cache, times=1):
    folder = cache / (workload.prepare.__name__ + f"_{times}x" * (times > 1))
    if not (folder / ".ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        workload.prepare(folder, **({"times": times} if times > 1 else {}))
        (folder / ".ready").touch()
    return folder


def race(workload, folder, names, rounds):
    """Median figures of each contender."""
    with ExitStack() as stack:
        runners = {name: stack.enter_context(Runner(workload, name, folder)) for name in names}
        peaks = {name: runner.watched(0.02)["peak_mb"] for name, runner in runners.items()}
        runs = [{name: runner.run() for name, runner in runners.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in runs[0][name]}
        | {"peak_mb": peaks[name]}
        for name in names
    }


def alone(workload, folder):
    """One run of colds, long enough to need no warm-up but that of the page cache."""
    for file in {file.stat().st_ino: file for file in folder.rglob("*") if file.is_file()}.values():
        with open(file, "rb") as content:
            while content.read(1 << 24):
                pass
    with Runner(workload, "colds", folder) as runner:
        return runner.watched(0.1)


class Runner(subprocess.Popen):
    def __init__(self, workload, name, folder):
        command = [sys.executable, "-m", "benchmarks.contender", workload.name, name, str(folder)]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.name = name

    def run(self):
        print(file=self.stdin, flush=True)
        reply = self.stdout.readline()
        if not reply:
            sys.exit(f"{self.name} failed")
        return json.loads(reply)

    def watched(self, interval):
        """A run, with the largest sum of memory over the process and its workers."""
        root, done, samples = psutil.Process(self.pid), threading.Event(), [0]

        def sample():
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                samples.append(sum(_memory(process) for process in family))

        def watch():
            while not done.is_set():
                sample()
                time.sleep(interval)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        figures = self.run()
        done.set()
        watcher.join()
        sample()
        return figures | {"peak_mb": max(samples) / 1e6}


def own_memory():
    return _memory(psutil.Process())


def _memory(process):
    """Linux: private and shared memory. Mapped files are left out; the kernel can drop them."""
    rollup = Path(f"/proc/{process.pid}/smaps_rollup")
    with suppress(OSError):
        lines = (line.split() for line in rollup.read_text().splitlines())
        return sum(int(line[1]) * 1024 for line in lines if line[0] in ("Pss_Anon:", "Pss_Shmem:"))
    return 0
