"""Resample, pad, flip and turn arrays of shape `(height, width, channels)`."""

from __future__ import annotations

import math
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from colds.media.geometry import Placement, Span
from colds.media.orientation import FLIP_X, FLIP_Y, TRANSPOSE, Values

_NATIVE = frozenset(map(np.dtype, ("uint8", "uint16", "float32")))
_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_EDGE = cv2.BORDER_REPLICATE
_BOX_FROM = 4  # from this shrink on, averaging whole blocks first is quicker than a wide blur
_SIGMA_OF_121 = math.sqrt(0.5 / math.log(2))
_SMALL = 1 << 14  # pixels; such images are handled many at a time


def is_native(values: Values) -> bool:
    """Whether OpenCV's quick code takes these values."""
    return values.dtype in _NATIVE and values.shape[-1] in (1, 3, 4)


def resample(values: Values, placement: Placement, interpolation: str, shrink: int = 1) -> Values:
    """The placed part of `values`, which are `shrink` times smaller than the source, unpadded."""
    top, bottom, rows, _, _ = placement.rows
    left, right, columns, _, _ = placement.columns
    if shrink > 1:
        top, bottom, left, right = top / shrink, bottom / shrink, left / shrink, right / shrink
    if not rows or not columns:
        return np.empty((rows, columns, values.shape[2]), values.dtype)
    y = max(0, min(int(top), values.shape[0] - 1))
    x = max(0, min(int(left), values.shape[1] - 1))
    part = values[y : max(y + 1, math.ceil(bottom)), x : max(x + 1, math.ceil(right))]
    tall, wide = bottom - top, right - left
    exact = top == y and left == x and part.shape[:2] == (tall, wide)
    if exact and tall == rows and wide == columns:
        return part
    if interpolation != "nearest":
        box = (top - y, left - x, tall, wide)
        return _smooth(part, box, rows, columns, interpolation)
    if exact and is_native(part):
        part = cv2.resize(part, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
        return part.reshape(rows, columns, -1)
    part = part.take(_centres(top - y, tall, rows), axis=0, mode="clip")
    return part.take(_centres(left - x, wide, columns), axis=1, mode="clip")


def pad(values: Values, rows: Span, columns: Span, fill: float) -> Values:
    if values.shape[0] == rows.total and values.shape[1] == columns.total:
        return values
    padded = np.full((rows.total, columns.total, values.shape[2]), fill, values.dtype)
    padded[rows.offset :, columns.offset :][: rows.count_, : columns.count_] = values
    return padded


def orient(stack: Values, orientation: int) -> Values:
    """Flip and turn images, `(count, height, width, channels)`, all in one way."""
    native = is_native(stack)
    if orientation & TRANSPOSE:
        if native and len(stack) == 1:
            _, height, width, channels = stack.shape
            stack = cv2.transpose(stack[0]).reshape(1, width, height, channels)
        else:
            stack = stack.swapaxes(1, 2)
    if orientation & FLIP_X:
        if native:
            stack = cv2.flip(stack.reshape(-1, *stack.shape[2:]), 1).reshape(stack.shape)
        else:
            stack = stack[:, :, ::-1]
    return stack[:, ::-1] if orientation & FLIP_Y else stack


def orient_each(stack: Values, orientations: Values) -> Values:
    """Flip and turn each image in its own way, in place unless the shape changes."""
    _, height, width, channels = stack.shape
    oriented = stack
    if height != width and orientations[0] & TRANSPOSE:
        oriented = np.empty((len(stack), width, height, channels), stack.dtype)
    ways = orientations.tolist()
    if height * width > _SMALL:
        for at, way in enumerate(ways):
            if way:
                oriented[at] = orient(stack[at : at + 1], way)[0]
    else:
        for way in set(ways) - {0}:
            chosen = orientations == way
            oriented[chosen] = orient(stack[chosen], way)
    return oriented


def cut_each(stack: Values, corners: Values, size: tuple[int, int], margin: int) -> Values:
    """A window of each image; `corners` count from a margin of zeros around it."""
    *lead, height, width, channels = stack.shape
    if margin:
        padded = np.zeros((*lead, height + 2 * margin, width + 2 * margin, channels), stack.dtype)
        padded[..., margin:-margin, margin:-margin, :] = stack
        stack = padded
    lines = stack.reshape(*stack.shape[:-2], -1)
    windows = sliding_window_view(lines, (size[0], size[1] * channels), axis=(-2, -1))
    cut = windows[np.arange(len(stack)), ..., corners[:, 0], corners[:, 1] * channels, :, :]
    return np.ascontiguousarray(cut).reshape(*lead, *size, channels)


def channels_first(stack: Values) -> Values:
    """`(count, channels, height, width)`, with each plane's rows contiguous where that is quick."""
    count, height, width, channels = stack.shape
    if channels == 1 or not is_native(stack):
        return stack.transpose(0, 3, 1, 2)
    planes = np.empty((channels, count * height, width), stack.dtype)
    cv2.split(stack.reshape(-1, width, channels), list(planes))
    return planes.reshape(channels, count, height, width).swapaxes(0, 1)


def _centres(start: float, length: float, count: int) -> Values:
    return (start + (np.arange(count) + 0.5) * (length / count)).astype(np.intp)


def _smooth(
    values: Values, box: tuple[float, ...], rows: int, columns: int, interpolation: str
) -> Values:
    if interpolation == "linear":
        if is_native(values):
            return _linear(values, box, rows, columns)
    elif values.dtype == np.uint8 and values.shape[2] in (1, 3):
        return _filter(values, box, rows, columns, interpolation)
    one = _linear if interpolation == "linear" else partial(_filter, name=interpolation)
    bands = np.split(values.astype(np.float32), values.shape[2], axis=2)
    smooth = np.concatenate([one(band, box, rows, columns) for band in bands], axis=2)
    if values.dtype.kind != "f":
        limits = np.iinfo(values.dtype)
        smooth = smooth.astype(np.float64).round().clip(limits.min, limits.max)
    return smooth.astype(values.dtype)


def _linear(values: Values, box: tuple[float, ...], rows: int, columns: int) -> Values:
    """Blur, then interpolate: together as wide as the triangle filter that Pillow shrinks with."""
    top, left, tall, wide = box
    step_y, step_x = tall / rows, wide / columns
    if step_y >= _BOX_FROM or step_x >= _BOX_FROM:
        block_y, block_x = max(1, int(step_y / 2)), max(1, int(step_x / 2))
        values = _average_blocks(values, block_y, block_x)
        top, left = top / block_y, left / block_x
        step_y, step_x = step_y / block_y, step_x / block_x
    taps_y, sigma_y = _blur(int(step_y * 32))
    taps_x, sigma_x = _blur(int(step_x * 32))
    if taps_y > 1 or taps_x > 1:
        if sigma_x and not sigma_y:
            sigma_y = _SIGMA_OF_121  # OpenCV would read zero as "the same as across"
        values = cv2.GaussianBlur(values, (taps_x, taps_y), sigma_x, None, sigma_y, _EDGE)
    to_source = np.array((step_x, 0, left + step_x / 2 - 0.5, 0, step_y, top + step_y / 2 - 0.5))
    smooth = cv2.warpAffine(values, to_source.reshape(2, 3), (columns, rows), None, _LINEAR, _EDGE)
    return smooth if smooth.ndim == 3 else smooth[..., None]


@lru_cache(maxsize=256)
def _blur(step_in_32nds: int) -> tuple[int, float]:
    """Taps and sigma of the Gaussian that goes before a shrink by this step."""
    variance = ((step_in_32nds / 32) ** 2 - 1) / 6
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
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def _filter(values: Values, box: tuple[float, ...], rows: int, columns: int, name: str) -> Values:
    """OpenCV's cubic and Lanczos filters do not antialias; Pillow's do."""
    from PIL import Image

    filters = {"cubic": "BICUBIC", "lanczos": "LANCZOS", "area": "BOX"}
    top, left, tall, wide = box
    height, width, channels = values.shape
    corners = (max(left, 0), max(top, 0), min(left + wide, width), min(top + tall, height))
    image = Image.fromarray(values[..., 0] if channels == 1 else values)
    smooth = image.resize((columns, rows), Image.Resampling[filters[name]], corners)
    return np.asarray(smooth).reshape(rows, columns, channels)
