"""The table side of every kind whose cells name or hold a file."""

from __future__ import annotations

import os
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from colds.errors import SchemaError, show
from colds.files import named
from colds.files.locations import (
    AUTHORITY,
    MARK,
    SCHEME,
    display,
    has_password,
    host_of,
    is_url,
    is_web,
    split_query,
)
from colds.schema.kinds.base import Kind, Origin, Values

_SMALL_BYTES = 1 << 15
_ABSOLUTE = f"^(/|[A-Za-z]:/|{SCHEME})"
_NEEDLESS_START = r"^(file://|(\./)+)"
# Anything but a relative path that can be put after the root as it is.
_UNUSUAL = r"^[./]|[:\\\x00]"


@dataclass(frozen=True, kw_only=True, repr=False)
class Media(Kind):
    """A cell is a location (String), a file's bytes (Binary), or a List of either: a sequence."""

    # What Hugging Face `datasets` calls these files, if it can open them: "Image" or "Audio".
    hub_type: ClassVar[str | None] = None

    path: str | None = None
    hosts: tuple[str, ...] = ()  # where URLs in cells may point, besides the root's own host

    def __post_init__(self) -> None:
        if isinstance(self.default, os.PathLike):
            self._set("default", os.fspath(self.default))
        for option in (self.path, self.default, *self.hosts):
            if isinstance(option, str) and has_password(option):
                raise SchemaError(
                    f"{display(option)} is given with a password, which a schema must not hold. "
                    "Put it in root= instead."
                )
        super().__post_init__()
        if self.path == "":
            raise SchemaError('path is a template such as "train/{id}.jpg", and cannot be empty.')
        if self.path is not None and self.expr is not None:
            raise SchemaError("path and expr both say how the column is built; keep one.")

    def computed(self) -> pl.Expr | None:
        return super().computed() if self.path is None else _fill_template(self.path)

    @property
    def shows_missing(self) -> bool:
        """Whether a batch can hold a missing cell."""
        return self.valid

    def presize(self, content: bytes) -> bytes:
        """What a pre-sized pack stores in place of this file."""
        return content

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        named.remember_root(origin.root)
        named.remember_hosts(*self._own_hosts())
        if not isinstance(cells.dtype, pl.List | pl.Array):
            return self._convert_files(cells, origin)
        if cells.dtype.inner.is_numeric():
            return pl.Series(cells.name, dtype=pl.List(pl.String)).clear(cells.len())
        # An empty or missing sequence explodes to one null, and so stays unfit.
        frames = pl.DataFrame({"file": cells}).with_row_index().explode("file", empty_as_null=True)
        frames = frames.with_columns(self._convert_files(frames["file"], origin))
        sequences = frames.group_by("index", maintain_order=True).agg("file")
        whole = pl.col("file").list.drop_nulls().list.len() == pl.col("file").list.len()
        return sequences.select(pl.when(whole).then("file").alias(cells.name)).to_series()

    def _convert_files(self, cells: pl.Series, origin: Origin) -> pl.Series:
        if isinstance(cells.dtype, pl.Struct) and set(cells.struct.fields) == {"bytes", "path"}:
            # Hugging Face's form, from memory or from an Arrow file.
            contents = cells.struct["bytes"]
            is_embedded = contents.is_not_null().any()
            cells = (contents if is_embedded else cells.struct["path"]).alias(cells.name)
        if cells.dtype == pl.Object and all(isinstance(c, os.PathLike | None) for c in cells):
            cells = pl.Series(cells.name, [cell and os.fspath(cell) for cell in cells], pl.String)
        if cells.dtype in (pl.Binary, pl.Object):
            return cells
        if cells.dtype.is_nested():
            return pl.Series(cells.name, dtype=pl.String).clear(cells.len())
        cells = cells.cast(pl.String)
        if not is_web(origin.root) and not cells.str.contains(_UNUSUAL).any():
            return (origin.root.rstrip("/") + "/" + cells).alias(cells.name)
        location = _locate(pl.first(), origin.root, self._allowed_hosts(origin))
        return cells.to_frame().select(location.alias(cells.name)).to_series()

    def fill_missing(self, values: pl.Series, origin: Origin) -> pl.Series:
        default = self._default_value(origin)
        if default is not None and default.dtype != values.dtype:
            raise SchemaError(
                f"default={show(self.default)} cannot stand among cells that are {values.dtype}, "
                "as lists of files and files' bytes are. Set valid=True instead."
            )
        return super().fill_missing(values, origin)

    def _own_hosts(self) -> list[str]:
        """`hosts`, and those that `path` and `default` spell out."""
        urls = [text for text in (self.path, self.default) if isinstance(text, str)]
        for host in self.hosts:
            urls += [host] if is_url(host) else [f"https://{host}", f"http://{host}"]
        return [host for host in map(host_of, urls) if host and "{" not in host]

    def _allowed_hosts(self, origin: Origin) -> list[str]:
        earlier = named.hosts() if origin.scanned else ()
        return [*self._own_hosts(), host_of(origin.root) or "", *earlier]

    def complaint(self, cell: Any, origin: Origin) -> str:
        if isinstance(cell, pl.Series) and (cell.dtype.is_nested() or cell.dtype.is_numeric()):
            return "holds numbers, not files. Declare it with pixels=Array(...), or as an Array."
        allowed = self._allowed_hosts(origin)
        cells = list(cell) if isinstance(cell, list | pl.Series) else [cell]
        cells = [item.get("path") if isinstance(item, dict) else item for item in cells]
        for text in (item for item in cells if isinstance(item, str)):
            url = (text.split(MARK)[1] if MARK in text else text).replace("\\", "/")
            url = re.sub(_NEEDLESS_START, "", url)
            if (host := host_of(url)) and host not in allowed:
                return (
                    f"{show(display(url))} is at a host that is not allowed. If you trust this "
                    f"table, give the column hosts=[{display(host)!r}], or pass that as root=."
                )
        shown = [display(item) if isinstance(item, str) else item for item in cells]
        return (
            f"{show(shown if len(shown) != 1 else shown[0])} is not a path, a file's bytes "
            "or a full list of paths."
        )

    def decode_file(self, content: bytes | Values) -> Values:
        """One file's array. `parse` may hand over an array that is already decoded.

        A DataError raised here gets the file's name and the column from the caller.
        """
        raise NotImplementedError

    def for_loader(self) -> Self:
        """The kind as one Loader uses it: a copy, if it compares batches with earlier ones."""
        return self

    def sequence(self, frames: Sequence[Values]) -> Values:
        """One cell's array from its files', which have one shape and dtype."""
        return np.stack(frames)

    def collate(self, name: str, rows: Sequence[Values | None]) -> dict[str, Values]:
        """A batch's arrays from its rows, with None for a missing cell."""
        present = [row for row in rows if row is not None]
        blank = np.zeros_like(present[0]) if present else np.zeros(0, np.float32)
        arrays = {name: _stacked([blank if row is None else row for row in rows])}
        if self.valid:
            arrays[f"{name}_valid"] = np.array([row is not None for row in rows])
        return arrays


def _stacked(rows: list[Values]) -> Values:
    """NumPy hands over the GIL for each copy, which takes longer than a small one does."""
    first = rows[0]
    alike = all(row.shape == first.shape and row.dtype == first.dtype for row in rows)
    if not alike or not 0 < first.nbytes < _SMALL_BYTES or first.dtype.kind not in "biufc":
        return np.stack(rows)
    whole: Any = map(np.ascontiguousarray, rows)
    return np.frombuffer(bytearray().join(whole), first.dtype).reshape(-1, *first.shape)


def _locate(cell: pl.Expr, root: str, allowed: list[str]) -> pl.Expr:
    """Absolute locations; null for a URL whose host is not allowed."""
    path = cell.str.replace_all("\\", "/", literal=True).str.replace(_NEEDLESS_START, "")
    folder, query = split_query(root)
    escaped = path.str.replace_many(["%", "?", "#"], ["%25", "%3F", "%23"])
    under_root = (folder.rstrip("/") + "/") + (escaped if is_web(root) else path) + query
    # A member of a Parquet file is read from that file, which must have been opened as a table.
    holder = _host(cell.str.splitn(MARK, 3).struct[1])
    return (
        pl.when(cell.str.contains(MARK, literal=True))
        .then(pl.when(holder.is_in(["", *named.hosts()])).then(cell))
        .when(~path.str.contains(_ABSOLUTE))
        .then(under_root)
        .when(_host(path).is_in(["", *allowed]))
        .then(path)
    )


def _host(location: pl.Expr) -> pl.Expr:
    """As `host_of`; empty for a local path."""
    parts = location.str.extract_groups(AUTHORITY).struct
    return (parts[0] + parts[2]).str.to_lowercase().fill_null("")


def _fill_template(template: str) -> pl.Expr:
    """`"train/{id}.jpg"` as an expression; `{id:05d}` pads with zeros."""
    try:
        pieces = list(string.Formatter().parse(template))
    except ValueError as error:
        raise SchemaError(f"path {template!r} is not a template: {error}.") from None
    parts = []
    for text, name, spec, _ in pieces:
        parts.append(pl.lit(text))
        if name is None:
            continue
        width = (spec or "").removesuffix("d")
        if width and not (width.startswith("0") and width.isdecimal()):
            raise SchemaError(f"path {template!r}: the only format is zero padding, as {{id:05d}}.")
        parts.append(pl.col(name).cast(pl.String).str.zfill(int(width or 0)))
    return pl.concat_str(parts)
