"""The hosts that this process's user has named, for cells that an earlier `scan` let through."""

from __future__ import annotations

from colds.files.locations import host_of

_named: set[str] = set()


def remember(*locations: str) -> None:
    _named.update(filter(None, map(host_of, locations)))


def remembered() -> set[str]:
    return _named.copy()
