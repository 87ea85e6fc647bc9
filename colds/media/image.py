"""Pictures to look at: channels, depth and normalization."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import cv2
import numpy as np

from colds.errors import DataError
from colds.media.arrange import pad
from colds.media.geometry import Placement
from colds.media.opencv import is_native
from colds.media.orientation import Values
from colds.media.picture import Header, Samples, Scale
from colds.media.render import Renderer, Steps, as_stored
from colds.media.resample import resample, resampler

_WHITE = {np.dtype("uint8"): 255, np.dtype("uint16"): 65535}
_RUN = 8192  # NumPy copies shorter runs of values through a buffer
_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True, kw_only=True)
class ImageRenderer(Renderer):
    labels = False
    mixed_hint = 'Set dtype, such as "float32", to bring them to one range.'

    channels: int
    dtype: str | None
    scale: float | None
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None
    standardize: bool
    order: str

    def _usual(self) -> tuple[int, np.dtype[Any]]:
        return self.channels, np.dtype(np.uint8)

    def takes_stack(self, stack: Values) -> bool:
        usable = stack.ndim == 4 and stack.size > 0 and stack.dtype in self._safe_dtypes
        return usable and self._converts(stack.shape[3])

    def whole_stack(self, stack: Values) -> Values:
        count, height, width, bands = stack.shape
        return self._to_channels(stack.reshape(-1, width, bands)).reshape(count, height, width, -1)

    def _converts(self, bands: int) -> bool:
        return bands == self.channels or (bands in (1, 3) and self.channels in (1, 3))

    def _steps(self, header: Header, placement: Placement) -> tuple[Scale, Steps]:
        """Steps that the header shows to be needless are left out, since each holds the GIL."""
        most = 1 if self.interpolation == "nearest" else placement.shrink
        shrink, grey = scale = header.scale(most, self.channels == 1)
        bands = 1 if grey else header.bands
        plain = header.plain is not None and self._converts(bands)
        steps: Steps = [as_stored if plain else partial(self._values, header.format)]
        if not placement.whole:
            how = placement, self.interpolation, shrink
            if plain:
                shape = -(-header.height // shrink), -(-header.width // shrink), bands
                steps.append(resampler(*how, shape, np.dtype(header.plain)))
            else:
                steps.append(lambda values: resample(values, *how))
            rows, columns = placement.rows, placement.columns
            if (rows.count_, columns.count_) != (rows.total, columns.total):
                steps.append(partial(pad, rows=rows, columns=columns, fill=0))
        if not plain or bands != self.channels:
            steps.append(self._to_channels)
        return scale, steps

    def _values(self, format: str, samples: Samples) -> Values:
        values = _shown(samples, keep_alpha=samples.values.shape[2] == self.channels)
        bands = values.shape[2]
        if not self._converts(bands):
            raise DataError(
                f"has {bands} channels, and the column has {self.channels}. "
                f"Set channels={bands} to keep them all."
            )
        if values.dtype not in self._safe_dtypes:
            self._check_range(values)
        return values

    def _to_channels(self, values: Values) -> Values:
        bands = values.shape[2]
        if bands == self.channels:
            return values
        if is_native(values.dtype, bands):
            code = cv2.COLOR_GRAY2RGB if bands == 1 else cv2.COLOR_RGB2GRAY
            return np.atleast_3d(cv2.cvtColor(values, code))
        if bands == 1:
            return values.repeat(3, axis=2)
        grey: Values = (values * _LUMA).sum(axis=2, keepdims=True)
        return (grey if values.dtype.kind == "f" else grey.round()).astype(values.dtype)

    @cached_property
    def _safe_dtypes(self) -> frozenset[np.dtype[Any]]:
        """The dtypes that convert whatever their values are."""
        names = "uint8 uint16"
        if self.dtype is None or self.dtype.startswith("float"):
            names += " float16 float32 float64"
        if self.dtype is None or self.scale is not None or self.standardize:
            names += " int8 int16 int32 int64 uint32 uint64"
        return frozenset(map(np.dtype, names.split()))

    def _check_range(self, values: Values) -> None:
        assert self.dtype is not None
        if self.dtype.startswith("float"):
            raise DataError(f"holds {values.dtype}, which has no white level. Set scale.")
        white = 1 if values.dtype.kind == "f" else _WHITE[np.dtype(self.dtype)]
        if not 0 <= values.min() <= values.max() <= white:
            raise DataError(
                f"holds {values.dtype} from {values.min()} to {values.max()}, and only 0 to "
                f'{white} converts to {self.dtype}. Use dtype="float32" with a scale.'
            )

    def _batch_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return dtype if self.dtype is None else np.dtype(self.dtype)

    def _convert(self, stack: Values, out: Values, valid: Values | None) -> None:
        if self.order == "bgr":
            stack = stack[:, ::-1] if self.layout == "chw" else _swap_red_and_blue(stack)
        white = _WHITE.get(stack.dtype, 1)
        if self.dtype is None or out.dtype.kind != "f":
            if out.dtype == stack.dtype or (stack.dtype.kind != "f" and white == 1):
                out[...] = stack
            else:
                out[...] = (stack * (_WHITE[out.dtype] / white)).round()
        elif out.dtype == np.float32:
            self._normalize(stack, white, out)
        else:
            out[...] = self._normalize(stack, white, np.empty(out.shape, np.float32))

    def _normalize(self, stack: Values, white: int, out: Values) -> Values:
        """In NumPy, whose results, unlike OpenCV's, do not depend on a value's place in memory."""
        if self.standardize:
            return _standardize(stack, self.scale or 1, out)
        out[...] = stack
        if self.scale is None and self.mean is None and self.std is None:
            out /= np.float32(white)
            return out
        scale = 1 / white if self.scale is None else self.scale
        factors, offsets = _factors(scale, self.mean, self.std, self.channels)
        if self.layout == "chw":
            planes = out.reshape(len(out), self.channels, -1)
            parts = [(planes, factors[: self.channels, None], offsets[: self.channels, None])]
        else:
            flat, spare = out.reshape(-1), out.size % len(factors)
            runs = flat[spare:].reshape(-1, len(factors))
            parts = [(flat[:spare], factors[:spare], offsets[:spare]), (runs, factors, offsets)]
        for values, factor, offset in parts:
            values *= factor
            if self.mean is not None:
                values += offset
        return out


@lru_cache(maxsize=64)
def _factors(
    scale: float, mean: tuple[float, ...] | None, std: tuple[float, ...] | None, channels: int
) -> tuple[Values, Values]:
    """`(value * scale - mean) / std` as factors and offsets for a run of pixels."""
    spread = np.broadcast_to(std or 1.0, channels)
    both = np.array([scale / spread, -np.array(mean or 0.0) / spread], np.float32)
    factors, offsets = np.tile(both, _RUN // channels + 1)
    return factors, offsets


def _shown(samples: Samples, keep_alpha: bool) -> Values:
    """Stored values as the colours or greys that they stand for."""
    values, palette, alpha, white, inverted = samples
    if palette is not None:
        if values[..., 0].max() >= len(palette):
            raise DataError("is damaged: a pixel names a colour that its palette lacks.")
        return palette.take(values[..., 0], axis=0)
    if alpha and not keep_alpha:
        quick = values.shape[2] == 4 and is_native(values.dtype, 4)
        values = cv2.cvtColor(values, cv2.COLOR_RGBA2RGB) if quick else values[..., :-1].copy()
    if white is not None:
        values = (np.arange(256) * (255 / white)).round().clip(0, 255).astype(np.uint8)[values]
    return ~values if inverted and values.dtype.kind == "u" else values


def _swap_red_and_blue(stack: Values) -> Values:
    if not is_native(stack.dtype, 3):
        return stack[..., ::-1]
    lines = stack.reshape(-1, *stack.shape[2:])
    return cv2.cvtColor(lines, cv2.COLOR_RGB2BGR).reshape(stack.shape)


def _standardize(stack: Values, scale: float, out: Values) -> Values:
    """Each image less its mean, over its deviation, which has a floor for flat images."""
    if stack.dtype in _WHITE:  # OpenCV sums these exactly
        moments = [cv2.meanStdDev(image.reshape(len(image), -1)) for image in stack]
    else:
        moments = [(image.mean(), image.std()) for image in stack.astype(np.float64, order="C")]
    both: Values = np.array(moments).reshape(-1, 2)
    mean, deviation = both[:, :1], both[:, 1:]
    out[...] = stack
    lines = out.reshape(len(out), -1)
    lines -= mean.astype(np.float32)
    lines /= np.maximum(deviation, 1 / math.sqrt(lines.shape[1]) / scale).astype(np.float32)
    return out
