"""Workloads, and the race between their contenders.

Each contender lives in a process of its own. A first, untimed round warms it up and samples its
memory; the timed rounds then take turns, so that a slow spell of the machine hits them all.
"""

import importlib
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


@dataclass
class Workload:
    """`prepare(folder)` writes the input once; workloads with one `prepare` share its folder."""

    name: str
    title: str
    prepare: Callable[[Path], None]
    contenders: dict = field(default_factory=dict)
    rounds: int = 5
    by_default: bool = True  # False: runs only when named, since it takes minutes or gigabytes

    def __post_init__(self):
        WORKLOADS[self.name] = self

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


def prepared(workload, cache):
    folder = cache / workload.prepare.__name__
    if not (folder / ".ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        workload.prepare(folder)
        (folder / ".ready").touch()
    return folder


def race(workload, folder, names, rounds):
    """Median figures of each contender."""
    with ExitStack() as stack:
        runners = {name: stack.enter_context(Runner(workload, name, folder)) for name in names}
        peaks = {name: runner.peak_memory() for name, runner in runners.items()}
        runs = [{name: runner.run() for name, runner in runners.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in runs[0][name]}
        | {"peak_mb": peaks[name] / 1e6}
        for name in names
    }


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

    def peak_memory(self):
        """The largest sum over the process and its workers, with shared pages counted once."""
        root, done, samples = psutil.Process(self.pid), threading.Event(), [0]

        def sample():
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                samples.append(sum(_memory(process) for process in family))

        def watch():
            while not done.is_set():
                sample()
                time.sleep(0.02)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        self.run()
        done.set()
        watcher.join()
        sample()
        return max(samples)


def own_memory():
    return _memory(psutil.Process())


def _memory(process):
    """Linux: private and shared memory. Mapped files are left out; the kernel can drop them."""
    rollup = Path(f"/proc/{process.pid}/smaps_rollup")
    with suppress(OSError):
        lines = (line.split() for line in rollup.read_text().splitlines())
        return sum(int(line[1]) * 1024 for line in lines if line[0] in ("Pss_Anon:", "Pss_Shmem:"))
    return 0
