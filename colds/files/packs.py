"""The layout of a pack."""

from __future__ import annotations


def pack_schema_text(source: str) -> str | None:
    """The TOML of the schema in the pack at `source`; None if that is not a pack."""
    return None
