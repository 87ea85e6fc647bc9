"""One contender's process: a timed run for each line on standard input."""

import gc
import json
import os
import sys
import time
from pathlib import Path

from benchmarks.race import discover

if __name__ == "__main__":
    # Libraries print, also from C; replies need a stream of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    workload, name, folder = sys.argv[1:]
    run = discover()[workload].contenders[name](Path(folder))
    for _ in sys.stdin:
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        figures = {"seconds": seconds} | (result if isinstance(result, dict) else {"rows": result})
        gc.collect()
        print(json.dumps(figures), file=replies, flush=True)
