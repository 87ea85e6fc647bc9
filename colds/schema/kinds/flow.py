"""Optical flow: `(B, H, W, 2)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from colds.schema.kinds.base import register
from colds.schema.kinds.raster import Raster

if TYPE_CHECKING:
    from colds.media.render import Renderer


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Flow(Raster):
    """Motion to the right and down, in output pixels. `valid` is per pixel."""

    type_name = "flow"
    drawn_as = "vectors"
    sized_by = ("valid",)

    def _renderer(self, **common: Any) -> Renderer:
        from colds.media.fields import FlowRenderer

        return FlowRenderer(valid=self.valid, **common)
