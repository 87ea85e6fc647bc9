"""Resample arrays of shape `(height, width, channels)`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from colds.media.geometry import Placement
from colds.media.opencv import is_native
from colds.media.orientation import Values

_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_EDGE = cv2.BORDER_REPLICATE
_BOX_FROM = 4  # from this shrink on, averaging whole blocks first is quicker than a wide blur
_SIGMA_OF_121 = math.sqrt(0.5 / math.log(2))

Step = Callable[[Values], Values]


class Box(NamedTuple):
    top: float
    left: float
    height: float
    width: float


def resample(values: Values, placement: Placement, interpolation: str, shrink: int = 1) -> Values:
    """The placed part of `values`, which are `shrink` times smaller than the source, unpadded."""
    return resampler(placement, interpolation, shrink, values.shape, values.dtype)(values)


@lru_cache(maxsize=256)
def resampler(
    placement: Placement,
    interpolation: str,
    shrink: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
) -> Step:
    """Files of one size share this arithmetic, which is done with the GIL held."""
    top, bottom, rows, _, _ = placement.rows
    left, right, columns, _, _ = placement.columns
    top, bottom, left, right = top / shrink, bottom / shrink, left / shrink, right / shrink
    height, width, channels = shape
    if not rows or not columns:
        return lambda _: np.empty((rows, columns, channels), dtype)
    y, x = max(0, min(int(top), height - 1)), max(0, min(int(left), width - 1))
    end_y = min(height, max(y + 1, math.ceil(bottom)))
    end_x = min(width, max(x + 1, math.ceil(right)))
    part = np.s_[y:end_y, x:end_x]
    box = Box(top - y, left - x, bottom - top, right - left)
    exact = box == (0, 0, end_y - y, end_x - x)
    native = is_native(dtype, channels)
    if exact and box[2:] == (rows, columns):
        return lambda values: values[part]
    step: Step
    if interpolation == "nearest":
        step = partial(_nearest, box=None if exact and native else box, rows=rows, columns=columns)
    elif interpolation == "linear":
        step = _linear(box, rows, columns)
    else:
        step = partial(_filter, box=box, rows=rows, columns=columns, name=interpolation)
        native = dtype == np.uint8 and channels in (1, 3)
    if not native and interpolation != "nearest":
        step = partial(_band_by_band, step)
    if (end_y - y, end_x - x) == (height, width):
        return step
    return lambda values: step(values[part])


def _nearest(values: Values, box: Box | None, rows: int, columns: int) -> Values:
    """Without a box, all of `values`."""
    if box is None:
        values = cv2.resize(values, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
        return values.reshape(rows, columns, -1)
    values = values.take(_centres(box.top, box.height, rows), axis=0, mode="clip")
    return values.take(_centres(box.left, box.width, columns), axis=1, mode="clip")


def _centres(start: float, length: float, count: int) -> Values:
    return (start + (np.arange(count) + 0.5) * (length / count)).astype(np.intp)


def _band_by_band(step: Step, values: Values) -> Values:
    bands = np.split(values.astype(np.float32), values.shape[2], axis=2)
    smooth = np.concatenate([step(band) for band in bands], axis=2)
    if values.dtype.kind != "f":
        limits = np.iinfo(values.dtype)
        smooth = smooth.astype(np.float64).round().clip(limits.min, limits.max)
    return smooth.astype(values.dtype)


def _linear(box: Box, rows: int, columns: int) -> Step:
    """Blur, then interpolate: together as wide as the triangle filter that Pillow shrinks with."""
    step_y, step_x = box.height / rows, box.width / columns
    if step_y >= _BOX_FROM or step_x >= _BOX_FROM:
        tall, wide = max(1, int(step_y / 2)), max(1, int(step_x / 2))
        smaller = Box(box.top / tall, box.left / wide, box.height / tall, box.width / wide)
        rest = _linear(smaller, rows, columns)
        return lambda values: rest(_average_blocks(values, tall, wide))
    (taps_y, sigma_y), (taps_x, sigma_x) = _blur(step_y), _blur(step_x)
    if sigma_x and not sigma_y:
        sigma_y = _SIGMA_OF_121  # OpenCV would read zero as "the same as across"
    to_source = np.array(
        [[step_x, 0, box.left + step_x / 2 - 0.5], [0, step_y, box.top + step_y / 2 - 0.5]]
    )

    def apply(values: Values) -> Values:
        # Given no array to write to, OpenCV takes the GIL in mid-call to make one.
        smooth = np.empty((rows, columns, values.shape[2]), values.dtype)
        if taps_x > 1 or taps_y > 1:
            blurred = np.empty(values.shape, values.dtype)
            values = cv2.GaussianBlur(values, (taps_x, taps_y), sigma_x, blurred, sigma_y, _EDGE)
        return cv2.warpAffine(values, to_source, (columns, rows), smooth, _LINEAR, _EDGE)

    return apply


def _blur(step: float) -> tuple[int, float]:
    """Taps and sigma of the Gaussian that goes before a shrink by this step."""
    variance = (step**2 - 1) / 6
    if variance < 0.02:
        return 1, 1.0
    if 0.29 < variance < 0.71:
        return 3, 0.0  # 1-2-1, which takes half the time of other kernels and is near enough
    if variance < 0.5:
        # Three taps of a Gaussian have less variance than its sigma says; solve for the taps'.
        return 3, math.sqrt(-0.5 / math.log(variance / (2 - 2 * variance)))
    return (5 if variance < 1.2 else 7), math.sqrt(variance)


def _average_blocks(values: Values, height: int, width: int) -> Values:
    spare_y, spare_x = -values.shape[0] % height, -values.shape[1] % width
    if spare_y or spare_x:
        values = cv2.copyMakeBorder(values, 0, spare_y, 0, spare_x, _EDGE)
    size = (values.shape[1] // width, values.shape[0] // height)
    return np.atleast_3d(cv2.resize(values, size, interpolation=cv2.INTER_AREA))


def _filter(values: Values, box: Box, rows: int, columns: int, name: str) -> Values:
    """OpenCV's cubic and Lanczos filters do not antialias; Pillow's do."""
    from PIL import Image

    filters = {"cubic": "BICUBIC", "lanczos": "LANCZOS", "area": "BOX"}
    top, left, tall, wide = box
    height, width, channels = values.shape
    corners = (max(left, 0), max(top, 0), min(left + wide, width), min(top + tall, height))
    image = Image.fromarray(values[..., 0] if channels == 1 else values)
    smooth = image.resize((columns, rows), Image.Resampling[filters[name]], corners)
    return np.asarray(smooth).reshape(rows, columns, channels)
