"""How long colds holds the GIL for each row: `python -m benchmarks.gil photos cached-tiny`."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.race import CACHE, Runner, discover, prepared

RATE = 500  # samples a second
SECONDS = 6


def microseconds_a_row(workload, folder, samples):
    with Runner(workload, "colds", folder) as runner:
        runner.run()
        command = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
        command += ["-r", str(RATE), "-f", "raw", "-o", samples, "-p", str(runner.pid)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as spy:
            time.sleep(0.5)
            rows, end = 0, time.monotonic() + SECONDS
            while time.monotonic() < end:
                rows += runner.run()["rows"]
            spy.send_signal(signal.SIGINT)
    # Only stacks that pass through colds: between runs, the contender collects garbage.
    stacks = [line for line in samples.read_text().splitlines() if "colds/" in line]
    return sum(int(line.rpartition(" ")[2]) for line in stacks) / RATE / rows * 1e6


if __name__ == "__main__":
    for name in sys.argv[1:]:
        workload = discover()[name]
        with tempfile.TemporaryDirectory() as scratch:
            held = microseconds_a_row(workload, prepared(workload, CACHE), Path(scratch, "samples"))
        print(f"{name}: the GIL is held {held:.1f} microseconds a row")
