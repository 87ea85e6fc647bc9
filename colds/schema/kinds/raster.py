"""What images, masks, depth and flow have in common: a grid of pixels, and its geometry."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from colds.errors import SchemaError, show
from colds.schema.kinds.array import Array
from colds.schema.kinds.base import Kind, Values
from colds.schema.kinds.media import Media
from colds.schema.options import UNCHECKED

if TYPE_CHECKING:
    from colds.media.render import Renderer

Count = Annotated[int, Meta(gt=0)]
Interpolation = Literal["linear", "nearest", "cubic", "lanczos", "area"]

_SPELLINGS = {"bilinear": "linear", "bicubic": "cubic"}
_SIZING = ("size", "fit", "resize", "crop", "interpolation", "exif")
_GIVEN_TO_PIXELS = ("default", "nullable", "valid", "na", "expr", "feature")


@dataclass(frozen=True, kw_only=True, repr=False)
class Raster(Media):
    drawn_as: ClassVar[str]  # how a preview shows the values
    # Beyond the geometry, the options that change what `presize` stores.
    sized_by: ClassVar[tuple[str, ...]] = ()

    size: tuple[Count, Count] | None = None
    fit: Literal["stretch", "cover", "contain", "crop_or_pad"] = "stretch"
    resize: tuple[Count, Count] | None = None
    crop: Annotated[float, Meta(gt=0, le=1)] | None = None
    interpolation: Interpolation = "nearest"
    exif: Literal["apply", "ignore"] | None = None
    layout: Literal["hwc", "chw"] = "hwc"
    max_pixels: Count = 150_000_000
    pixels: Array | Mapping[str, Any] | None = field(default=None, metadata=UNCHECKED)

    def __post_init__(self) -> None:
        for name in ("size", "resize"):
            if type(side := getattr(self, name)) is int:
                self._set(name, (side, side))
        if isinstance(self.interpolation, str):
            self._set("interpolation", _SPELLINGS.get(self.interpolation, self.interpolation))
        super().__post_init__()
        if self.size is None and (self.resize or self.fit != "stretch"):
            raise SchemaError("fit and resize say how to reach size=(height, width); set it too.")
        if self.resize:
            if self.fit not in ("stretch", "crop_or_pad"):
                raise SchemaError(f'resize goes with fit="crop_or_pad", not fit="{self.fit}".')
            self._set("fit", "crop_or_pad")
        if self.size and self.size[0] * self.size[1] > self.max_pixels:
            raise SchemaError(f"size {self.size} is over max_pixels ({self.max_pixels:,}).")
        if self.pixels is not None:
            self._check_pixels()

    def _check_pixels(self) -> None:
        pixels = self.pixels
        if isinstance(pixels, Mapping):
            pixels = Array(**{key: value for key, value in pixels.items() if key != "type"})
        if not isinstance(pixels, Array) or len(pixels.shape) not in (2, 3):
            raise SchemaError(
                "pixels is an Array of shape (height, width) or (height, width, channels), "
                f"not {show(pixels)}."
            )
        if self.path is not None:
            raise SchemaError("A column holds pixels or a path to a file, not both.")
        for name in ("scale", "nullable", "valid"):
            if getattr(pixels, name):
                raise SchemaError(f"Set {name} on the {type(self).__name__}, not on its pixels.")
        self._set("pixels", pixels)
        _ = self.stored

    @cached_property
    def stored(self) -> Kind:
        if not isinstance(self.pixels, Array):
            return self
        given = {name: value for name, value in self.options().items() if name in _GIVEN_TO_PIXELS}
        return self.pixels.replace(**given)

    @property
    def shows_missing(self) -> bool:
        return self.valid or self.renderer.shows_missing

    def sizing(self) -> dict[str, Any]:
        """The options that `presize` bakes in, where they differ from their defaults."""
        names = (*_SIZING, *self.sized_by)
        return {name: value for name, value in self.options().items() if name in names}

    def presize(self, content: bytes) -> bytes:
        """A file's pixels at this column's size, as an uncompressed TIFF that decodes the same."""
        return self.renderer.presize(content)

    def decode_file(self, content: bytes | Values) -> Values:
        return self.renderer.render(content)

    def viewable(self, values: Values) -> Values:
        """A batch's values as a person looks at them: channels last, RGB, not centred."""
        return np.moveaxis(values, -3, -1) if self.layout == "chw" else values

    @cached_property
    def renderer(self) -> Renderer:
        from colds.media.geometry import Geometry

        return self._renderer(
            geometry=Geometry(self.size, self.fit, self.resize, self.crop),
            interpolation=self.interpolation,
            exif=self.exif,
            layout=self.layout,
            max_pixels=self.max_pixels,
            sizing=json.dumps([self.type_name, self.sizing()], sort_keys=True),
        )

    def _renderer(self, **common: Any) -> Renderer:
        raise NotImplementedError
