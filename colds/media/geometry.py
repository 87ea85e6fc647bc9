"""Which part of a source lands where in the output: arithmetic only."""

from __future__ import annotations

import math
from typing import NamedTuple

from colds.media.augment import Window
from colds.media.orientation import FLIP_X, FLIP_Y, TRANSPOSE

_EXACT = 1e-6


class Geometry(NamedTuple):
    size: tuple[int, int] | None = None
    fit: str = "stretch"
    resize: tuple[int, int] | None = None
    crop: float | None = None

    def transposed(self) -> Geometry:
        """The geometry that gives this one's result once the output is transposed."""
        return self._replace(
            size=self.size and self.size[::-1], resize=self.resize and self.resize[::-1]
        )

    def keeps(self, size: tuple[int, ...]) -> bool:
        """Whether an image of this size comes out as it went in."""
        return self.size in (None, size) and self.resize in (None, size) and self.crop is None


class Span(NamedTuple):
    """On one axis: source pixels `start` to `stop` become `count` pixels at `offset` of `total`."""

    start: float
    stop: float
    count_: int
    offset: int
    total: int

    def mirrored(self, extent: int) -> Span:
        offset = self.total - self.offset - self.count_
        return Span(extent - self.stop, extent - self.start, self.count_, offset, self.total)


class Placement(NamedTuple):
    rows: Span
    columns: Span
    shrink: float  # source pixels per output pixel, on the axis that has fewer
    orientation: int  # what then makes the output upright
    whole: bool  # the output is the source, unchanged


def place(
    geometry: Geometry, height: int, width: int, orientation: int, window: Window | None
) -> Placement:
    """The placement in the axes of a file as it is stored."""
    if orientation & TRANSPOSE:
        height, width = width, height
    rows, columns = _place_upright(geometry, height, width, window)
    if orientation & FLIP_Y:
        rows = rows.mirrored(height)
    if orientation & FLIP_X:
        columns = columns.mirrored(width)
    whole = rows == (0, height, height, 0, height) and columns == (0, width, width, 0, width)
    shrink = min(
        (rows.stop - rows.start) / (rows.count_ or 1),
        (columns.stop - columns.start) / (columns.count_ or 1),
    )
    if orientation & TRANSPOSE:
        rows, columns = columns, rows
    return Placement(rows, columns, shrink, orientation, whole)


def _place_upright(
    geometry: Geometry, height: int, width: int, window: Window | None
) -> tuple[Span, Span]:
    size, fit, resize, crop = geometry
    resamples = size is not None and (fit != "crop_or_pad" or resize is not None)
    top, left, rows, columns, full_height, full_width = window or (0, 0, 1, 1, 1, 1)
    y, tall = _interval(top, rows, full_height, height, crop, resamples)
    x, wide = _interval(left, columns, full_width, width, crop, resamples)
    if size is None:
        scaled = size = (int(tall), int(wide))
    elif fit == "stretch":
        scaled = size
    elif fit == "crop_or_pad":
        scaled = resize or (int(tall), int(wide))
    elif fit == "contain":
        zoom = min(size[0] / tall, size[1] / wide)
        scaled = (max(1, round(tall * zoom)), max(1, round(wide * zoom)))
    else:
        zoom = max(size[0] / tall, size[1] / wide)
        y, x = y + (tall - size[0] / zoom) / 2, x + (wide - size[1] / zoom) / 2
        tall, wide, scaled = size[0] / zoom, size[1] / zoom, size
    return _span(y, tall, height, scaled[0], size[0]), _span(x, wide, width, scaled[1], size[1])


def _interval(
    first: int, count: int, full: int, extent: int, crop: float | None, resamples: bool
) -> tuple[float, float]:
    """Start and length of a window, less the central crop, in the pixels of this source."""
    start, length = first * extent / full, count * extent / full
    if not resamples:
        length = max(1, math.floor(length))
        start = round(start)
    margin = 0 if crop is None else (length - length * crop) / 2
    if not resamples:
        margin = int(margin + _EXACT)
    return start + margin, length - 2 * margin


def _span(start: float, length: float, extent: int, scaled: int, total: int) -> Span:
    """Scale an interval to `scaled` pixels, centre those in `total`, and keep what exists."""
    step = length / scaled
    if -_EXACT < step - 1 < _EXACT:
        start, step = math.floor(start + 0.5 - _EXACT), 1  # half a pixel's shift would only blur
    if scaled == total and start >= 0 and start + length <= extent:
        return Span(start, start + total * step, total, 0, total)
    shift = int((total - scaled) / 2)
    first = max(0, -shift, round(-start / step))
    last = max(first, min(scaled, total - shift, round((extent - start) / step)))
    return Span(start + first * step, start + last * step, last - first, first + shift, total)
