"""Move whole pixels: pad, cut, flip, turn and split into planes."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from colds.media.geometry import Span
from colds.media.opencv import is_native
from colds.media.orientation import FLIP_X, FLIP_Y, TRANSPOSE, Values

_SMALL = 1 << 14  # pixels; such images are handled many at a time
_FLIP_CODES = {FLIP_X: 1, FLIP_Y: 0, FLIP_X | FLIP_Y: -1}


def stacked(images: list[Values]) -> Values:
    """A new array of images that are alike. NumPy would hand over the GIL for each."""
    first = images[0]
    if first.ndim != 3 or not is_native(first.dtype, first.shape[2]):
        return np.stack(images)
    stack = np.empty((len(images), *first.shape), first.dtype)
    cv2.vconcat(images, stack.reshape(-1, *first.shape[1:]))
    return stack


def pad(values: Values, rows: Span, columns: Span, fill: float) -> Values:
    if values.shape[0] == rows.total and values.shape[1] == columns.total:
        return values
    padded = np.full((rows.total, columns.total, values.shape[2]), fill, values.dtype)
    padded[rows.offset :, columns.offset :][: rows.count_, : columns.count_] = values
    return padded


def orient(stack: Values, orientation: int) -> Values:
    """Flip and turn images, `(count, height, width, channels)`, all in one way."""
    native = is_native(stack.dtype, stack.shape[-1])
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
        native = is_native(stack.dtype, channels)
        for at, way in enumerate(ways):
            if native and way in _FLIP_CODES:
                image = stack[at]
                cv2.flip(image, _FLIP_CODES[way], image)
            elif way:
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
    if channels == 1 or not is_native(stack.dtype, stack.shape[-1]):
        return stack.transpose(0, 3, 1, 2)
    planes = np.empty((channels, count * height, width), stack.dtype)
    cv2.split(stack.reshape(-1, width, channels), list(planes))
    return planes.reshape(channels, count, height, width).swapaxes(0, 1)
