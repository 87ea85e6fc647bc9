"""Objects at `s3://`, `gs://`, `https://` and `http://`, through obstore."""

from __future__ import annotations

import base64
import fnmatch
import io
import os
import posixpath
import re
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from colds.errors import ColdsError, DataError, SchemaError
from colds.files.locations import AUTHORITY, child, display, has_password, is_web, split_query

# A stalled transfer times out; a long one that makes progress does not.
CLIENT: Any = {"allow_http": True, "connect_timeout": "10s", "read_timeout": "30s", "timeout": "1h"}
RETRIES: Any = {"max_retries": 6, "retry_timeout": timedelta(minutes=2)}

_STORES_LOCK = threading.Lock()


class MissingError(DataError):
    """Nothing is at a URL."""


class _NoRangesError(DataError):
    """The server sends only whole files."""


def read(url: str) -> bytes:
    with _request(url) as (store, key):
        return bytes(store.get(key).bytes())


def read_range(url: str, offset: int, length: int) -> bytes:
    with _request(url) as (store, key):
        return bytes(store.get_range(key, start=offset, length=length))


def read_ranges(url: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
    """The bytes at each (offset, length), fetched at the same time; neighbours as one."""
    starts, lengths = zip(*spans, strict=True)
    with _request(url) as (store, key):
        parts = store.get_ranges(key, starts=starts, lengths=lengths, coalesce=0)
        return [bytes(part) for part in parts]


def read_stamped(url: str, offset: int, length: int) -> tuple[bytes, tuple[int, str]]:
    """Part of an object and its `stamp`, from one request."""
    with _request(url) as (store, key):
        reply = store.get(key, options={"range": (offset, offset + length)})
        found = _stamp(reply.meta)
        return bytes(reply.bytes()), found


def stamp(url: str) -> tuple[int, str]:
    """An object's size, and text that changes with its content."""
    with _request(url) as (store, key):
        # A signed link allows GET alone.
        return _stamp(store.get(key).meta if split_query(url)[1] else store.head(key))


def exists(url: str) -> bool:
    if url.endswith("/") or not _split(url)[1]:
        return False
    try:
        stamp(url)
    except MissingError:
        return False
    return True


def list_folder(url: str) -> list[str]:
    """The objects directly in a folder."""
    with _request(url) as (store, key):
        found = store.list_with_delimiter(key or None)["objects"]
    return [child(url, posixpath.basename(item["path"])) for item in found if item["path"] != key]


def holds_anything(url: str) -> bool:
    """Whether a folder has objects, at any depth."""
    with _request(url) as (store, key):
        return any(item["path"] != key for item in next(iter(store.list(key or None)), []))


def glob(folder: str, pattern: str) -> list[str]:
    if "/" not in pattern and "**" not in pattern:
        names = [posixpath.basename(url) for url in list_folder(folder)]
    else:
        with _request(folder) as (store, key):
            found = store.list(key or None).collect()
        names = [item["path"][len(key) :].lstrip("/") for item in found]
    parts = pattern.split("/")
    return [child(folder, name) for name in names if _fits(name.split("/"), parts)]


def _fits(names: list[str], parts: list[str]) -> bool:
    if not names or not parts:
        return not names and parts in ([], ["**"])
    if names[0].startswith(".") and not parts[0].startswith("."):
        return False
    if parts[0] == "**":
        return _fits(names, parts[1:]) or _fits(names[1:], parts)
    return fnmatch.fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])


def upload(file: Path, url: str) -> None:
    with _request(url) as (store, key):
        store.put(key, file)


def move(url: str, target: str) -> None:
    with _request(url) as (store, key):
        store.rename(key, _split(target)[1])


def delete(url: str) -> None:
    with _request(url) as (store, key):
        store.delete(key)


class RemoteFile(io.RawIOBase):
    """A seekable view of an object, with one request for each read."""

    def __init__(self, url: str, size: int, version: str | None = None) -> None:
        self._url = url
        self._size = size
        self._version = version
        self._position = 0
        self._preloaded: dict[tuple[int, int], bytes] = {}

    def preload(self, spans: Sequence[tuple[int, int]]) -> None:
        """Fetch at once the (offset, length) that the next reads will ask for."""
        if spans:
            self._preloaded = dict(zip(spans, read_ranges(self._url, spans), strict=True))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._position)) or b""

    def readinto(self, buffer: Any) -> int:
        start, length = self._position, min(len(buffer), self._size - self._position)
        if length <= 0:
            return 0
        content = self._preloaded.pop((start, length), None) or self._fetch(start, length)
        memoryview(buffer).cast("B")[: len(content)] = content
        self._position += len(content)
        return len(content)

    def _fetch(self, start: int, length: int) -> bytes:
        content, (_, version) = read_stamped(self._url, start, length)
        if self._version not in (None, version):
            raise DataError("changed while it was being read.", path=display(self._url))
        return content


def open_file(url: str) -> RemoteFile | BinaryIO:
    try:
        return RemoteFile(url, *read_stamped(url, 0, 1)[1])
    except _NoRangesError:
        return open(_Download(url, stamp(url)[1]).path, "rb", buffering=0)


@lru_cache(maxsize=8)
class _Download:
    """A temporary copy, for a server that sends only whole files."""

    def __init__(self, url: str, version: str) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="colds-")
        weakref.finalize(self, Path(self.path).unlink, missing_ok=True)
        with open(descriptor, "wb") as file, _request(url) as (store, key):
            file.writelines(store.get(key))


def _stamp(meta: Any) -> tuple[int, str]:
    return meta["size"], f"{meta['size']} {meta['e_tag'] or meta['last_modified']}"


def _split(url: str) -> tuple[str, str]:
    """What a store is made from, and the key in it."""
    path, query = split_query(url)
    start = re.match(AUTHORITY, path)
    assert start is not None
    key = path[start.end() :]
    key = unquote(key.partition("#")[0]) if is_web(url) else key
    base = start[1].lower() + start[0][len(start[1]) :] + query
    return base, posixpath.normpath(f"/{key.lstrip('/')}").lstrip("/")


@contextmanager
def _request(url: str) -> Iterator[tuple[Any, str]]:
    if has_password(url) and not is_web(url):
        raise SchemaError(f"{display(url)}: keys belong in the environment, not in the URL.")
    base, key = _split(url)
    try:
        with _STORES_LOCK:
            store = _store(base)
        yield store, key
    except ColdsError:
        raise
    except Exception as error:
        raise _failure(url, error) from None


@lru_cache(maxsize=256)
def _store(base: str) -> Any:
    scheme = base.partition(":")[0]
    if scheme not in ("s3", "gs", "https", "http"):
        raise DataError("colds reads s3://, gs://, https:// and http://.", path=display(base))
    try:
        from obstore.store import GCSStore, HTTPStore, S3Store

        options = {"client_options": CLIENT, "retry_config": RETRIES}
        if scheme == "s3":
            return S3Store.from_url(base, **options, **_aws_identity())
        if scheme == "gs":
            return GCSStore.from_url(base, **options)
        login = base64.b64encode(unquote_to_bytes(urlsplit(base).netloc.rpartition("@")[0]))
        headers = {"Authorization": f"Basic {login.decode()}"} if login else {}
        options["client_options"] = CLIENT | {"default_headers": headers}
        return HTTPStore.from_url(base, **options)
    except ImportError:
        raise ColdsError(
            f"{display(base)} needs the remote extra. "
            'In the folder of colds, run: pip install ".[remote]"'
        ) from None


def _aws_identity() -> dict[str, Any]:
    """boto3 knows profiles and single sign-on. With no credentials, public buckets still open."""
    import boto3
    from obstore.auth.boto3 import Boto3CredentialProvider

    session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
    if session.get_credentials() is None:
        return {"skip_signature": True}
    return {"credential_provider": Boto3CredentialProvider(session, ttl=timedelta(minutes=10))}


def _failure(url: str, error: Exception) -> DataError:
    """The library's own text may quote tokens and signatures, so only its gist is passed on."""
    text, path = str(error), display(url)
    status = re.search(r"status code: ([0-9]{3}( [A-Z][a-z]+)*)", text)
    if isinstance(error, FileNotFoundError):
        return MissingError("there is no such file (404 Not Found).", path=path)
    if "RangeNotSupported" in text or "NotPartial" in text or (status and status[1][:3] == "416"):
        return _NoRangesError("is cut, or its server does not send parts of files.", path=path)
    if type(error).__name__ in ("PermissionDeniedError", "UnauthenticatedError"):
        return DataError("access is denied. Check the credentials.", path=path)
    if "BareRedirect" in text:
        return DataError("the bucket is in another region. Set AWS_REGION.", path=path)
    if "MissingContentLength" in text:
        return DataError("its server does not say how long it is. Download it first.", path=path)
    if status:
        return DataError(f"the server answered {status[1]}.", path=path)
    cause = "timed out" if "TimedOut" in text else "failed"
    return DataError(
        f"the request {cause} ({type(error).__name__}). Check the address, the network, "
        "the server's certificate and the credentials.",
        path=path,
    )
