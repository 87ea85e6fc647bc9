"""`preview`: a batch as a picture."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from colds import files
from colds.errors import SchemaError
from colds.jobs.preview.layout import Caption, Card, Legend, sheet
from colds.jobs.preview.panels import PAINTERS, Drawn, Look, by_shape, overlaid
from colds.loader.loader import Loader
from colds.schema.kinds.base import Kind, Values
from colds.schema.kinds.raster import Raster
from colds.schema.schema import Location, Schema
from colds.table.keys import whole_number

_MOST_ROWS = 256
_MOST_PICTURED = 12  # columns
_MOST_CAPTIONS = 24
_MOST_FRAMES = 6
_MOST_NUMBERS_AS_TEXT = 8


@dataclass(frozen=True, repr=False)
class Preview:
    """A picture that a notebook shows by itself."""

    image: PIL.Image.Image

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.image.save(content, "PNG")
        return content.getvalue()

    def save(self, path: Location) -> None:
        if Path(path).suffix.lower() != ".png":
            raise SchemaError(f"A preview is a PNG file, so its name ends in .png, unlike {path}.")
        with files.replacing(path) as temporary:
            temporary.write_bytes(self._repr_png_())

    def __repr__(self) -> str:
        return f"<Preview of {self.image.width}x{self.image.height} pixels; see .save(path)>"


def preview(loader: Loader, batch: Any = None, *, rows: int = 16) -> Preview:
    """Draw the first `rows` rows of the loader's next batch, or of `batch`. It moves nothing."""
    if not isinstance(loader, Loader):
        raise SchemaError(f"preview takes a Loader, not {type(loader).__name__}.")
    if whole_number("rows", rows, least=1) > _MOST_ROWS:
        raise SchemaError(f"A preview holds at most {_MOST_ROWS} rows, not {rows:,}.")
    schema = loader.schema
    arrays = dict(_named_arrays(loader.peek() if batch is None else batch, schema))
    if not arrays:
        raise SchemaError("The batch holds no array to draw.")
    if loader.options.last == "pad" and "row_valid" in arrays:
        rows = min(rows, int(arrays.pop("row_valid").sum()))
    rows = min(rows, max(map(len, arrays.values())))
    columns = [
        _Column.of(name, arrays, schema, rows)
        for name in arrays
        if not (name.endswith("_valid") and name.removesuffix("_valid") in arrays)
    ]
    pictured = [column for column in columns if column.look][:_MOST_PICTURED]
    worded = sorted((each for each in columns if not each.look), key=lambda each: not each.target)
    cards = [Card([], []) for _ in range(rows)]
    legends = []
    for column, drawn in _draw(pictured):
        legends.append(Legend(column.title, drawn.key))
        for card, frames in zip(cards, drawn.frames, strict=False):
            card.panels.append(frames)
    for column in worded[:_MOST_CAPTIONS]:
        for row, card in enumerate(cards[: len(column.values)]):
            card.captions.append(Caption(f"{column.name}: {column.words(row)}", column.target))
    if left_out := len(columns) - len(pictured) - len(worded[:_MOST_CAPTIONS]):
        legends.append(Legend(f"{left_out:,} more columns are not shown", []))
    return Preview(sheet(legends, cards))


def _named_arrays(batch: Any, schema: Schema) -> Iterator[tuple[str, Values]]:
    """The arrays of a batch, however a `batch_transform` has nested them."""

    def walk(name: str, item: Any) -> Iterator[tuple[str, Values]]:
        if isinstance(item, Mapping):
            for key, inner in item.items():
                yield from walk(str(key), inner)
        elif isinstance(item, tuple) or (isinstance(item, list) and item and _is_batch(item[0])):
            for index, inner in enumerate(item):
                yield from walk(f"{name}[{index}]", inner)
        elif np.ndim(item):
            yield name, np.asarray(item)

    if isinstance(batch, tuple) and len(batch) == 2:
        yield from walk("features", batch[0])
        yield from walk(schema.target if isinstance(schema.target, str) else "target", batch[1])
    else:
        yield from walk("batch", batch)


def _is_batch(item: Any) -> bool:
    return isinstance(item, Mapping) or bool(getattr(item, "ndim", 0))


@dataclass(frozen=True)
class _Column:
    name: str
    target: bool
    given: Values  # as the model gets it
    values: Values  # as a person reads it
    valid: Values | None
    look: Look | None  # None: words

    @classmethod
    def of(cls, name: str, arrays: Mapping[str, Values], schema: Schema, rows: int) -> _Column:
        given, valid = arrays[name], arrays.get(f"{name}_valid")
        values, valid = given[:rows], None if valid is None else valid[:rows]
        kind, look = schema.columns.get(name), None
        if kind is not None:
            values, valid, look = _as_declared(kind, values, valid)
        if valid is not None:
            valid = _spread(valid, values.shape)
        if not look and _is_pictured(values):
            look = by_shape(values.shape[1:])
        return cls(name, name in schema.targets, given, values, valid, look)

    @property
    def title(self) -> str:
        return f"{self.name}{' (target)' * self.target}: {self.given.dtype} {self.given.shape}"

    def frames(self, axes: int) -> Values:
        """`(rows, frames, ...)`, NaN where invalid. A long sequence gives its first frames."""
        shape = (len(self.values), -1, *self.values.shape[-axes:])
        values = self.values.reshape(shape)[:, :_MOST_FRAMES]
        if self.valid is None:
            return values
        return np.where(self.valid.reshape(shape)[:, :_MOST_FRAMES], values, np.float32(np.nan))

    def words(self, row: int) -> str:
        """The value, and what the model gets in its place."""
        if self.valid is not None and not self.valid[row].any():
            return "missing"
        value, given = _text(self.values[row]), _text(self.given[row])
        return value if value == given or self.given.ndim > 1 else f"{value} ({given})"


def _spread(valid: Values, shape: tuple[int, ...]) -> Values | None:
    """Validity for each value; None if a transform has changed one and not the other."""
    by_leading_axes = valid.reshape(valid.shape + (1,) * (len(shape) - valid.ndim))
    try:
        return np.broadcast_to(by_leading_axes.astype(bool), shape)
    except ValueError:
        return None


def _is_pictured(values: Values) -> bool:
    return values.dtype.kind in "biuf" and values[:1].size > _MOST_NUMBERS_AS_TEXT


def _as_declared(
    kind: Kind, values: Values, valid: Values | None
) -> tuple[Values, Values | None, Look | None]:
    """What the kind knows of its values, unless a transform has made something else of them."""
    look = PAINTERS.get(getattr(kind, "drawn_as", ""))
    if values.dtype.kind not in "biuf" or (look and values.ndim <= look.axes):
        return values, valid, None
    try:
        if not isinstance(kind, Raster):
            decoded = kind.decode_values(values)
            # A picture's scale shows the numbers that the model gets.
            return values if _is_pictured(decoded) else decoded, valid, look
        seen = kind.viewable(values)
    except (SchemaError, ValueError):
        return values, valid, None
    if not look or seen.shape[-1] not in look.channels:
        return (seen if seen.shape[-1] < min(seen.shape[-3:-1]) else values), None, None
    per_pixel = valid is not None and valid.ndim == values.ndim
    return seen, kind.viewable(valid) if per_pixel and valid is not None else valid, look


def _draw(columns: list[_Column]) -> Iterator[tuple[_Column, Drawn]]:
    drawn = {c.name: c.look.paint(c.frames(c.look.axes)) for c in columns if c.look}
    photos = [c.name for c in columns if c.look and c.look.is_backdrop]
    backdrop = photos[0] if photos else None
    for column in columns:
        backdrop = column.name if column.name in photos else backdrop
        yield column, overlaid(drawn[column.name], drawn[backdrop] if backdrop else None)


def _text(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float | np.floating):
        return f"{value:.5g}"
    return "none" if value is None else str(value)
