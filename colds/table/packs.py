"""Packs as tables."""

from __future__ import annotations

from colds.schema.schema import Schema
from colds.table.formats.base import Reader


def open_pack(source: str) -> tuple[Schema, list[Reader]] | None:
    """The schema and the shards of the pack at `source`; None if that is not a pack."""
    return None
