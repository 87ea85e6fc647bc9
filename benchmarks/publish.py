"""Rewrite the table and chart of docs/benchmarks.md: `python -m benchmarks.publish FILE.json`."""

import json
import re
import sys
from operator import itemgetter
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.race import TENFOLD, discover

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
# Contenders that show a bound, and do not do the job.
NO_PEERS = re.compile("colds|decode only|polars|no loading|without the GIL|loose files|python only")
# Each heading, and how the names of its workloads start. The first takes those that none claims.
TOPICS = {
    "Media to batches": (),
    "Tables to batches": (
        "census",
        "fit",
        "multi",
        "long",
        "mnist",
        "fer",
        "many",
        "wide",
        "parse",
    ),
    "Reading tables": ("read-", "infer-"),
    "Preprocessing": ("features", "split", "folds", "windows", "sql-", "scan-"),
    "Checks and packs": ("check-", "pack-"),
    "Commands": ("cli-",),
    "Long runs": ("spill", "epochs-", "resume", "busy-", "gpu-"),
}
HEAD = """| Workload | Job | Rows/s | Seconds | First batch | MB | At 10x | Speed over (MB) | Goal |
|---|---|--:|--:|--:|--:|--:|---|---|
"""


def rate(figures):
    return figures["rows"] / figures["seconds"]


def ratios(results):
    """colds' speed over each other contender's, the closest first."""
    others = {name: each for name, each in results.items() if name not in ("colds", TENFOLD)}
    own = rate(results["colds"])
    return sorted(((name, own / rate(each)) for name, each in others.items()), key=itemgetter(1))


def fastest_peer(results):
    return next((pair for pair in ratios(results) if not NO_PEERS.search(pair[0])), None)


def verdict(results):
    if (peer := fastest_peer(results)) is None:
        return ""
    met = peer[1] >= 2 or dict(ratios(results)).get("decode only", 0) >= 0.9
    return "met" if met else "short" if peer[1] >= 1 else "**loses**"


def table_row(workload, results):
    own, large = results["colds"], results.get(TENFOLD)
    cells = [
        f"`{workload.name}`",
        workload.title,
        f"{rate(own):,.0f}" if own["rows"] > 1 else "",
        f"{own['seconds']:.2g}",
        f"{own['first_batch_s']:.2g}" if "first_batch_s" in own else "",
        f"{own['peak_mb']:,.0f}",
        f"{large['seconds'] / own['seconds']:.1f}x, {large['peak_mb']:,.0f} MB" if large else "",
        "; ".join(
            f"{ratio:.2f}x {name} ({results[name]['peak_mb']:,.0f})"
            for name, ratio in ratios(results)
        ),
        verdict(results),
    ]
    return f"| {' | '.join(cells)} |\n"


def topic_of(name):
    return next((topic for topic in TOPICS if name.startswith(TOPICS[topic])), next(iter(TOPICS)))


def tables(figures):
    rows = dict.fromkeys(TOPICS, "")
    for name, workload in discover().items():
        if name in figures:
            rows[topic_of(name)] += table_row(workload, figures[name])
    return "".join(f"\n### {topic}\n\n{HEAD}{rows[topic]}" for topic in TOPICS if rows[topic])


def draw(figures, path):
    raced = {name: peer for name, results in figures.items() if (peer := fastest_peer(results))}
    lines = sorted(raced.items(), key=lambda item: item[1][1])
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    _, axes = plt.subplots(figsize=(8, 0.17 * len(lines) + 1), layout="constrained")
    bars = axes.barh(
        [f"{name} ({peer})" for name, (peer, _) in lines],
        [ratio - 1 for _, (_, ratio) in lines],
        left=1,
        color=["#2a7ab0" if ratio >= 1 else "#c8553d" for _, (_, ratio) in lines],
    )
    axes.bar_label(bars, [f"{ratio:.2f}x" for _, (_, ratio) in lines], padding=3)
    axes.axvline(2, color="grey", linestyle=":")
    axes.set(xscale="log", xlabel="colds' speed over the fastest peer's")
    axes.margins(x=0.12, y=0.005)
    ticks = [0.25, 0.5, 1, 2, 4, 8, 16]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    plt.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    figures = json.loads(Path(sys.argv[1]).read_text())
    generated = re.compile(r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end -->)")
    PAGE.write_text(generated.sub(lambda _: tables(figures), PAGE.read_text()))
    draw(figures, PAGE.with_suffix(".svg"))
