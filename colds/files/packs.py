"""The layout of a pack, as docs/packs.md describes it. Every later release must read it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated

import msgspec
import numpy as np
import numpy.typing as npt
import xxhash

from colds.errors import DataError
from colds.files import remote
from colds.files.locations import absolute, child, display, is_url, is_web, split_query
from colds.files.read import read_bytes, read_range, stamp

FORMAT = 1
MANIFEST = "_colds.json"
INDEX_KEY = b"colds.index"
DIGEST_KEY = b"colds.digest"
SHARD_NAME = r"part-[0-9]{5,}-[0-9a-f]{16}\.parquet"

Index = Mapping[str, npt.NDArray[np.uint64]]  # for each column, each file's offset, length and hash
_Count = Annotated[int, msgspec.Meta(ge=0)]


class Shard(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=rf"^{SHARD_NAME}\Z")]  # ends in its footer's hash
    rows: _Count
    size: _Count
    footer_size: _Count


class Manifest(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    schema: str | None = None
    shards: tuple[Shard, ...] = ()  # none until the pack is finished
    checksum: str = ""


class _Version(msgspec.Struct):
    format: int


def pack_schema_text(source: str) -> str | None:
    """The TOML of the schema in the pack at `source`; None if that is not a pack."""
    manifest = read_manifest(source)
    return manifest.schema if manifest else None


def read_manifest(source: str) -> Manifest | None:
    """The manifest of the finished pack at `source`; None if that is not a pack."""
    content = manifest_bytes(absolute(source))
    if content is None:
        return None
    path = display(child(absolute(source), MANIFEST))
    try:
        version = msgspec.json.decode(content, type=_Version).format
        if version > FORMAT:
            raise DataError(
                f"this pack has format version {version}, and this colds reads up to {FORMAT}. "
                "Install a newer colds.",
                path=path,
            )
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DataError(f"is cut or altered ({error}). Copy the pack again.", path=path) from None
    if manifest == Manifest(FORMAT):
        raise DataError("this pack was never finished. Run pack again to go on.", path=path)
    if manifest.checksum != _checksum(manifest.schema, manifest.shards):
        raise DataError("was altered. Pass another schema beside the pack, not in it.", path=path)
    return manifest


def manifest_bytes(folder: str) -> bytes | None:
    location = child(folder, MANIFEST)
    if not is_url(folder):
        return read_bytes(location) if os.path.isfile(location) else None
    try:
        content = remote.read(location)
    except remote.MissingError:
        return None
    except DataError:
        # Stores refuse to say what is missing to those who may not list; a file is no pack.
        if not split_query(folder)[0].endswith("/") and remote.exists(folder):
            return None
        raise
    # Some sites answer every address with a page.
    return None if is_web(folder) and b'"format"' not in content[:32] else content


def encode_manifest(schema: str | None = None, shards: Sequence[Shard] = ()) -> bytes:
    checksum = _checksum(schema, shards) if shards else ""
    manifest = Manifest(FORMAT, schema, tuple(shards), checksum)
    return msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"


def _checksum(schema: str | None, shards: Sequence[Shard]) -> str:
    lines = [schema or "", *(shard.name for shard in shards)]
    return xxhash.xxh3_64_hexdigest("\n".join(lines).encode())


def describe_shard(location: str, number: int, rows: int) -> Shard:
    """The manifest's entry for a Parquet file that was just written."""
    size = stamp(location)[0]
    footer_size = int.from_bytes(read_range(location, size - 8, 4), "little") + 8
    digest = xxhash.xxh3_64_hexdigest(read_range(location, size - footer_size, footer_size))
    return Shard(f"part-{number:05d}-{digest}.parquet", rows, size, footer_size)


def read_footer(location: str, shard: Shard) -> bytes:
    """The end of a shard, if the file is the one that the manifest describes."""
    start = max(0, shard.size - shard.footer_size)
    footer, size = b"", None
    if is_url(location):
        with suppress(remote.MissingError):
            footer, (size, _) = remote.read_stamped(location, start, shard.footer_size)
    elif os.path.exists(location) and (size := os.path.getsize(location)) == shard.size:
        footer = read_range(location, start, shard.size - start)
    if size is None:
        fault = "is missing"
    elif size != shard.size:
        fault = f"has {size:,} bytes, not {shard.size:,}: it is cut or was rewritten"
    elif not shard.name.endswith(f"-{xxhash.xxh3_64_hexdigest(footer)}.parquet"):
        fault = "was altered"
    else:
        return footer
    raise DataError(f"this shard {fault}. Copy the pack or pack it again.", path=display(location))


def encode_index(index: Index) -> bytes:
    return msgspec.json.encode({name: rows.astype("<u8").tobytes() for name, rows in index.items()})


def decode_index(content: bytes) -> Index:
    columns = msgspec.json.decode(content, type=dict[str, bytes])
    return {name: np.frombuffer(rows, "<u8").reshape(-1, 3) for name, rows in columns.items()}
