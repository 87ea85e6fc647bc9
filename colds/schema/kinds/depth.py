"""A distance for each pixel: `(B, H, W, 1)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from colds.schema.kinds.base import register
from colds.schema.kinds.raster import Raster

if TYPE_CHECKING:
    from colds.media.render import Renderer


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Depth(Raster):
    """Values as stored, or float32 times `scale`. `valid` is per pixel."""

    type_name = "depth"
    drawn_as = "distances"
    hub_type = "Image"

    scale: Annotated[float, Meta(gt=0)] | None = None

    def _renderer(self, **common: Any) -> Renderer:
        from colds.media.fields import DepthRenderer

        return DepthRenderer(scale=self.scale, valid=self.valid, **common)
