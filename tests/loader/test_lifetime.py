"""However a loop ends, no thread is left; and no other process hangs."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import polars as pl
import pytest

import colds
from colds import threads
from colds.loader import prefetch


def running():
    return [thread for thread in threading.enumerate() if thread.name.startswith("colds")]


def open_files():
    return len(os.listdir("/dev/fd"))


def test_break_exception_and_garbage_collection_stop_the_threads(pictures):
    loader = colds.Loader(*pictures, 2, epochs=None, workers=3)
    loader.peek()
    files = open_files()
    for _ in loader:
        assert running()
        break
    assert not running()
    with pytest.raises(KeyError):
        for features, _ in loader:
            features["absent"]
    assert not running()
    cycle = [iter(loader)]
    cycle.append(cycle)
    next(cycle[0])
    del cycle
    gc.collect()
    for thread in running():
        thread.join(10)
    assert not running()
    assert open_files() == files


def test_close_ends_a_loop_and_the_loader_can_go_on(pictures):
    with colds.Loader(*pictures, 4, epochs=None) as loader:
        batches = iter(loader)
        next(batches)
    assert not running()
    with pytest.raises(colds.ColdsError, match="closed"):
        list(batches)
    assert loader.peek()[1].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("options", "budget", "ahead"), [({"prefetch": 3}, 1 << 30, 3), ({"prefetch": 50}, 20_000, 2)]
)
def test_prefetch_is_bounded_in_batches_and_bytes(monkeypatch, options, budget, ahead):
    monkeypatch.setattr(prefetch, "MOST_BYTES_AHEAD", budget)
    made = []
    table = {"x": np.zeros((100, 1000))}
    batches = iter(
        colds.Loader(table, None, 1, batch_transform=lambda b: made.append(1), **options)
    )
    next(batches)
    deadline = time.monotonic() + 10
    while len(made) < 1 + ahead and time.monotonic() < deadline:
        time.sleep(0.01)
    time.sleep(0.05)
    assert len(made) == 1 + ahead


SCRIPT = """
import os, sys, time, colds
schema = colds.Schema({"image": colds.Image(size=(300, 300))})
loader = colds.Loader(sys.argv[1], schema, 8, epochs=None, transform=%s)
"""


def start(pictures, rest, transform="None"):
    command = [sys.executable, "-c", SCRIPT % transform + rest, pictures[0]]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_exit_with_a_live_iterator(pictures):
    process = start(pictures, "batches = iter(loader); next(batches)")
    assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 0


def test_ctrl_c(pictures):
    slow = "lambda row, rng: os.write(1, b'working\\n') and time.sleep(0.5) or row"
    process = start(pictures, "for batch in loader: pass", slow)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")


def test_a_forked_child_is_refused_at_once(pictures):
    process = start(pictures, """
if os.fork() == 0:
    for use in (loader.peek, lambda: list(iter(loader)), lambda: colds.scan(sys.argv[1])):
        try:
            use()
        except colds.ColdsError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
""")  # fmt: skip
    assert process.communicate(timeout=60)[0].count('"spawn"') == 3


def test_a_loader_pickles_with_its_place_for_another_process(pictures):
    path, schema = pictures
    table = colds.scan(path, schema).filter(pl.col("id") > 2)
    loader = colds.Loader(table, schema, 5, shuffle=True, batch_transform=lambda b: b[1].tolist())
    list(loader)
    code = "import pickle, sys; print(list(pickle.load(sys.stdin.buffer)))"
    there = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(loader), capture_output=True, check=True
    )
    assert there.stdout.decode().strip() == str(list(loader))


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize(
    ("allowed", "quota", "ranks", "expected"),
    [
        (64, "max", 1, 64),
        (6, "max", 1, 6),
        (64, "250000", 1, 3),
        (64, "max", 8, 8),
        (8, "max", 8, 8),
        (64, "100000", 4, 1),
    ],
)
def test_default_workers_follow_the_usable_cpus(
    monkeypatch, write, allowed, quota, ranks, expected
):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)))
    monkeypatch.setattr(threads, "CGROUP", write(f"{quota} 100000\n", "cpu.max").parent)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    assert threads.usable_cpus() == expected


def test_the_switch_interval_is_short_only_while_workers_run(pictures):
    gc.collect()
    before = sys.getswitchinterval()
    sys.setswitchinterval(0.003)
    try:
        users = sys.getswitchinterval()
        during = [sys.getswitchinterval() for _ in colds.Loader(*pictures, 8)]
        assert during[0] == pytest.approx(2e-4)
        assert sys.getswitchinterval() == users
    finally:
        sys.setswitchinterval(before)
