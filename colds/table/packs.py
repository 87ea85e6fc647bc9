"""Packs as tables."""

from __future__ import annotations

from colds.files import absolute
from colds.files.packs import read_manifest
from colds.schema.schema import Schema
from colds.table.formats.base import Reader


def open_pack(source: str) -> tuple[Schema, list[Reader]] | None:
    """The schema and the shards of the pack at `source`; None if that is not a pack."""
    manifest = read_manifest(source)
    if manifest is None:
        return None
    # Reading a CSV file should not wait for PyArrow to load.
    from colds.table.formats.shard import ShardReader

    folder = absolute(source)
    first = ShardReader(folder, manifest.shards[0])
    rest = (ShardReader(folder, shard, like=first) for shard in manifest.shards[1:])
    return Schema.from_toml(manifest.schema or ""), [first, *rest]
