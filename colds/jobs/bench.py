"""`bench`: how fast a pipeline is, which stage limits it, and what to change."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from colds import files
from colds.errors import DataError, SchemaError, show
from colds.files.packs import pack_schema_text
from colds.jobs.cells import file_kinds, files_of, locations_in
from colds.loader.loader import Loader
from colds.media.augment import Crop
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster
from colds.schema.schema import Schema
from colds.table.scan import scan
from colds.table.sources import Source, flatten
from colds.threads import usable_cpus

_SAMPLE_ROWS = 48
_TABLE, _READ, _BATCH = "read the table", "read files", "gather batches"


@dataclass(frozen=True, repr=False)
class Timing:
    rows: int  # in an epoch
    start_seconds: float  # to read the table, once
    rows_per_second: float  # after that
    threads: int
    busy_cores: float
    stages: dict[str, float]  # seconds that one thread takes for one row
    limit: str
    advice: list[str]

    def __repr__(self) -> str:
        total, width = sum(self.stages.values()), max(map(len, self.stages))
        return "\n".join([
            f"{self.rows_per_second:,.0f} rows a second, with {self.busy_cores:.1f} cores busy in "
            f"{self.threads} threads.",
            f"The table is read once, in {self.start_seconds:.3g} s. An epoch of {self.rows:,} "
            f"rows then takes {self.rows / self.rows_per_second:.3g} s.",
            "",
            f"{'stage':{width}}  microseconds a row  share",
            *(
                f"{stage:{width}}  {seconds * 1e6:18,.2f}  {seconds / total:5.0%}"
                for stage, seconds in self.stages.items()
            ),
            "",
            f"The limit: {self.limit}.",
            *(f"- {line}" for line in self.advice),
        ])  # fmt: skip


def bench(
    source: Source, schema: Schema | None = None, *, seconds: float = 3, **options: Any
) -> Timing:
    """Run `Loader(source, schema, **options)` for `seconds`, and time its stages on a sample."""
    if not 0 < seconds < math.inf:
        raise SchemaError(f"seconds must be above 0, not {show(seconds)}.")
    hooks = {
        key: _Timed(options[key]) for key in ("transform", "batch_transform") if options.get(key)
    }
    options.update(hooks, epochs=None)
    began = time.perf_counter()
    with Loader(source, schema, **options) as loader:
        start = time.perf_counter() - began
        if not loader.rows:
            raise DataError("there are no rows to time.")
        # First, while the files are as cold as training would find them.
        stages = dict(_media_stages(source, loader, options))
        loader.peek()
        for hook in hooks.values():
            hook.calls.clear()
        rows, wall, cpu = _run(loader, seconds)
    for name, hook in hooks.items():
        rows_a_call = 1 if name == "transform" else min(loader.options.batch_size, loader.rows)
        stages[name] = sum(hook.calls) / max(1, len(hook.calls)) / rows_a_call
    if not stages:
        stages = {_TABLE: start / loader.rows, _BATCH: cpu / rows}
    limit = max(stages, key=stages.__getitem__)
    workers = loader.options.workers
    threads = usable_cpus() if workers is None else max(1, workers)
    crops = any(isinstance(step, Crop) for step in options.get("augment", ()))
    sources = [os.fspath(each) for each in flatten(source) if isinstance(each, str | os.PathLike)]
    may_presize = not crops and not any(map(pack_schema_text, sources))
    advice = list(_advice(limit, loader, may_presize, threads))
    return Timing(loader.rows, start, rows / wall, threads, cpu / wall, stages, limit, advice)


class _Timed:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.calls: list[float] = []

    def __call__(self, *arguments: Any) -> Any:
        began = time.perf_counter()
        result = self._function(*arguments)
        self.calls.append(time.perf_counter() - began)
        return result


def _run(loader: Loader, seconds: float) -> tuple[float, float, float]:
    """Rows, wall seconds and CPU seconds. Rows are counted by steps: a transform may merge them."""
    began, cpu, steps = time.perf_counter(), time.process_time(), 0
    for _ in loader:
        steps += 1
        if (wall := time.perf_counter() - began) >= seconds:
            break
    size, share = loader.options.batch_size, loader.rows / loader.world_size
    if loader.options.last in ("keep", "pad"):
        epochs, steps = divmod(steps, loader.steps_per_epoch)
        return epochs * share + steps * size, wall, time.process_time() - cpu
    return steps * size, wall, time.process_time() - cpu


def _media_stages(
    source: Source, loader: Loader, options: dict[str, Any]
) -> Iterator[tuple[str, float]]:
    schema = loader.schema
    # Photos first, since a crop counts in their pixels.
    names = sorted(
        (name for name in schema.batched if isinstance(schema[name], Media)),
        key=lambda name: not isinstance(kind := schema[name], Raster) or kind.renderer.labels,
    )
    if not names:
        return
    table = scan(source, schema, root=options.get("root"), max_errors=loader.options.max_errors)
    table = table.select(pl.selectors.by_name(names))
    sample = table.gather_every(-(-loader.rows // _SAMPLE_ROWS)).collect()
    in_files = [name for name in names if name in file_kinds(schema)]
    if locations := set(locations_in(sample.select(pl.selectors.by_name(in_files)))):
        began = time.perf_counter()
        contents = _contents(locations)
        yield _READ, (time.perf_counter() - began) / sample.height
        sample = sample.with_columns(_with_contents(sample[name], contents) for name in in_files)
    before = 0.0
    for count, name in enumerate(names, 1):
        some = Schema({each: schema[each] for each in names[:count]})
        augment = options.get("augment", ()) if isinstance(schema[names[0]], Raster) else ()
        so_far = _decode_seconds(sample, some, augment, loader.options.batch_size)
        yield f"decode {name!r}", max(0.0, so_far - before)
        before = so_far


def _contents(locations: set[str]) -> dict[str, bytes]:
    """A file that cannot be read is left for the Loader to report or skip."""
    read, contents = files.start_reads(locations), {}
    for location in locations:
        try:
            contents[location] = read(location)
        except DataError:
            contents[location] = b""
    return contents


def _with_contents(cells: pl.Series, contents: dict[str, bytes]) -> pl.Series:
    rows = [
        [contents.get(file, file) for file in files_of(cell)] or None for cell in cells.to_list()
    ]
    sequences = pl.Series(cells.name, rows, pl.List(pl.Binary))
    return sequences if cells.dtype.is_nested() else sequences.list.first()


def _decode_seconds(sample: pl.DataFrame, schema: Schema, augment: Any, batch_size: int) -> float:
    """The best of three passes. Rows that fail, or fit no batch, are the real run's to report."""
    best = math.inf
    with Loader(sample, schema, batch_size, augment=augment, workers=0, world_size=1) as loader:
        for _ in range(3):
            began, rows = time.perf_counter(), 0
            try:
                for batch in loader:
                    rows += len(batch[next(iter(schema))])
            except DataError:
                if batch_size > 1:
                    return _decode_seconds(sample, schema, augment, 1)
            best = min(best, (time.perf_counter() - began) / max(1, rows))
    return best


def _advice(limit: str, loader: Loader, may_presize: bool, threads: int) -> Iterator[str]:
    options = loader.options
    if limit == _TABLE:
        yield "It is read once: keep one Loader for all epochs."
        yield "If it is a large text file, `colds pack` stores it typed, which reads faster."
        return
    if limit == _BATCH:
        yield f"Each batch has a fixed cost, so use a batch size above {options.batch_size}."
        return
    if limit.endswith("transform"):
        yield "Do its work in NumPy or OpenCV calls: Python loops run in one thread at a time."
        yield "Leave resizing, crops, flips and normalizing to the schema and to augment."
    elif limit == _READ:
        yield "Copy the files to a local disk, or join them in a few large ones with `colds pack`."
    rasters = [
        kind for name in loader.schema.batched if isinstance(kind := loader.schema[name], Raster)
    ]
    if any(kind.stored is kind for kind in rasters) and not limit.endswith("transform"):
        if options.cache:
            yield "The stages are those of the first epoch; later ones skip what the cache holds."
        else:
            yield "cache=True keeps pixels in memory, so later epochs decode nothing."
        if not all(kind.size for kind in rasters):
            yield "Set size in the schema: a JPEG is then decoded at a smaller scale."
        elif may_presize:
            yield "`colds pack --presize` stores pixels at the schema's size, ready for a batch."
    if threads < usable_cpus():
        yield f"Use all {usable_cpus()} cores: leave workers unset."
    elif limit != _READ:
        yield f"This work runs in threads, so more than {threads} cores would help."
