"""Pictures: `(B, H, W, C)`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from colds.errors import SchemaError
from colds.schema.kinds.base import Values, register
from colds.schema.kinds.raster import Count, Interpolation, Raster

if TYPE_CHECKING:
    from colds.media.render import Renderer

AboveZero = Annotated[float, Meta(gt=0)]


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Image(Raster):
    """Floats are `(value * scale - mean) / std`, where `scale` defaults to 1 / the white level."""

    type_name = "image"
    drawn_as = "photo"
    hub_type = "Image"
    sized_by = ("channels",)

    interpolation: Interpolation = "linear"
    channels: Count = 3
    dtype: Literal["uint8", "uint16", "float16", "float32"] | None = None
    scale: AboveZero | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[AboveZero, ...] | None = None
    standardize: bool = False
    order: Literal["rgb", "bgr"] = "rgb"

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            if isinstance(getattr(self, name), Real):
                self._set(name, (getattr(self, name),))
        super().__post_init__()
        for name, values in (("mean", self.mean), ("std", self.std)):
            if values is None:
                continue
            if len(values) not in (1, self.channels) or not all(map(math.isfinite, values)):
                raise SchemaError(f"{name} is one number, or one for each of {self.channels}.")
            if self.standardize:
                raise SchemaError(f"standardize takes each image's own {name}; give only one.")
            if self.scale is None and max(values) > 1:
                raise SchemaError(
                    f"{name}={values} is above 1, but values run from 0 to 1 unless scale says "
                    f"otherwise. Set scale=1 to keep the file's range, or divide {name} by 255."
                )
        if self._normalizes and self.dtype in ("uint8", "uint16"):
            raise SchemaError(f"scale, mean, std and standardize give floats, not {self.dtype}.")
        if self.order == "bgr" and self.channels != 3:
            raise SchemaError('order="bgr" needs channels=3.')

    def viewable(self, values: Values) -> Values:
        values = super().viewable(values)
        if self.mean or self.std:
            values = values * np.array(self.std or 1, "f4") + np.array(self.mean or 0, "f4")
        return values[..., ::-1] if self.order == "bgr" else values

    @property
    def _normalizes(self) -> bool:
        return bool(self.scale or self.mean or self.std or self.standardize)

    def _renderer(self, **common: Any) -> Renderer:
        from colds.media.image import ImageRenderer

        return ImageRenderer(
            channels=self.channels,
            dtype=self.dtype or ("float32" if self._normalizes else None),
            scale=self.scale,
            mean=self.mean,
            std=self.std,
            standardize=self.standardize,
            order=self.order,
            **common,
        )
