"""The table side of every kind whose cells name or hold a file."""

from __future__ import annotations

import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from colds.errors import SchemaError, show
from colds.schema.kinds.base import Kind, Origin, Values

_ABSOLUTE = r"^(/|[A-Za-z]:/|[A-Za-z][A-Za-z0-9+.-]+://)"


@dataclass(frozen=True, kw_only=True, repr=False)
class Media(Kind):
    """A cell is a location (String), a file's bytes (Binary), or a List of either: a sequence."""

    path: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path is not None and self.expr is not None:
            raise SchemaError("path and expr both say how the column is built; keep one.")

    def computed(self) -> pl.Expr | None:
        return super().computed() if self.path is None else _fill_template(self.path)

    def convert(self, cells: pl.Series, origin: Origin) -> pl.Series:
        if cells.dtype in (pl.Binary, pl.List(pl.Binary), pl.Object):
            return cells
        cell = pl.first()
        if isinstance(cells.dtype, pl.List | pl.Array):
            frames = cell.cast(pl.List(pl.String))
            whole = (frames.list.len() > 0) & (frames.list.drop_nulls().list.len() == frames.list.len())
            located = pl.when(whole).then(frames.list.eval(_locate(pl.element(), origin.root)))
        else:
            located = _locate(cell.cast(pl.String), origin.root)
        return cells.to_frame().select(located).to_series()

    def complaint(self, cell: Any, origin: Origin) -> str:
        return f"{show(cell)} is not a path, a file's bytes or a full list of paths."

    def decode_file(self, content: bytes | Values) -> Values:
        """One file's array. `parse` may hand over an array that is already decoded.

        A DataError raised here gets the file's name and the column from the caller.
        """
        raise NotImplementedError

    def collate(self, name: str, rows: Sequence[Values | None]) -> dict[str, Values]:
        """A batch's arrays from its rows, with None for a missing cell."""
        present = [row for row in rows if row is not None]
        blank = np.zeros_like(present[0]) if present else np.zeros(0, np.float32)
        arrays = {name: np.stack([blank if row is None else row for row in rows])}
        if self.valid:
            arrays[f"{name}_valid"] = np.array([row is not None for row in rows])
        return arrays


def _locate(path: pl.Expr, root: str) -> pl.Expr:
    path = path.str.replace_all("\\", "/", literal=True).str.strip_prefix("./")
    start = pl.lit(root.rstrip("/") + "/")
    return pl.when(path.str.contains(_ABSOLUTE)).then(path).otherwise(start + path)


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
