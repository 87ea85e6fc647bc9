"""One shard of a pack: Parquet whose footer says where each embedded file lies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from colds.files import MARK, display, packs
from colds.files.arrow import expecting, flatten, open_arrow, read_leaves
from colds.files.locations import child
from colds.table.formats.arrow import checked, frame_from
from colds.table.formats.base import Block, Wanted
from colds.table.formats.parquet import Layout, with_locations


class ShardReader:
    text = False

    def __init__(self, folder: str, shard: packs.Shard, like: ShardReader | None = None) -> None:
        """All shards of a pack have one layout, so only the first is opened here."""
        self.location = child(folder, shard.name)
        self._shard = shard
        self._layout: Layout = like._layout if like else self._read_layout()
        self.fields: Mapping[str, pl.DataType] = self._layout.fields

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        yield partial(self._read, list(wanted))

    def _read_layout(self) -> Layout:
        footer = self._footer()
        return Layout(footer, self.location, packs.decode_index(footer.metadata[packs.INDEX_KEY]))

    def _footer(self) -> pq.FileMetaData:
        footer = packs.read_footer(self.location, self._shard)
        with expecting("Parquet", self.location):
            return pq.read_metadata(pa.BufferReader(footer))

    def _read(self, names: list[str]) -> Block:
        footer = self._footer()
        groups = range(footer.num_row_groups)
        size = self._shard.size
        with expecting("Parquet", self.location), open_arrow(self.location, size) as file:
            if footer.num_rows != self._shard.rows:
                raise pa.ArrowInvalid(f"the manifest gives it {self._shard.rows} rows")
            table = read_leaves(file, footer, groups, self._layout.leaves(names))
            index = packs.decode_index(footer.metadata[packs.INDEX_KEY])
            for name in index.keys() & names:
                places = _places(index[name], pl.Series(flatten(table[name]).is_valid()))
                table = with_locations(table, name, self.location, places)
            rows = footer.num_rows
            frame, trimmed = frame_from(checked(table, rows), rows, self.location, self.fields)
        return Block(frame, lambda row: {"path": display(self.location), "row": row}, (), trimmed)


def _places(index: npt.NDArray[np.uint64], present: pl.Series) -> pl.DataFrame:
    """The index has no entry for a missing file."""
    entries = pl.DataFrame(index, ["offset", "length", "hash"], orient="row")
    numbers = pl.when(present).then(present.cum_sum().cast(pl.Int64) - 1)
    return entries.select(
        place=pl.concat_str(pl.all(), separator=MARK).gather(numbers),
        fallback=pl.col("hash").cast(pl.String).gather(numbers),
    )
