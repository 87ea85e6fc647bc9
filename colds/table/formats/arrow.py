"""What the formats that PyArrow reads have in common."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import polars as pl
import pyarrow as pa

from colds.errors import DataError
from colds.files import display
from colds.files.arrow import expecting
from colds.table.csv.marks import may_be_spaces
from colds.table.formats.base import Block, Wanted

BLOCK_BYTES = 8 << 20
_TEXTS = (pa.string(), pa.large_string())
_FEW_ROWS = 4096


class Slab(NamedTuple):
    """Consecutive rows of one file."""

    read: Callable[[], pa.Table]
    location: str
    first_row: int
    rows: int
    size: int


class ArrowReader:
    """A file of slabs. Small slabs share a block, also across files of one `shape`."""

    text = False
    format_name: ClassVar[str]

    location: str
    fields: Mapping[str, pl.DataType]

    @property
    def shape(self) -> object:
        return id(self.fields)  # shared with the file before, if that has the same columns

    def slabs(self, names: list[str]) -> Iterator[Slab]:
        raise NotImplementedError

    def blocks(self, wanted: Wanted) -> Iterator[Callable[[], Block]]:
        return self.blocks_with((), wanted)

    def blocks_with(self, others: Sequence[Self], wanted: Wanted) -> Iterator[Callable[[], Block]]:
        slabs: list[Slab] = []
        size = 0
        try:
            for reader in (self, *others):
                for slab in reader.slabs(list(wanted)):
                    slabs.append(slab)
                    size += max(slab.size, BLOCK_BYTES // 256)
                    if size >= BLOCK_BYTES:
                        yield partial(self._block, slabs)
                        slabs, size = [], 0
        except DataError:  # is raised in its turn
            yield from [partial(self._block, slabs)] * bool(slabs)
            raise
        yield from [partial(self._block, slabs)] * bool(slabs)

    def _block(self, slabs: list[Slab]) -> Block:
        tables = []
        for slab in slabs:
            with expecting(self.format_name, slab.location):
                tables.append(checked(slab.read(), slab.rows))
        starts = [0, *itertools.accumulate(slab.rows for slab in slabs)]

        def place(row: int) -> dict[str, Any]:
            index = bisect.bisect(starts, row) - 1
            slab = slabs[index]
            return {"path": display(slab.location), "row": slab.first_row + row - starts[index]}

        if any(table.schema != tables[0].schema for table in tables):  # some have dictionaries
            tables = [_decoded(table, self.fields) for table in tables]
        table = pa.concat_tables(tables)
        with expecting(self.format_name, slabs[0].location):
            if len(tables) * _FEW_ROWS > starts[-1]:
                with suppress(pa.ArrowInvalid):  # dictionaries may outgrow their indices
                    table = table.combine_chunks()
            frame, trimmed = frame_from(table, starts[-1], slabs[0].location, self.fields)
        return Block(frame, place, trimmed=trimmed)


def fields_of(schema: pa.Schema, location: str) -> dict[str, pl.DataType]:
    for name, count in Counter(schema.names).items():
        if count > 1:
            raise DataError(f"{count} columns are named {name!r}.", path=display(location))
    return dict(_to_polars(pa.Table.from_batches([], schema), location).schema)


def alike(one: pa.Schema, other: pa.Schema) -> bool:
    """A field's metadata can change its type, as for Polars' Enum. The table's cannot."""
    return bool(one.remove_metadata().equals(other.remove_metadata(), check_metadata=True))


def checked(table: pa.Table, rows: int) -> pa.Table:
    """Polars trusts what it is handed, and a damaged file can hold anything."""
    if table.num_columns and table.num_rows != rows:
        raise pa.ArrowInvalid(f"{table.num_rows} rows are where {rows} should be")
    if rows < _FEW_ROWS:
        table.validate(full=True)
        return table
    table.validate()
    for chunk in (chunk for column in table.columns for chunk in column.chunks):
        if chunk.type in _TEXTS and _bytes_of(chunk).max(initial=0) < 128:
            # Checking text as UTF-8, value by value, takes ten times as long.
            chunk = chunk.view(pa.binary() if chunk.type == pa.string() else pa.large_binary())
        chunk.validate(full=True)
    return table


def frame_from(
    table: pa.Table, rows: int, location: str, fields: Mapping[str, pl.DataType]
) -> tuple[pl.DataFrame, bool]:
    """A `checked` table in Polars, and whether its text is trimmed."""
    if not table.num_columns:
        return pl.DataFrame(height=rows), True
    texts = [name for name in table.column_names if fields[name] == pl.String]
    trimmed = all(_is_trimmed(chunk) for name in texts for chunk in table[name].chunks)
    coded = [name for name in texts if pa.types.is_dictionary(table[name].type)]
    columns = {each.name: each for each in _to_polars(table.drop_columns(coded), location)}
    for name in coded:
        pieces = [pl.Series(c.dictionary).gather(pl.Series(c.indices)) for c in table[name].chunks]
        columns[name] = pl.concat([pl.Series(dtype=pl.String), *pieces]).alias(name)
    return pl.DataFrame([columns[name] for name in table.column_names]), trimmed


def _decoded(table: pa.Table, fields: Mapping[str, pl.DataType]) -> pa.Table:
    types = {
        f.name: pa.large_string() if fields[f.name] == pl.String else f.type for f in table.schema
    }
    return table.cast(pa.schema(types))


def _bytes_of(text: pa.Array) -> Any:
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)


def _is_trimmed(text: pa.Array) -> bool:
    """True only if no value is empty, or has white space at either end."""
    if pa.types.is_dictionary(text.type):
        text = text.dictionary
    if text.null_count == len(text):
        return True
    if text.type not in _TEXTS:
        return False
    width: Any = np.int32 if text.type == pa.string() else np.int64
    offsets = np.frombuffer(text.buffers()[1], width, text.offset + len(text) + 1)
    starts, ends = offsets[text.offset : -1], offsets[text.offset + 1 :]
    if text.null_count:
        valid = text.is_valid().to_numpy(zero_copy_only=False)
        starts, ends = starts[valid], ends[valid]
    return bool((ends > starts).all()) and not may_be_spaces(_bytes_of(text), starts, ends - 1)


def _to_polars(table: pa.Table, location: str) -> pl.DataFrame:
    for index, field in enumerate(table.schema):
        dtype = field.type
        if (stand_in := _stand_in(dtype)) is not None:
            table = table.set_column(index, field.name, table.column(index).cast(stand_in))
        if isinstance(dtype, pa.FixedShapeTensorType):
            order = dtype.permutation or []
            if order != sorted(order):
                reason = "its tensors are stored transposed. Write them in row-major order."
                raise DataError(reason, path=display(location), column=field.name)
    try:
        frame = cast(pl.DataFrame, pl.from_arrow(table, rechunk=False))
        wrapped = [name for name, dtype in frame.schema.items() if dtype.is_extension()]
        return (
            frame.with_columns(frame[name].ext.storage() for name in wrapped) if wrapped else frame
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(
            f"holds a type that Polars cannot read ({error}).", path=display(location)
        ) from None


def _stand_in(dtype: pa.DataType) -> pa.DataType | None:
    """For a type that Polars lacks, one that holds the same values."""
    if isinstance(dtype, pa.TimestampType) and (dtype.tz or "").startswith(("+", "-")):
        return pa.timestamp(dtype.unit, "UTC")
    return pa.string() if isinstance(dtype, pa.Decimal256Type) else None
