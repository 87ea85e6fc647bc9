"""Measurements with holes: depth and optical flow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from colds.errors import DataError
from colds.media.arrange import pad
from colds.media.geometry import Placement
from colds.media.orientation import FLIP_X, FLIP_Y, TRANSPOSE, Values
from colds.media.picture import Samples
from colds.media.render import Renderer
from colds.media.resample import resample

_LEAST_RANGE = 0.5  # a scale that leaves 8 bits less than this was meant for 16
_UNKNOWN_FLOW = 1e9  # Middlebury's mark


@dataclass(frozen=True, kw_only=True)
class _FieldRenderer(Renderer):
    valid: bool

    @property
    def marks_pixels(self) -> bool:
        return self.valid

    def _known(self, values: Values) -> Values:
        raise NotImplementedError

    def _resample_known(self, values: Values, placement: Placement) -> Values:
        """Smooth filters blend known values only; holes stay where the nearest pixel has them."""
        nearest = resample(values, placement, "nearest")
        if self.interpolation == "nearest":
            return nearest
        known = self._known(values)
        weights = resample(known.astype(np.float32), placement, self.interpolation)
        sums = resample(
            np.where(known, values, 0).astype(np.float32), placement, self.interpolation
        )
        blend = sums / np.maximum(weights, 1e-12)
        blend = blend if values.dtype.kind == "f" else blend.round()
        usable = self._known(nearest) & (weights > 0)
        return np.where(usable, blend.astype(values.dtype), nearest)


@dataclass(frozen=True, kw_only=True)
class DepthRenderer(_FieldRenderer):
    mixed_hint = "8-bit depth has a unit of its own; other files mix once scale is set."

    scale: float | None

    def _usual(self) -> tuple[int, np.dtype[Any]]:
        return 1, np.dtype(np.uint16)

    def _values(self, format: str, samples: Samples) -> Values:
        values, palette, alpha, *_ = samples
        bands = values[..., :-1] if alpha else values
        if bands.shape[2] == 1 and palette is None:
            if values.dtype == np.uint8 and self.scale and self.scale * 255 < _LEAST_RANGE:
                raise DataError(
                    f"is an 8-bit file, which at this scale ends at {self.scale * 255:.3g}. Use "
                    "the 16-bit original, or this file's own scale: its farthest distance / 255."
                )
            return np.ascontiguousarray(bands)
        if values.dtype == np.uint8:
            raise DataError(
                "is an 8-bit colour picture, not distances. Use the original 16-bit PNG, TIFF, "
                "PFM or .npy file, or unpack its colours with File(decode=...)."
            )
        first = bands[..., :1].copy()
        if not np.array_equal(bands, np.broadcast_to(first, bands.shape), equal_nan=True):
            raise DataError(
                f"has {bands.shape[2]} different channels, and depth has one. "
                "Read it as Image, or as Flow if it is KITTI's flow."
            )
        return first

    def _known(self, values: Values) -> Values:
        known: Values = values != 0
        return known & np.isfinite(values) if values.dtype.kind == "f" else known

    def _resample(self, placement: Placement, values: Values) -> Values:
        return pad(self._resample_known(values, placement), placement.rows, placement.columns, 0)

    def _batch_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return dtype if self.scale is None else np.dtype(np.float32)

    def unit(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return dtype if dtype == np.uint8 else super().unit(dtype)

    def _convert(self, stack: Values, out: Values, valid: Values | None) -> None:
        if self.scale is None:
            out[...] = stack
        else:
            np.multiply(stack, np.float32(self.scale), out=out, dtype=np.float32)
        if valid is not None:
            valid[...] = self._known(stack)
            if stack.dtype.kind == "f":
                np.copyto(out, 0, where=~valid)


@dataclass(frozen=True, kw_only=True)
class FlowRenderer(_FieldRenderer):
    """Vectors are (right, down) in output pixels, and NaN where unknown."""

    mixed_hint = "Save them alike."

    def _usual(self) -> tuple[int, np.dtype[Any]]:
        return 2, np.dtype(np.float32)

    def _values(self, format: str, samples: Samples) -> Values:
        values = samples.values
        bands = values.shape[2]
        kitti = values.dtype == np.uint16 and bands == 3
        floats = values.dtype.kind == "f" and (bands == 2 or (bands == 3 and format == "PFM"))
        if not (kitti or floats):
            raise DataError(
                f"has {bands} channels of {values.dtype}, which is not flow. Use KITTI's 16-bit "
                "RGB PNG, a .flo or PFM file, or floats of shape (height, width, 2)."
            )
        return values

    def _known(self, values: Values) -> Values:
        return ~np.isnan(values[..., :1])

    def _resample(self, placement: Placement, values: Values) -> Values:
        if self.interpolation == "nearest":
            # Only the pixels that stay are converted. As opaque items, every format keeps the same.
            pixels = np.ascontiguousarray(values).view(f"V{values.shape[2] * values.itemsize}")
            flow = _vectors(resample(pixels, placement, "nearest").view(values.dtype))
        else:
            flow = self._resample_known(_vectors(values), placement)
        rows, columns = placement.rows, placement.columns
        if flow.size:
            zoom = [span.count_ / (span.stop - span.start) for span in (columns, rows)]
            lines = flow.reshape(len(flow), -1) * np.tile(zoom, flow.shape[1]).astype(np.float32)
            flow = lines.reshape(flow.shape)
        return pad(flow, rows, columns, np.nan if self.valid else 0)

    def _turn_values(self, stack: Values, orientations: Values) -> None:
        for flow, orientation in zip(stack, orientations.tolist(), strict=True):
            if orientation & TRANSPOSE:
                flow[..., 0], flow[..., 1] = flow[..., 1].copy(), flow[..., 0].copy()
            if orientation & FLIP_X:
                flow[..., 0] *= -1
            if orientation & FLIP_Y:
                flow[..., 1] *= -1

    def _convert(self, stack: Values, out: Values, valid: Values | None) -> None:
        out[...] = stack
        if valid is not None:
            unknown = np.isnan(out)
            valid[...] = ~(unknown[:, :1] if self.layout == "chw" else unknown[..., :1])
            np.copyto(out, 0, where=unknown)


def _vectors(stored: Values) -> Values:
    """Band by band, since NumPy is slow along a short last axis."""
    flow = np.empty((*stored.shape[:2], 2), np.float32)
    with np.errstate(over="ignore"):
        flow[..., 0], flow[..., 1] = stored[..., 0], stored[..., 1]
    if stored.dtype == np.uint16:
        flow -= np.float32(32768)
        flow /= np.float32(64)
        unknown = stored[..., 2] == 0
    else:
        sane = np.abs(flow) <= _UNKNOWN_FLOW
        unknown = ~(sane[..., 0] & sane[..., 1])
    flow.view(np.complex64)[..., 0][unknown] = complex(np.nan, np.nan)
    return flow
