"""The folders and hosts that this process's tables have started from.

A LazyFrame cannot carry that, and its cells may be converted again by a Loader or by `pack`.
"""

from __future__ import annotations

from colds.files.locations import display, host_of

_folders: set[str] = set()
_hosts: set[str] = set()


def remember_root(root: str) -> None:
    _folders.add(display(root).rstrip("/") + "/")
    remember_hosts(root)


def remember_hosts(*locations: str) -> None:
    _hosts.update(filter(None, map(host_of, locations)))


def folders() -> set[str]:
    return _folders.copy()


def hosts() -> set[str]:
    return _hosts.copy()
