"""From what a user names to the files that it means."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from colds.errors import DataError, nearest
from colds.files import remote
from colds.files.locations import absolute, display, is_url, is_web, split_query
from colds.files.natural import in_natural_order

_COMPRESSED = (".gz", ".bz2", ".zst")
_FORMATS = {
    ".csv": "CSV",
    ".tsv": "CSV",
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".arrow": "Arrow",
    ".arrows": "Arrow",
    ".feather": "Arrow",
    ".ipc": "Arrow",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
}
# These are tables only in a folder that has no clearer ones.
_MAYBE_TABLES = ("", ".txt", ".data", ".dat")
_NOTES = re.compile(r"readme|licen[cs]e|copying|notice|changelog|makefile", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?[]")


def list_files(source: str | os.PathLike[str]) -> list[str]:
    """The absolute locations of a file, a folder's tables or a glob's matches; never empty."""
    if not os.fspath(source):
        raise DataError("The source is an empty path. Name a file, a folder or a glob.")
    location = absolute(source)
    if is_web(location):
        return [location]
    if is_url(location):
        return _list_remote(location)
    if os.path.isdir(location):
        return _tables(location, _files_in(location))
    if os.path.exists(location):
        return [location]
    if _WILDCARD.search(os.fspath(source)):
        return _matches(location, _glob(location))
    folder, name = os.path.split(location)
    hint = nearest(name, os.listdir(folder)) if os.access(f"{folder}/", os.R_OK) else ""
    raise DataError(f"there is no such file or folder.{hint}", path=location)


def files_under(folder: str) -> list[str]:
    """The files in a folder and all below it, relative to it, in natural order; never empty."""
    if is_url(folder):
        return [url[len(folder) + 1 :] for url in list_files(f"{folder}/**/*")]
    if not os.path.isdir(f"{folder}/"):
        raise DataError("there is no such folder.", path=folder)
    if names := _walk(f"{folder}/", "", ()):
        return in_natural_order(names)
    raise DataError("there is no file in this folder.", path=folder)


def _walk(start: str, inner: str, above: tuple[str, ...]) -> list[str]:
    """Links are followed, except back to a folder above, whose files would come again."""
    if (real := os.path.realpath(start + inner)) in above:
        return []
    names = []
    for entry in _entries(start + inner):
        name = entry.name
        if not entry.is_dir():
            if name[0] not in "._~" or not _is_hidden(name):
                names.append(inner + name)
        elif name[0] != "." and name != "lost+found":
            names += _walk(start, f"{inner}{name}/", (*above, real))
    return names


def suffix(location: str) -> str:
    """The ending that tells a file's format, in lower case and without that of its compression."""
    stem, ending = os.path.splitext(split_query(location)[0].lower())
    return os.path.splitext(stem)[1] if ending in _COMPRESSED else ending


def _list_remote(url: str) -> list[str]:
    if remote.exists(url):
        return [url]
    wildcard = _WILDCARD.search(url)
    if wildcard is None:
        return _tables(url, remote.list_folder(url))
    folder = url[: wildcard.start()].rpartition("/")[0]
    return _matches(url, remote.glob(folder, url[len(folder) + 1 :]))


def _files_in(folder: str) -> list[str]:
    return [absolute(entry) for entry in _entries(folder) if not entry.is_dir()]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError as error:
        raise DataError(f"cannot be listed ({error.strerror}).", path=folder) from None


def _glob(pattern: str) -> list[str]:
    # A folder that exists is no pattern, whatever brackets its name holds.
    start = next(folder for folder in Path(pattern).parents if os.path.isdir(folder))
    names = glob.glob(str(Path(pattern).relative_to(start)), root_dir=start, recursive=True)
    prefix = absolute(start).rstrip("/") + "/"
    found = {prefix + name.replace(os.sep, "/") for name in names}
    # Spark writes a table as a folder that is named like a file.
    folders = {path for path in found if os.path.isdir(path)}
    nested = (file for path in folders if suffix(path) in _FORMATS for file in _files_in(path))
    return [*(found - folders).union(nested)]


def _matches(pattern: str, files: list[str]) -> list[str]:
    files = [file for file in files if not _is_hidden(file)]
    if not files:
        raise DataError("no file matches this pattern.", path=display(pattern))
    return in_natural_order(files)


def _tables(folder: str, files: list[str]) -> list[str]:
    files = in_natural_order([file for file in files if not _is_hidden(file)])
    formats = sorted({_FORMATS[suffix(file)] for file in files if suffix(file) in _FORMATS})
    if len(formats) > 1:
        raise DataError(
            f"the folder holds {' and '.join(formats)} files, which may be copies of one table. "
            "Name the ones to read, with a glob such as *.csv or with a list.",
            path=display(folder),
        )
    tables = [file for file in files if suffix(file) in _FORMATS] or [
        file
        for file in files
        if suffix(file) in _MAYBE_TABLES and not _NOTES.match(os.path.basename(file))
    ]
    if not tables:
        raise DataError(
            "there is no table here. For tables in subfolders use a glob such as **/*.csv; "
            "for folders of images use scan_folder.",
            path=display(folder),
        )
    return tables


def _is_hidden(file: str) -> bool:
    """Dot files, Excel's locks and markers such as `_SUCCESS`, but not `_DSC0001.JPG`."""
    name = file.rpartition("/")[2]
    is_marker = name.startswith("_") and suffix(name) in ("", ".crc", ".json")
    return is_marker or name.startswith((".", "~$"))
