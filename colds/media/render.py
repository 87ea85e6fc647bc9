"""From a picture to its place in a batch, in two steps.

A `Recipe` gives one picture's compact values at the column's size: what a cache or a pack keeps.
`write` flips, turns and converts many of those at once. Every batch takes both steps, so nothing
that lies between them can change a byte.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from colds.errors import DataError
from colds.media.arrange import channels_first, orient, orient_each
from colds.media.augment import Window
from colds.media.formats import open_picture
from colds.media.formats.tiff import write_sized
from colds.media.geometry import Geometry, Placement, place
from colds.media.opencv import one_thread
from colds.media.orientation import TRANSPOSE, Values
from colds.media.picture import WHOLE, Header, Picture, Samples, Scale, Sized

Form = tuple[tuple[int, ...], np.dtype[Any]]
Steps = list[Callable[[Any], Values]]  # the first takes a picture's samples

as_stored = attrgetter("values")
_RECIPES_KEPT = 512

# Until it has freed one large block, glibc hands each image's memory back to the kernel, and
# taking it again adds a third to the time of a photo.
np.empty(16 << 20, np.uint8)


class Recipe(NamedTuple):
    """How pictures of one header come to the column's size."""

    scale: Scale
    steps: Steps
    pixels: int  # that come out

    def run(self, picture: Picture) -> Values:
        """`(height, width, channels)`, upright. It may share memory with the picture."""
        values: Any = picture.samples(self.scale)
        for step in self.steps:
            values = step(values)
        return values  # type: ignore[no-any-return]


@dataclass(frozen=True, kw_only=True)
class Renderer:
    labels: ClassVar[bool] = True  # whether the values describe another column's image
    mixed_hint: ClassVar[str]  # the way out, where files of different dtypes meet

    geometry: Geometry
    interpolation: str
    exif: str | None
    layout: str
    max_pixels: int
    sizing: str  # the options that recipes depend on

    # What a kind of picture defines

    def _values(self, format: str, samples: Samples) -> Values:
        """A picture's values as this column means them."""
        raise NotImplementedError

    def _resample(self, placement: Placement, values: Values) -> Values:
        raise NotImplementedError

    def _steps(self, header: Header, placement: Placement) -> tuple[Scale, Steps]:
        """How to decode, and what then places the samples."""
        return WHOLE, [partial(self._values, header.format), partial(self._resample, placement)]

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

    def unit(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """What files that share a column must agree in, given one's dtype."""
        return self._batch_dtype(dtype)

    def takes_stack(self, stack: Values) -> bool:
        """Whether `whole_stack` gives for these arrays what a recipe gives for each, left whole."""
        return False

    def whole_stack(self, stack: Values) -> Values:
        return stack

    @property
    def any_pixel(self) -> tuple[int, ...]:
        """Samples that a file may hold."""
        return (0,)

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

    def upright(self, header: Header) -> tuple[int, int, bool]:
        """Height and width of the original as this column sees it, and whether EXIF turns it."""
        if header.sized:
            return header.sized[1:]
        orientation = 0 if self.exif == "ignore" else header.orientation
        if orientation & TRANSPOSE:
            return header.width, header.height, True
        return header.height, header.width, orientation != 0

    @cached_property
    def recipe(self) -> Callable[[Header, Geometry, Window | None], Recipe]:
        """Files of one size share this arithmetic, which is done with the GIL held."""
        return lru_cache(_RECIPES_KEPT)(self._recipe)

    def _recipe(self, header: Header, geometry: Geometry, window: Window | None) -> Recipe:
        if header.sized is not None:
            in_place = window is None and geometry == self.geometry
            self._check_sized(header.sized, needs_original=not in_place)
            if in_place:
                return Recipe(WHOLE, [as_stored], header.height * header.width)
        orientation = 0 if self.exif == "ignore" else header.orientation
        placement = place(geometry, header.height, header.width, orientation, window)
        scale, steps = self._steps(header, placement)
        if header.sized is not None:
            steps[0] = as_stored
        if orientation:
            steps.append(partial(self._oriented, orientation))
        return Recipe(scale, steps, placement.rows.total * placement.columns.total)

    def unplaced(self, header: Header) -> Recipe:
        """The least work that meets every fault of a file. Labels keep all their values."""
        first = as_stored if header.sized else partial(self._values, header.format)
        return Recipe(WHOLE if self.labels else header.scale(8), [first], 0)

    def _oriented(self, orientation: int, values: Values) -> Values:
        stack = orient(values[None], orientation).copy()
        self._turn_values(stack, np.array([orientation]))
        oriented: Values = stack[0]
        return oriented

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
        with one_thread:
            rendered: Values = self._written(self._sized(self.open(content))[None])[0][0]
        return rendered

    def render_stack(self, stack: Values) -> tuple[Values, Values | None]:
        """`(rows, height, width, bands)` as a batch would hold them, and their valid pixels."""
        with one_thread:
            if self.geometry.keeps(stack.shape[1:3]) and self.takes_stack(stack):
                return self._written(self.whole_stack(stack))
            return self._written(np.stack([self._sized(self.open(pixels)) for pixels in stack]))

    def _written(self, sized: Values) -> tuple[Values, Values | None]:
        shape, dtype = self.form(sized.shape, sized.dtype, False)
        out = np.empty(shape, dtype)
        valid = np.empty(self.valid_shape(shape), bool) if self.marks_pixels else None
        self.write(sized, None, out, valid)
        return out, valid

    def presize(self, content: bytes) -> bytes:
        with one_thread:
            picture = self.open(content)
            original = Sized(self._digest, *self.upright(picture.header))
            return write_sized(self._sized(picture), original)

    def _sized(self, picture: Picture) -> Values:
        return self.recipe(picture.header, self.geometry, None).run(picture)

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
