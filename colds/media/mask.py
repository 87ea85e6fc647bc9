"""Class ids."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from colds.errors import DataError
from colds.media.arrange import pad
from colds.media.geometry import Placement
from colds.media.orientation import Values
from colds.media.picture import Samples
from colds.media.render import Renderer
from colds.media.resample import resample


@dataclass(frozen=True, kw_only=True)
class MaskRenderer(Renderer):
    mixed_hint = "Save them alike."

    dtype: str
    fill: int
    colors: dict[tuple[int, ...], int] | None

    def _usual(self) -> tuple[int, np.dtype[Any]]:
        return 1, np.dtype(np.uint8)

    @property
    def any_pixel(self) -> tuple[int, ...]:
        return next(iter(self.colors)) if self.colors else (0,)

    def _values(self, format: str, samples: Samples) -> Values:
        if format == "JPEG":
            raise DataError(
                "is a JPEG, whose compression invents class ids along every edge. Use the "
                "original PNG, or read it as Image(channels=1) and apply a threshold."
            )
        ids = _stored_ids(samples) if self.colors is None else self._ids_of_colours(samples)
        if ids.dtype.kind == "f":
            ids = _whole(ids)
        if not np.can_cast(ids.dtype, self.dtype):
            extremes = np.array([ids.min(), ids.max()])
            if (extremes.astype(self.dtype) != extremes).any():
                raise DataError(
                    f"has ids from {extremes[0]} to {extremes[1]}, which {self.dtype} cannot "
                    "hold. Set a wider dtype."
                )
        return ids

    def _resample(self, placement: Placement, values: Values) -> Values:
        part = resample(values, placement, "nearest")
        part = part.astype(np.promote_types(part.dtype, np.min_scalar_type(self.fill)), copy=False)
        return pad(part, placement.rows, placement.columns, self.fill)

    def _batch_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(self.dtype)

    @cached_property
    def _lookup(self) -> tuple[Values, Values]:
        """Each 24-bit colour's place in the ids, or 0. Pages without a colour take no memory."""
        assert self.colors is not None
        places = np.zeros(1 << 24, np.min_scalar_type(len(self.colors)))
        places[_packed(np.array(list(self.colors)))] = range(1, len(self.colors) + 1)
        ids = np.array([0, *self.colors.values()])
        return places, ids.astype(np.result_type(*map(np.min_scalar_type, (ids.min(), ids.max()))))

    def _ids_of_colours(self, samples: Samples) -> Values:
        values = samples.values[..., :-1] if samples.alpha else samples.values
        if values.dtype != np.uint8 or values.shape[2] not in (1, 3):
            raise DataError("is not an 8-bit colour or grey image, which colors describes.")
        if samples.palette is not None:
            colours = _packed(samples.palette).take(values[..., 0], mode="clip")
        elif values.shape[2] == 1:
            colours = values[..., 0] * np.uint32(0x010101 * (255 // (samples.white or 255)))
        else:
            colours = _packed(values)
        places, ids = self._lookup
        found = places.take(colours)
        if not found.all():
            y, x = np.argwhere(found == 0)[0]
            raise DataError(
                f"has the colour {tuple(int(colours[y, x]).to_bytes(3))} at row {y}, column {x}, "
                "which is not in colors. Add it; if the mask was smoothed, use the original."
            )
        return ids.take(found)[..., None]


def _stored_ids(samples: Samples) -> Values:
    values = samples.values
    if values.shape[2] == 1:
        return values
    bands = values[..., :-1] if samples.alpha else values
    first = bands[..., :1].copy()
    if (bands != first).any():
        raise DataError(
            "is a colour image, and a mask holds class ids. List each class's colour, in id "
            "order: colors=[(0, 0, 0), (255, 0, 0), ...]."
        )
    if samples.alpha and np.ptp(values[..., -1]) and not np.ptp(first):
        raise DataError("shows its shape only by transparency. Save the alpha channel as grey.")
    return first


def _whole(values: Values) -> Values:
    with np.errstate(invalid="ignore"):
        ids = values.astype(np.int32)
    if (ids != values).any():
        raise DataError("holds fractions, and a mask holds class ids. Read it as Image or Depth.")
    return ids


def _packed(colours: Values) -> Values:
    red, green, blue = (colours[..., band].astype(np.uint32) for band in range(3))
    return red << 16 | green << 8 | blue
