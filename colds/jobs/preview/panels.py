"""Ways to draw numbers. A kind chooses one by `drawn_as`; other arrays get one by their shape.

A painter sees all rows of a column at once, as `(rows, frames, ...)`, so that they share a scale.
"""

from __future__ import annotations

import colorsys
from collections.abc import Callable, Container
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw

from colds.schema.kinds.base import Values

Picture = PIL.Image.Image
Key = list[str | Picture]  # words and swatches, side by side

_NO_VALUE = (128, 128, 128)  # in none of the colour scales
_INK, _PAPER = (31, 90, 160), (241, 243, 246)
_MOST_CLASSES_IN_A_KEY = 16
_PLOT = (288, 144)
_KEY_HEIGHT = 16


class Drawn(NamedTuple):
    frames: list[list[Picture]]  # by row; RGBA ones are meant to lie over a photo
    key: Key


class Look(NamedTuple):
    paint: Callable[[Values], Drawn]
    axes: int  # of one frame
    channels: Container[int] = ()
    is_backdrop: bool = False


def _photo(values: Values) -> Drawn:
    """Values in a usual range keep their brightness; others are stretched, and the key says so."""
    low, high = _range(values)
    white = 255 if values.dtype == np.uint8 or high > 1.01 else 1
    fills_range = low >= -0.01 and white / 8 < high <= white * 1.01
    usual = values.dtype == np.uint8 or (values.dtype.kind == "f" and fills_range)
    low, high = (0, white) if usual else (low, high)
    levels = _levels(values[..., :3] if values.shape[-1] >= 3 else values[..., :1], low, high)
    colours = np.where(np.isfinite(values[..., :1]), levels, np.array(_NO_VALUE, np.uint8))
    return Drawn(_pictures(colours), [] if usual else _scale(low, high, None))


def _classes(values: Values) -> Drawn:
    ids, places = np.unique(values[..., 0], return_inverse=True)
    colours = np.array([_class_colour(number) for number in ids.tolist()], np.uint8)
    key: Key = []
    for number, colour in zip(ids[:_MOST_CLASSES_IN_A_KEY].tolist(), colours, strict=False):
        if colour[3]:
            key += [PIL.Image.new("RGB", (_KEY_HEIGHT,) * 2, tuple(colour[:3])), f"{number:g}"]
    if len(ids) > _MOST_CLASSES_IN_A_KEY:
        key.append(f"and {len(ids) - _MOST_CLASSES_IN_A_KEY:,} more ids")
    return Drawn(_pictures(colours[places]), key)


def _class_colour(number: float) -> tuple[int, ...]:
    """The same in every preview; 0 is clear."""
    if not np.isfinite(number):
        return (*_NO_VALUE, 255)
    rgb = colorsys.hsv_to_rgb((number - 1) * 0.618034 % 1, 0.85, 1)
    return (*(round(255 * part) for part in rgb), 255 * (number != 0))


def _distances(values: Values) -> Drawn:
    distances = np.where(values[..., 0] == 0, np.float32(np.nan), values[..., 0])
    low, high = _range(distances)
    if not 0 < 10 * low < high:
        return _mapped(distances, cv2.COLORMAP_TURBO)
    # Otherwise a few far pixels would leave all near ones in one colour.
    frames, _ = _mapped(np.log(distances), cv2.COLORMAP_TURBO)
    return Drawn(
        frames, [*_scale(low, high, cv2.COLORMAP_TURBO), "(log)", *_no_value_key(distances)]
    )


def _vectors(values: Values) -> Drawn:
    longest = _range(np.hypot(values[..., 0], values[..., 1]))[1] or 1
    side = np.linspace(-1, 1, 3 * _KEY_HEIGHT)
    wheel = np.stack(np.meshgrid(side, side), axis=-1)
    wheel[np.hypot(wheel[..., 0], wheel[..., 1]) > 1] = 0
    key: Key = [PIL.Image.fromarray(_by_direction(wheel)), f"rim: {longest:.4g} pixels"]
    return Drawn(_pictures(_by_direction(values / longest)), key + _no_value_key(values))


def _by_direction(vectors: Values) -> Values:
    """Hue for the direction; white for no motion."""
    x, y = np.moveaxis(np.nan_to_num(vectors).astype(np.float32), -1, 0)
    hsv = np.stack([np.degrees(np.arctan2(y, x)) % 360, np.hypot(x, y), np.ones_like(x)], axis=-1)
    rgb = cv2.cvtColor(hsv.reshape(-1, *hsv.shape[-2:]), cv2.COLOR_HSV2RGB).reshape(hsv.shape)
    return np.where(
        np.isfinite(vectors[..., :1]), _levels(rgb, 0, 1), np.array(_NO_VALUE, np.uint8)
    )


def _spectrogram(values: Values) -> Drawn:
    """Time runs to the right and pitch upwards."""
    frames, key = _mapped(values.swapaxes(-1, -2)[..., ::-1, :], cv2.COLORMAP_MAGMA)
    size = (_PLOT[0] if values.shape[1] == 1 else _PLOT[1], _PLOT[1])
    nearest = PIL.Image.Resampling.NEAREST
    return Drawn([[frame.resize(size, nearest) for frame in row] for row in frames], key)


def _matrix(values: Values) -> Drawn:
    return _mapped(values, cv2.COLORMAP_VIRIDIS)


def _curve(values: Values) -> Drawn:
    low, high = _range(values)
    frames = [[_plot(frame, low, high) for frame in row] for row in values]
    return Drawn(frames, [f"from {low:.4g} to {high:.4g}", *_no_value_key(values)])


def _plot(values: Values, low: float, high: float) -> Picture:
    """Each column of pixels spans the values that fall in it, so that no peak is lost."""
    width, height = _PLOT
    values = values.astype(np.float64)
    if len(values) < width:
        values = np.interp(np.linspace(0, len(values) - 1, width), range(len(values)), values)
    ys = (height - 3) * (high - values) / (high - low or 1) + 1
    starts, before = np.arange(width) * len(ys) // width, np.roll(ys, 1)
    before[0] = ys[0]
    tops = np.fmin.reduceat(np.fmin(ys, before), starts)
    bottoms = np.fmax.reduceat(np.fmax(ys, before), starts)
    picture = PIL.Image.new("RGB", _PLOT, _PAPER)
    draw = PIL.ImageDraw.Draw(picture)
    for x, (top, bottom) in enumerate(zip(tops, bottoms, strict=True)):
        known = np.isfinite(top) and np.isfinite(bottom)
        draw.line((x, top, x, bottom) if known else (x, 0, x, height), _INK if known else _NO_VALUE)
    return picture


def _channels_first(values: Values) -> Drawn:
    return _photo(np.moveaxis(values, -3, -1))


def _channel_by_channel(values: Values) -> Drawn:
    return _matrix(np.moveaxis(values[:, 0], -1, 1)[:, :6])


PAINTERS = {
    "photo": Look(_photo, 3, (1, 3, 4), is_backdrop=True),
    "classes": Look(_classes, 3, (1,)),
    "distances": Look(_distances, 3, (1,)),
    "vectors": Look(_vectors, 3, (2,)),
    "spectrogram": Look(_spectrogram, 2),
    "curve": Look(_curve, 1),
}


def by_shape(shape: tuple[int, ...]) -> Look:
    if len(shape) == 1:
        return PAINTERS["curve"]
    if len(shape) > 2 and shape[-1] in PAINTERS["photo"].channels:
        return PAINTERS["photo"]
    if len(shape) > 2 and shape[-3] in (1, 3):
        return Look(_channels_first, 3, is_backdrop=True)
    if len(shape) > 2 and shape[-1] < min(shape[-3:-1]):
        return Look(_channel_by_channel, 3)
    return Look(_matrix, 2)


def overlaid(drawn: Drawn, backdrop: Drawn | None) -> Drawn:
    """Clear frames laid over the photo of their row, frame by frame, or else over black."""

    def lay(frame: Picture, row: int, index: int) -> Picture:
        if frame.mode != "RGBA":
            return frame
        if backdrop is None or row >= len(backdrop.frames):
            under, opacity = PIL.Image.new("RGB", frame.size), 1.0
        else:
            photos = backdrop.frames[row]
            under, opacity = photos[min(index, len(photos) - 1)], 0.55
        frame = frame.resize(under.size, PIL.Image.Resampling.NEAREST)
        alpha = frame.getchannel("A").point(lambda level: level * opacity)
        return PIL.Image.composite(frame.convert("RGB"), under, alpha)

    rows = enumerate(drawn.frames)
    frames = [[lay(frame, row, index) for index, frame in enumerate(each)] for row, each in rows]
    return Drawn(frames, drawn.key)


def _mapped(values: Values, colour_map: int) -> Drawn:
    low, high = _range(values)
    colours = _palette(colour_map)[_levels(values, low, high)]
    colours[~np.isfinite(values)] = _NO_VALUE
    return Drawn(_pictures(colours), _scale(low, high, colour_map) + _no_value_key(values))


def _palette(colour_map: int | None) -> Values:
    ramp = np.arange(256, dtype=np.uint8)[:, None]
    return (
        ramp.repeat(3, 1) if colour_map is None else cv2.applyColorMap(ramp, colour_map)[:, 0, ::-1]
    )


def _scale(low: float, high: float, colour_map: int | None) -> Key:
    bar = _palette(colour_map)[None, ::2].repeat(_KEY_HEIGHT, axis=0)
    return [f"{low:.5g}", PIL.Image.fromarray(bar), f"{high:.5g}"]


def _no_value_key(values: Values) -> Key:
    if np.isfinite(values).all():
        return []
    return [PIL.Image.new("RGB", (_KEY_HEIGHT,) * 2, _NO_VALUE), "no value"]


def _range(values: Values) -> tuple[float, float]:
    known = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)


def _levels(values: Values, low: float, high: float) -> Values:
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    shares = (values.astype(np.result_type(values, np.float32)) - low) / (high - low or 1)
    levels: Values = (np.nan_to_num(shares).clip(0, 1) * 255 + 0.5).astype(np.uint8)
    return levels


def _pictures(colours: Values) -> list[list[Picture]]:
    return [[PIL.Image.fromarray(frame) for frame in row] for row in colours]
