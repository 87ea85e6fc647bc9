"""Write one shard: plain Parquet in which each embedded file lies whole."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from colds.errors import SchemaError
from colds.files import packs
from colds.jobs.cells import files_of
from colds.schema.kinds.media import Media

# Other tools read a whole row group to get one file, and writing holds one a few times over.
GROUP_BYTES = 16 << 20

# Hugging Face knows media by exactly this type.
_FILE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_LENGTH_PREFIX = 4


class Stored(NamedTuple):
    content: bytes
    path: str | None


Cell = Stored | list[Stored] | None
Row = tuple[int, Mapping[str, Cell]]  # a row of the frame, and its media


def write_shard(
    path: Path, frame: pl.DataFrame, kinds: Mapping[str, Media], rows: Iterable[Row]
) -> None:
    schema = _arrow_schema(frame, kinds)
    index: dict[str, list[tuple[int, int, int]]] = {name: [] for name in kinds}
    digest = xxhash.xxh3_64()
    with path.open("w+b") as file, _open_writer(file, schema, kinds) as writer:
        for group in _groups(rows) if kinds else [None]:
            part = frame if group is None else frame[[number for number, _ in group]]
            cells = {name: [media[name] for _, media in group or ()] for name in kinds}
            start = file.tell()
            writer.write_table(_table(part, cells, schema), row_group_size=max(1, part.height))
            file.seek(start)
            written = file.read()
            digest.update(written)
            for name, entries in _locate(cells, written, start).items():
                index[name] += entries
        arrays = {name: np.array(entries, np.uint64) for name, entries in index.items()}
        # With the digest in it, the footer's hash tells any two shards apart.
        writer.add_key_value_metadata(
            {packs.INDEX_KEY: packs.encode_index(arrays), packs.DIGEST_KEY: digest.hexdigest()}
        )


def require_storable(frame: pl.DataFrame) -> None:
    for column in frame:
        try:
            pq.write_metadata(column.to_frame().to_arrow().schema, pa.BufferOutputStream())
        except pa.ArrowException:
            storable = False
        else:
            storable = column.dtype != pl.Object
        if not storable:
            raise SchemaError(
                f"A pack cannot hold {column.name!r}, which is {column.dtype}. Cast or drop it."
            )


def _groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(len(file.content) for cell in row[1].values() for file in files_of(cell))
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _arrow_schema(frame: pl.DataFrame, kinds: Mapping[str, Media]) -> pa.Schema:
    fields = {field.name: field for field in frame.clear().to_arrow().schema}
    features: dict[str, Any] = {}
    for name, kind in kinds.items():
        is_sequence = isinstance(frame.schema[name], pl.List)
        fields[name] = pa.field(name, pa.list_(_FILE) if is_sequence else _FILE)
        if kind.hub_type:
            feature = {"_type": kind.hub_type}
            features[name] = {"_type": "List", "feature": feature} if is_sequence else feature
    return pa.schema(fields.values(), {"huggingface": json.dumps({"info": {"features": features}})})


def _open_writer(file: Any, schema: pa.Schema, kinds: Mapping[str, Media]) -> pq.ParquetWriter:
    """Files are stored as they are; everything else is compressed."""
    probe = pa.BufferOutputStream()
    pq.write_metadata(schema, probe)
    leaves = pq.read_metadata(pa.BufferReader(probe.getvalue())).schema
    contents = {f"{name}{inner}.bytes" for name in kinds for inner in ("", ".list.element")}
    others = [leaf.path for leaf in leaves if leaf.path not in contents]
    return pq.ParquetWriter(
        file,
        schema,
        compression=dict.fromkeys(others, "zstd"),
        use_dictionary=others,
        write_statistics=others,
        write_page_checksum=True,
        data_page_version="1.0",
    )


def _table(frame: pl.DataFrame, cells: Mapping[str, Sequence[Cell]], schema: pa.Schema) -> pa.Table:
    table = frame.select(name for name in frame.columns if name not in cells).to_arrow()
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: pa.array(column, schema.field(name).type) for name, column in cells.items()}
    return pa.Table.from_pydict(columns, schema)


def _locate(
    cells: Mapping[str, Sequence[Cell]], written: bytes, start: int
) -> dict[str, list[tuple[int, int, int]]]:
    """Each file's index entry, found in what was written, so no page layout is assumed."""
    index: dict[str, list[tuple[int, int, int]]] = {name: [] for name in cells}
    first: dict[tuple[int, int], int] = {}
    position = 0
    for name, column in cells.items():
        for content, _ in (file for cell in column for file in files_of(cell)):
            position += _LENGTH_PREFIX
            if not written.startswith(content, position):
                position = written.index(content, position)
            identity = len(content), xxhash.xxh3_64_intdigest(content)
            # A file that two columns name gets one location, and so is decoded once.
            index[name].append((first.setdefault(identity, start + position), *identity))
            position += len(content)
    return index
