"""What a location is: an absolute path, a URL, or a member of a Parquet file.

A member starts with the path that its file once had, so members sort as their originals did.
`MARK`, which no path can hold, parts that name from the Parquet file and from the place in it.
"""

from __future__ import annotations

import os
import re

MARK = "\0"
SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+://"
# Groups: scheme, user and password, host and port. Polars runs this pattern too.
AUTHORITY = f"^({SCHEME})([^/?#]*@)?([^/?#]*)"

_URL = re.compile(AUTHORITY)
# Pasted passwords may hold a slash; a colon that starts no port gives them away.
_PASSWORD = re.compile(f"^({SCHEME})(?:[^/]*@|[^/:[]*:(?![0-9]*/).*@)")


def is_url(location: str) -> bool:
    return "://" in location and _URL.match(location) is not None


def host_of(location: str) -> str | None:
    """Scheme, host and port of a URL, as in `https://example.com:8443` or `s3://bucket`."""
    url = _URL.match(location)
    return url and (url[1] + url[3]).lower()


def has_password(location: str) -> bool:
    return _PASSWORD.match(location) is not None


def is_web(location: str) -> bool:
    """Whether `?` starts a query here, and folders cannot be listed."""
    return location[:8].lower().startswith(("http://", "https://"))


def absolute(source: str | os.PathLike[str]) -> str:
    """The location of what a user typed."""
    source = os.fspath(source)
    if is_url(source):
        return source
    return os.path.abspath(os.path.expanduser(source)).replace(os.sep, "/")


def split_query(location: str) -> tuple[str, str]:
    """A location without its query, and the query with its `?`."""
    path, mark, query = location.partition("?") if is_web(location) else (location, "", "")
    return path, mark + query


def child(folder: str, name: str) -> str:
    """The location of `name` in `folder`. A query, which may be a token, stays at the end."""
    path, query = split_query(folder)
    return f"{path.rstrip('/')}/{name}{query}"


def parent(location: str) -> str:
    """The folder that holds a file."""
    path, query = split_query(location)
    return (path.rpartition("/")[0] or "/") + query


def display(location: str) -> str:
    """The location as a person knows it, for messages and `<name>_path`. It holds no secret."""
    name, mark, _ = location.partition(MARK)
    if mark:
        return name
    return _PASSWORD.sub(r"\1", split_query(location)[0]) if "://" in location else location
