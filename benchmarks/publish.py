"""Rewrite the table and chart of docs/benchmarks.md: `python -m benchmarks.publish FILE.json`."""

import json
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.race import discover

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
# Contenders that show a bound, and do not do the job.
NO_PEERS = re.compile("colds|decode only|polars|no loading|without the GIL|loose files")


def rate(figures):
    return figures["rows"] / figures["seconds"]


def ratios(results):
    own = rate(results["colds"])
    return {name: own / rate(each) for name, each in results.items() if name != "colds"}


def table_row(workload, results):
    own, others = results["colds"], sorted(ratios(results).items(), key=lambda pair: pair[1])
    speed = f"{rate(own):,.0f}/s" if own["rows"] > 1 else f"{own['seconds']:.2f} s"
    against = "; ".join(
        f"{ratio:.2f}x {name} ({results[name]['peak_mb']:,.0f} MB)" for name, ratio in others
    )
    return f"| `{workload.name}` | {workload.title} | {speed} | {own['peak_mb']:,.0f} | {against} |"


def draw(figures, path):
    fastest = {
        name: min(peers, key=lambda pair: pair[1])
        for name, results in figures.items()
        if (peers := [pair for pair in ratios(results).items() if not NO_PEERS.search(pair[0])])
    }
    lines = sorted(fastest.items(), key=lambda item: item[1][1])
    plt.rcParams["svg.fonttype"] = "none"
    _, axes = plt.subplots(figsize=(8, 0.3 * len(lines) + 1), layout="constrained")
    bars = axes.barh(
        [f"{name} (against {peer})" for name, (peer, _) in lines],
        [ratio - 1 for _, (_, ratio) in lines],
        left=1,
        color=["#2a7ab0" if ratio >= 1 else "#c8553d" for _, (_, ratio) in lines],
    )
    axes.bar_label(bars, [f"{ratio:.2f}x" for _, (_, ratio) in lines], padding=3)
    axes.axvline(2, color="grey", linestyle=":")
    axes.set(xscale="log", xlim=(0.15, 40), xlabel="colds' speed over the fastest peer's")
    axes.set_xticks([0.25, 0.5, 1, 2, 4, 8, 16], ["0.25", "0.5", "1", "2", "4", "8", "16"])
    axes.minorticks_off()
    plt.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    figures = json.loads(Path(sys.argv[1]).read_text())
    rows = [table_row(each, figures[name]) for name, each in discover().items() if name in figures]
    head = "| Workload | Job | Rows | Peak MB | colds' speed over each contender's |\n"
    table = head + "|---|---|--:|--:|---|\n" + "\n".join(rows) + "\n"
    old_table = re.compile(r"(?m)^\| Workload \| Job.*\n(\|.*\n)*")
    PAGE.write_text(old_table.sub(lambda _: table, PAGE.read_text()))
    draw(figures, PAGE.with_suffix(".svg"))
