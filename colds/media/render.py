"""From a picture to its place in a batch, in two steps.

`sized` gives one picture's compact values at the column's size: what a cache or a pack keeps.
`write` flips, turns and converts many of those at once. Every batch takes both steps, so nothing
that lies between them can change a byte.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from colds.errors import DataError
from colds.media.arrange import channels_first, cut_each, orient, orient_each, pad
from colds.media.augment import Window
from colds.media.formats import decode_together, open_picture
from colds.media.formats.tiff import write_sized
from colds.media.geometry import Geometry, Placement, place
from colds.media.opencv import one_thread
from colds.media.orientation import TRANSPOSE, Values
from colds.media.picture import Picture, Sized
from colds.media.resample import resample

Form = tuple[tuple[int, ...], np.dtype[Any]]
_UNMOVED = Geometry()

# Until it has freed one large block, glibc hands each image's memory back to the kernel, and
# taking it again adds a third to the time of a photo.
np.empty(16 << 20, np.uint8)


@dataclass(frozen=True, kw_only=True)
class Renderer:
    labels: ClassVar[bool] = True  # whether the values describe another column's image
    mixed_hint: ClassVar[str]  # the way out, where files of different dtypes meet
    working: ClassVar = one_thread
    decode_together = staticmethod(decode_together)
    cut = staticmethod(cut_each)

    geometry: Geometry
    interpolation: str
    exif: str | None
    layout: str
    max_pixels: int
    sizing: str  # the options that `sized` depends on

    # What a kind of picture defines

    def _values(self, picture: Picture, shrink: float) -> tuple[Values, int]:
        """The picture's values as this column means them, and by how much decoding shrank them."""
        raise NotImplementedError

    def _resample(self, values: Values, placement: Placement, shrink: int) -> Values:
        part = resample(values, placement, self.interpolation, shrink)
        return pad(part, placement.rows, placement.columns, 0)

    def _batch_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return dtype

    def _convert(self, stack: Values, out: Values, valid: Values | None) -> None:
        """Write a stack that is in the batch's layout."""
        out[...] = stack

    def _turn_values(self, stack: Values, orientations: Values) -> None:
        """For values that have a direction."""

    def _usual(self) -> tuple[int, np.dtype[Any]]:
        """The channels and dtype of sized values, where no file has shown them."""
        raise NotImplementedError

    def stands_apart(self, dtype: np.dtype[Any]) -> bool:
        """Whether files of this dtype cannot share a batch with others, even once converted."""
        return False

    def takes_stack(self, stack: Values) -> bool:
        """Whether `whole_stack` gives for these arrays what `sized` gives for each, left whole."""
        return False

    def whole_stack(self, stack: Values) -> Values:
        return stack

    @property
    def shows_missing(self) -> bool:
        """Whether the batch is sure to be floats, which can be NaN."""
        return self.blank_form()[1].kind == "f"

    @property
    def marks_pixels(self) -> bool:
        """Whether `write` fills an array that says which pixels are valid."""
        return False

    # The two steps

    def open(self, content: Any) -> Picture:
        return open_picture(content, self.max_pixels)

    def upright(self, picture: Picture) -> tuple[int, int, bool]:
        """Height and width of the original as this column sees it, and whether EXIF turns it."""
        if picture.sized:
            return picture.sized[1:]
        orientation = 0 if self.exif == "ignore" else picture.orientation
        if orientation & TRANSPOSE:
            return picture.width, picture.height, True
        return picture.height, picture.width, orientation != 0

    def plan(
        self, picture: Picture, window: Window | None = None, transposed: bool = False
    ) -> Placement | None:
        """Where the picture's pixels go; None if it was stored with them in place."""
        geometry = self.geometry.transposed() if transposed else self.geometry
        return self._plan(picture, geometry, window)

    def plan_whole(self, picture: Picture) -> Placement | None:
        """As `plan`, at the picture's own size, for `cut` to take a window from."""
        return self._plan(picture, _UNMOVED, None)

    def _plan(
        self, picture: Picture, geometry: Geometry, window: Window | None
    ) -> Placement | None:
        if picture.sized is not None:
            as_stored = window is None and geometry == self.geometry
            self._check_sized(picture.sized, needs_original=not as_stored)
            if as_stored:
                return None
        orientation = 0 if self.exif == "ignore" else picture.orientation
        return place(geometry, picture.height, picture.width, orientation, window)

    def sized(self, picture: Picture, placement: Placement | None) -> Values:
        """`(height, width, channels)`, upright. It may share memory with the picture."""
        if placement is None:
            return picture.samples().values
        if picture.sized is None:
            values, shrink = self._values(picture, placement.shrink)
        else:
            values, shrink = picture.samples().values, 1
        values = self._resample(values, placement, shrink)
        if placement.orientation:
            stack = orient(values[None], placement.orientation).copy()
            self._turn_values(stack, np.array([placement.orientation]))
            values = stack[0]
        return values

    def form(self, shape: tuple[int, ...], dtype: np.dtype[Any], transposed: bool) -> Form:
        """Shape and dtype in the batch of sized values, which may be a sequence of frames."""
        *frames, height, width, channels = shape
        size = (width, height) if transposed else (height, width)
        image = (channels, *size) if self.layout == "chw" else (*size, channels)
        return (*frames, *image), self._batch_dtype(dtype)

    def blank_form(self) -> Form:
        """For a batch in which every cell is missing."""
        channels, dtype = self._usual()
        return self.form((*(self.geometry.size or (1, 1)), channels), dtype, False)

    def valid_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of the validity of values that have this shape in the batch."""
        return (*shape[:-3], 1, *shape[-2:]) if self.layout == "chw" else (*shape[:-1], 1)

    def write(
        self, stack: Values, orientations: Values | None, out: Values, valid: Values | None
    ) -> None:
        """Sized values into contiguous rows of a batch. With orientations, `stack` is spoiled."""
        if stack.ndim == 5:
            if orientations is not None:
                orientations = orientations.repeat(stack.shape[1])
            stack, out = stack.reshape(-1, *stack.shape[2:]), out.reshape(-1, *out.shape[2:])
            valid = None if valid is None else valid.reshape(-1, *valid.shape[2:])
        if orientations is not None:
            stack = orient_each(stack, orientations)
            self._turn_values(stack, orientations)
        self._convert(channels_first(stack) if self.layout == "chw" else stack, out, valid)

    # One file at a time

    def render(self, content: Any) -> Values:
        """One file as a batch would hold it."""
        with self.working:
            picture = self.open(content)
            sized = self.sized(picture, self.plan(picture))
            shape, dtype = self.form(sized.shape, sized.dtype, False)
            out = np.empty(shape, dtype)
            valid = np.empty((1, *self.valid_shape(shape)), bool) if self.marks_pixels else None
            self.write(sized[None], None, out[None], valid)
        return out

    def presize(self, content: bytes) -> bytes:
        with self.working:
            picture = self.open(content)
            sized = self.sized(picture, self.plan(picture))
            return write_sized(sized, Sized(self._digest, *self.upright(picture)))

    @cached_property
    def _digest(self) -> str:
        return hashlib.blake2b(self.sizing.encode(), digest_size=6).hexdigest()

    def _check_sized(self, sized: Sized, needs_original: bool) -> None:
        if sized.digest != self._digest:
            raise DataError(
                "was stored at its size under other options, and its original is gone. "
                "Use the pack's own schema, or pack the source again."
            )
        if needs_original and not self.geometry.keeps((sized.height, sized.width)):
            raise DataError(
                "was stored at its size, but crops, and turns of a size that is not square, "
                "need the original. Pack the original files, or only flip."
            )
