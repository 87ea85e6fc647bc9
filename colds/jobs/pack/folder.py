"""The folder that a pack is written to, here or in a bucket.

Shards wait in a hidden subfolder. The manifest is replaced in one step once all are in place, so
at any moment it describes the old pack, the new one, or says that there is none yet.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from colds.errors import SchemaError
from colds.files import absolute, display, is_url, packs, remote, replacing
from colds.files.locations import child, is_web

_STAGING, _LOCK = ".unfinished", ".lock"


class PackFolder:
    def __init__(self, out: str | os.PathLike[str], overwrite: bool) -> None:
        """Refuses a place that must not be written to, and changes nothing yet."""
        self.location = absolute(out)
        self.staging = child(self.location, _STAGING)
        self._overwrite = overwrite
        self._require_free()

    def _require_free(self) -> None:
        shown = display(self.location)
        if is_web(self.location):
            raise SchemaError(f"{shown}: a pack is written to a folder, to s3:// or to gs://.")
        manifest = packs.manifest_bytes(self.location)
        if manifest is None and _is_taken(self.location):
            raise SchemaError(
                f"{shown} exists and is not a pack, so it is never replaced. "
                "Name a new or empty folder."
            )
        if manifest not in (None, packs.encode_manifest()) and not self._overwrite:
            raise SchemaError(f"{shown} is already a pack. To replace it, pass overwrite=True.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Marks the folder as a pack's, and keeps other runs out of a local one."""
        with nullcontext() if self._is_remote else _locked(self.location):
            self._require_free()  # another run may have finished since
            if packs.manifest_bytes(self.location) is None:
                self._write_manifest(packs.encode_manifest())
            yield

    def finish(self, schema_text: str, staged: Mapping[packs.Shard, str]) -> None:
        move, delete = (remote.move, remote.delete) if self._is_remote else (os.replace, os.remove)
        for shard, location in staged.items():
            # Ray workers without a shared file system show here.
            packs.read_footer(location, shard)
        for shard, location in staged.items():
            move(location, child(self.location, shard.name))
        self._write_manifest(packs.encode_manifest(schema_text, list(staged)))
        current = {shard.name for shard in staged}
        for name in _names(self.location):
            if re.fullmatch(packs.SHARD_NAME, name) and name not in current:
                delete(child(self.location, name))
        if self._is_remote:
            for name in _names(self.staging):
                delete(child(self.staging, name))
        else:
            shutil.rmtree(self.staging, ignore_errors=True)

    @property
    def _is_remote(self) -> bool:
        return is_url(self.location)

    def _write_manifest(self, content: bytes) -> None:
        with writing(child(self.location, packs.MANIFEST)) as temporary:
            temporary.write_bytes(content)


@contextmanager
def writing(location: str) -> Iterator[Path]:
    """A local file to write, which appears at `location` whole or not at all."""
    if not is_url(location):
        with replacing(location) as temporary:
            yield temporary
        return
    with tempfile.TemporaryDirectory(prefix="colds-") as folder:
        yield Path(folder, "upload")
        remote.upload(Path(folder, "upload"), location)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """The system releases the lock however the process ends."""
    path = Path(folder, _LOCK)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A run that has just ended has removed the file that this one opened.
            is_taken = not os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_taken = True
        except OSError:
            is_taken = False  # a file system without locks
        if is_taken:
            raise SchemaError(
                f"Another run is packing into {folder}. Wait for it to end, or name another folder."
            )
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def _names(folder: str) -> list[str]:
    if is_url(folder):
        return [url.rpartition("/")[2] for url in remote.list_folder(folder)]
    return os.listdir(folder)


def _is_taken(location: str) -> bool:
    """Hidden files do not count: a kill can leave the first manifest's temporary one."""
    if is_url(location):
        return remote.exists(location) or remote.holds_anything(location)
    if os.path.isdir(location):
        return any(not name.startswith(".") for name in os.listdir(location))
    return os.path.lexists(location)
