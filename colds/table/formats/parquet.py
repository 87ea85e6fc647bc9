"""Parquet files. A column of embedded files, `struct<bytes, path>`, is read as locations."""

from __future__ import annotations

import posixpath
from collections.abc import Container, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from colds.files import MARK, display, named
from colds.files.arrow import expecting, flatten, is_list, open_arrow, open_parquet, read_leaves
from colds.files.read import expect_version, stamp
from colds.table.formats.arrow import BLOCK_BYTES, ArrowReader, Slab, alike, fields_of


class Layout:
    """Which of a file's leaf columns make each field."""

    def __init__(
        self, footer: pq.FileMetaData, location: str, media: Container[str] | None = None
    ) -> None:
        """`media` names the columns of files, where that is known."""
        parquet = open_parquet(pa.BufferReader(b""), footer)
        schema = parquet.schema_arrow
        self._schema = footer.schema.to_arrow_schema()
        self.fields = fields_of(schema, location)
        self.contents: dict[str, int] = {}  # for a column of files: the leaf with their bytes
        self._leaves: dict[str, list[int]] = {name: [] for name in self.fields}
        files = {
            field.name: field.type
            for field in schema
            if (_holds_files(field.type) if media is None else field.name in media)
        }
        for leaf, (name, *inner) in enumerate(parquet.column_paths):
            if name in files and inner[-1] == "bytes":
                self.contents[name] = leaf
                self.fields[name] = pl.List(pl.String) if is_list(files[name]) else pl.String()
            else:
                self._leaves[name].append(leaf)

    def describes(self, footer: pq.FileMetaData) -> bool:
        return alike(footer.schema.to_arrow_schema(), self._schema)

    def repetitive(self, names: Sequence[str], group: pq.RowGroupMetaData) -> list[int]:
        """The leaves of text that is stored as a dictionary, and is quickest to read as one."""
        if group.num_rows < 4096:
            return []
        texts = [n for n in names if self.fields[n] == pl.String and n not in self.contents]
        sizes = {leaf: group.column(leaf).total_uncompressed_size for leaf in self.leaves(texts)}
        return [leaf for leaf, size in sizes.items() if size < 4 * group.num_rows]

    def leaves(self, names: Sequence[str]) -> list[int]:
        """All but the bytes of files."""
        return [leaf for name in names for leaf in self._leaves[name]]


class ParquetReader(ArrowReader):
    format_name = "Parquet"

    def __init__(self, location: str, like: ParquetReader | None = None) -> None:
        self.location = location
        with expecting(self.format_name, location), open_arrow(location) as file:
            footer = open_parquet(file).metadata
            like = like if like and like._layout.describes(footer) else None
            self._layout: Layout = like._layout if like else Layout(footer, location)
        self.fields = self._layout.fields

    def slabs(self, names: list[str]) -> Iterator[Slab]:
        # A LazyFrame may be run long after the scan, so the footer is read anew.
        version = stamp(self.location)[1]
        with expecting(self.format_name, self.location), open_arrow(self.location) as file:
            footer = open_parquet(file).metadata
            if not self._layout.describes(footer):
                raise pa.ArrowInvalid("its columns changed after it was scanned")
            groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
            if sum(group.num_rows for group in groups) != footer.num_rows:
                raise pa.ArrowInvalid("its row counts disagree")
        read = partial(self._read, footer, version, names)
        start = first_row = rows = size = 0
        for stop, group in enumerate(groups, 1):
            rows += group.num_rows
            # Encoded values may take far fewer bytes than they will in memory.
            size += max(group.total_byte_size, 4 * group.num_rows * len(names))
            if size >= BLOCK_BYTES or stop == len(groups):
                yield Slab(partial(read, range(start, stop)), self.location, first_row, rows, size)
                start, first_row, rows, size = stop, first_row + rows, 0, 0

    def _read(
        self, footer: pq.FileMetaData, version: str, names: list[str], groups: range
    ) -> pa.Table:
        with open_arrow(self.location) as file:
            expect_version(self.location, version)
            leaves = self._layout.leaves(names)
            repetitive = self._layout.repetitive(names, footer.row_group(groups[0]))
            table = read_leaves(file, footer, groups, leaves, repetitive)
            for name in self._layout.contents.keys() & names:
                places = [self._places(file, footer, version, name, group) for group in groups]
                table = with_locations(table, name, self.location, pl.concat(places))
            return table

    def _places(
        self, file: Any, footer: pq.FileMetaData, version: str, name: str, group: int
    ) -> pl.DataFrame:
        """Where each file of a row group lies; null for one that is named and not embedded."""
        leaf = self._layout.contents[name]
        chunk = footer.row_group(group).column(leaf)
        if chunk.is_stats_set and chunk.statistics.null_count == 0:
            embedded = pl.repeat(True, chunk.num_values, eager=True)
        else:
            contents = flatten(read_leaves(file, footer, [group], [leaf]).column(0)).flatten()[0]
            embedded = pl.Series(contents.is_valid())
        index = pl.int_range(pl.len())
        file_name = posixpath.basename(display(self.location))
        return embedded.to_frame().select(
            place=pl.when(pl.first()).then(
                pl.lit(f"{leaf}{MARK}{group}{MARK}") + index.cast(pl.String) + MARK + version
            ),
            fallback=pl.lit(f"{file_name}/{name}/{group}/") + index.cast(pl.String),
        )


def with_locations(table: pa.Table, name: str, location: str, places: pl.DataFrame) -> pa.Table:
    """Turn a column's paths into locations, given each file's `place` and `fallback` name."""
    named.remember_hosts(location)
    column = table.column(name)
    paths = pl.Series(flatten(column).flatten()[0].cast(pa.large_string()))
    if paths.len() != places.height:
        raise pa.ArrowInvalid(f"column {name!r} has {paths.len()} paths for {places.height} files")
    member = pl.coalesce("path", "fallback") + (MARK + location + MARK) + pl.col("place")
    cells = places.with_columns(path=paths).select(pl.coalesce(member, "path")).to_series()
    located = cells.rechunk().to_arrow()
    if is_list(column.type):
        lengths = pc.list_value_length(column).cast(pa.int64()).fill_null(0).combine_chunks()
        offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(lengths)])
        located = pa.LargeListArray.from_arrays(
            offsets, located, mask=column.is_null().combine_chunks()
        )
    return table.set_column(table.schema.get_field_index(name), name, located)


def _holds_files(dtype: pa.DataType) -> bool:
    item = dtype.value_type if is_list(dtype) else dtype
    return pa.types.is_struct(item) and sorted(item.names) == ["bytes", "path"]
