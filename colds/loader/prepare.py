"""A Loader's options, and reading its table into the state from which batches are made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from colds.errors import SchemaError, Skips, nearest
from colds.loader.batches import Batches
from colds.loader.layout import Layout
from colds.loader.media import MediaColumns
from colds.loader.media.cache import default_cache_bytes
from colds.loader.order import Order
from colds.loader.schedule import Last, Schedule
from colds.loader.store import RowStore
from colds.loader.transforming import Transform
from colds.loader.weights import balanced_weights, column_weights
from colds.schema.csv_options import Count
from colds.schema.options import Options, Positive
from colds.table.encode import Encoder
from colds.table.sources import Table
from colds.table.stream import stream


@dataclass(frozen=True, kw_only=True, repr=False)
class LoaderOptions(Options):
    batch_size: Positive = 32
    shuffle: bool = False
    seed: int = 0
    epochs: Positive | None = 1
    last: Last = "keep"
    keep: tuple[str, ...] = ()
    weights: str | None = None
    workers: Count | None = None
    prefetch: Count | None = None
    cache: bool | Count = False
    max_errors: Count = 0
    to: Literal["numpy", "torch"] = "numpy"

    @property
    def weight_columns(self) -> list[str]:
        return [self.weights] if self.weights and self.weights != "balanced" else []

    @property
    def plain_columns(self) -> list[str]:
        """Those that are needed as the table has them."""
        return [*self.keep, *self.weight_columns]


class Hooks(NamedTuple):
    augment: Sequence[Any]
    transform: Transform | None
    batch_transform: Callable[[Any], Any] | None


def read_table(
    table: Table, options: LoaderOptions, hooks: Hooks, ranks: tuple[int, int], skips: Skips
) -> Batches:
    schema = table.schema
    for name in set(options.plain_columns).difference(table.names):
        raise SchemaError(f"The table has no column {name!r}.{nearest(name, table.names)}")
    if not schema.batched and not options.keep:
        raise SchemaError("The schema has no column that would enter a batch.")
    if options.last == "pad" and "row_valid" in [*schema.batched, *options.keep]:
        raise SchemaError('last="pad" adds row_valid, which is also a column. Rename that.')
    layout, encoder = Layout(schema, options.keep), Encoder(schema, options.plain_columns)
    if hooks.augment and not layout.media:
        raise SchemaError("augment needs an image-like column, and the schema has none.")

    store = RowStore(stream(table, encoder.names, skips, encoder.encode))
    schedule = Schedule(store.height, options.batch_size, options.last, *ranks)
    schedule.check()
    weights = None
    if options.weights == "balanced" and store.height:
        weights = balanced_weights(store, schema)
    elif options.weights and store.height:
        weights = column_weights(store, options.weights)
    order = Order(store.height, options.seed, options.shuffle, weights)
    media = None
    if layout.media:
        cache = default_cache_bytes() if options.cache is True else int(options.cache)
        media = MediaColumns(layout.media, hooks.augment, cache, store.height)
    return Batches(
        store, order, schedule, layout, media, hooks.transform, hooks.batch_transform,
        options.max_errors,
    )  # fmt: skip
