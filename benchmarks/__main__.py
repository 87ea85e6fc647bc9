"""Race colds against its peers: `python -m benchmarks [WORKLOAD...]`."""

import argparse
import fnmatch
import json
from pathlib import Path

from benchmarks.race import CACHE, TENFOLD, alone, discover, prepared, race

STANDARD = ("rows", "seconds", "peak_mb")


def report(workload, results):
    print(f"\n{workload.name}: {workload.title}")
    rates = {name: figures["rows"] / figures["seconds"] for name, figures in results.items()}
    for name, figures in results.items():
        ratio = f"colds {rates['colds'] / rates[name]:5.2f}x" if "colds" in rates else ""
        more = "".join(f"  {key} {figures[key]:.4g}" for key in figures if key not in STANDARD)
        print(
            f"  {name:28}{rates[name]:14,.1f} rows/s {figures['seconds']:8.3f} s "
            f"{figures['peak_mb']:7,.0f} MB  {ratio}{more}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="names or patterns; default: the quick ones")
    parser.add_argument("--list", action="store_true", help="name the workloads and stop")
    parser.add_argument("--only", help="comma-separated contenders")
    parser.add_argument("--rounds", type=int, help="timed rounds; 0 only writes the inputs")
    parser.add_argument("--tenfold", action="store_true", help="also ten times the input")
    parser.add_argument("--json", type=Path, help="add the figures to this file")
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args()
    known = discover()
    chosen = [name for pattern in args.workloads for name in fnmatch.filter(known, pattern)]
    if args.workloads and not chosen:
        parser.error("no such workload; see --list")
    for name in chosen or [name for name in known if known[name].by_default or args.list]:
        workload = known[name]
        if args.list:
            print(f"{name:24}{workload.title}")
            continue
        folder = prepared(workload, args.cache)
        large = prepared(workload, args.cache, 10) if args.tenfold and workload.scales else None
        if args.rounds == 0:
            continue
        names = [n for n in workload.contenders if not args.only or n in args.only.split(",")]
        results = race(workload, folder, names, args.rounds or workload.rounds)
        if large:
            results[TENFOLD] = alone(workload, large)
        report(workload, results)
        if args.json:
            saved = json.loads(args.json.read_text()) if args.json.exists() else {}
            args.json.write_text(json.dumps(saved | {name: results}, indent=1))


main()
