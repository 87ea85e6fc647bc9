"""A class id for each pixel: `(B, H, W, 1)`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from colds.errors import SchemaError, show
from colds.schema.kinds.base import register
from colds.schema.kinds.raster import Raster

if TYPE_CHECKING:
    from colds.media.render import Renderer


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Mask(Raster):
    """`colors` lists each class's colour in id order, or maps colours to ids."""

    type_name = "mask"
    drawn_as = "classes"
    hub_type = "Image"
    sized_by = ("fill", "colors", "dtype")

    dtype: Literal["uint8", "uint16", "int16", "int32", "int64", "float32", "bool"] = "int64"
    fill: int = 0
    colors: tuple[tuple[int, ...], ...] | None = None  # red, green, blue, and perhaps the id

    def __post_init__(self) -> None:
        colors: Any = self.colors
        if isinstance(colors, Mapping):
            self._set("colors", [(*_rgb(colour), number) for colour, number in colors.items()])
        elif isinstance(colors, list | tuple):
            self._set("colors", [_rgb(colour) for colour in colors])
        super().__post_init__()
        if self.interpolation != "nearest":
            raise SchemaError("A Mask takes the nearest pixel: a blend of two ids is a third.")
        if self.colors is not None:
            for colour in self.colors:
                if len(colour) not in (3, 4) or not all(0 <= part <= 255 for part in colour[:3]):
                    raise SchemaError(f"A colour is three numbers from 0 to 255, not {colour}.")
            if not 0 < len(self._ids) == len(self.colors):
                raise SchemaError("colors lists each colour once.")
        for number in (self.fill, *self._ids.values()):
            if abs(number) >= 1 << 31 or np.array(number).astype(self.dtype) != number:
                raise SchemaError(f"The id {number} does not fit dtype={self.dtype!r}.")

    @property
    def _ids(self) -> dict[tuple[int, ...], int]:
        numbered = ((*colour, place) for place, colour in enumerate(self.colors or ()))
        return {colour[:3]: colour[3] for colour in numbered}

    def _renderer(self, **common: Any) -> Renderer:
        from colds.media.mask import MaskRenderer

        return MaskRenderer(dtype=self.dtype, fill=self.fill, colors=self._ids or None, **common)


def _rgb(colour: Any) -> tuple[Any, ...]:
    if isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour):
        return tuple(bytes.fromhex(colour[1:]))
    if isinstance(colour, int):
        return (colour,) * 3
    if isinstance(colour, list | tuple | np.ndarray):
        return tuple(colour)
    raise SchemaError(f'A colour is (255, 0, 0), "#ff0000" or a grey level, not {show(colour)}.')
