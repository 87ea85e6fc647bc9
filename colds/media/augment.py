"""Augmentations. Each only chooses a window or an orientation, once for all columns of a row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from colds.errors import DataError, SchemaError, show
from colds.media.orientation import FLIP_X, FLIP_Y, QUARTER_TURNS, TRANSPOSE, Values, compose

Extent = int | float | Sequence[int] | Sequence[float]


class Window(NamedTuple):
    """A rectangle, in the pixels of an image of `full_height` by `full_width`."""

    top: int
    left: int
    height: int
    width: int
    full_height: int
    full_width: int


class Turn:
    """An augmentation that chooses an orientation."""

    draws: ClassVar[int]
    transposes: ClassVar[bool] = False

    def choose(self, numbers: Values) -> Values:
        """An orientation for each row of uniform numbers."""
        raise NotImplementedError


class Crop:
    """An augmentation that chooses a part of the image."""

    draws: ClassVar[int]
    varies_size: ClassVar[bool] = False

    def choose(self, height: int, width: int, numbers: list[float]) -> tuple[int, int, int, int]:
        """Top, left, height and width."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class RandomFlip(Turn):
    """Mirror left to right, top to bottom or both, each with probability `p`."""

    horizontal: bool = True
    vertical: bool = False
    p: float = 0.5
    draws = 2

    def __post_init__(self) -> None:
        if not isinstance(self.p, Real) or not 0 <= self.p <= 1:
            raise SchemaError(f"RandomFlip's p is a probability, not {show(self.p)}.")

    def choose(self, numbers: Values) -> Values:
        flips: Values = (numbers < self.p) @ [FLIP_X * self.horizontal, FLIP_Y * self.vertical]
        return flips


@dataclass(frozen=True)
class RandomRotate90(Turn):
    """Turn by 0, 90, 180 or 270 degrees."""

    draws = 1
    transposes = True

    def choose(self, numbers: Values) -> Values:
        turns: Values = QUARTER_TURNS[(numbers[:, 0] * 4).astype(int)]
        return turns


@dataclass(frozen=True)
class CenterCrop(Crop):
    """The middle of the image. `size` is in pixels (integers) or a fraction (floats)."""

    size: Extent
    draws = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", _extent(self, self.size))

    def choose(self, height: int, width: int, numbers: list[float]) -> tuple[int, int, int, int]:
        rows, columns = _in_pixels(self, height, width)
        return (height - rows) // 2, (width - columns) // 2, rows, columns


@dataclass(frozen=True)
class RandomCrop(Crop):
    """A window of `size` anywhere in the image, or up to `padding` pixels beyond its edges."""

    size: Extent
    padding: int = 0
    draws = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", _extent(self, self.size))
        if not isinstance(self.padding, Integral) or self.padding < 0:
            raise SchemaError(f"padding is a number of pixels, not {show(self.padding)}.")

    def choose(self, height: int, width: int, numbers: list[float]) -> tuple[int, int, int, int]:
        margin = self.padding
        rows, columns = _in_pixels(self, height, width, margin)
        top = int(numbers[0] * (height + 2 * margin - rows + 1)) - margin
        left = int(numbers[1] * (width + 2 * margin - columns + 1)) - margin
        return top, left, rows, columns


@dataclass(frozen=True)
class RandomResizedCrop(Crop):
    """A window with a random share of the area (`scale`) and width over height (`ratio`)."""

    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    draws = 22  # a position, and ten tries at a shape that fits
    varies_size = True

    def __post_init__(self) -> None:
        for name, most in (("scale", 1.0), ("ratio", math.inf)):
            bounds = getattr(self, name)
            if not _is_pair(bounds, Real) or not 0 < bounds[0] <= bounds[1] <= most:
                raise SchemaError(
                    f"RandomResizedCrop's {name} is a range such as {getattr(type(self), name)}, "
                    f"not {show(bounds)}. The size that comes out is each column's own size."
                )
            object.__setattr__(self, name, (float(bounds[0]), float(bounds[1])))

    def choose(self, height: int, width: int, numbers: list[float]) -> tuple[int, int, int, int]:
        (least, most), (narrowest, widest) = self.scale, self.ratio
        for at in range(2, self.draws, 2):
            area = height * width * (least + (most - least) * numbers[at])
            ratio = narrowest * (widest / narrowest) ** numbers[at + 1]
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < rows <= height and 0 < columns <= width:
                break
        else:
            rows = max(1, min(height, round(width / narrowest)))
            columns = max(1, min(width, round(height * widest)))
        top, left = numbers[0] * (height - rows + 1), numbers[1] * (width - columns + 1)
        return int(top), int(left), rows, columns


class Augmentations:
    """A list of augmentations, which turns uniform numbers into each row's choices."""

    def __init__(self, steps: Sequence[Any]) -> None:
        if not isinstance(steps, list | tuple) or not all(
            isinstance(step, Turn | Crop) for step in steps
        ):
            raise SchemaError(
                f"augment is a list such as [colds.RandomFlip()], not {show(steps)}. "
                "Pass a function of your own as transform."
            )
        self.steps: tuple[Turn | Crop, ...] = tuple(steps)
        self.draws = sum(step.draws for step in steps)
        self.crops = [step for step in steps if isinstance(step, Crop)]
        self.transposes = any(isinstance(step, Turn) and step.transposes for step in steps)

    def plain_cut(self) -> tuple[tuple[int, int], int] | None:
        """Size and margin, if the only crop is random, in pixels, and the same after any turn."""
        if len(self.crops) != 1 or not isinstance(crop := self.crops[0], RandomCrop):
            return None
        rows, columns = cast("tuple[int, int]", crop.size)
        if isinstance(rows, float) or (self.transposes and rows != columns):
            return None
        return (rows, columns), crop.padding


class Choices:
    """What the augmentations chose for the rows of a batch."""

    def __init__(self, augmentations: Augmentations, draws: Values) -> None:
        self.orientations: Values = np.zeros(len(draws), np.int64)
        self.transposed = [False] * len(draws)
        self.crops: list[tuple[Crop, Values, list[bool]]] = []
        self._turning = len(augmentations.crops) < len(augmentations.steps)
        used = 0
        for step in augmentations.steps:
            numbers = draws[:, used : used + step.draws]
            used += step.draws
            if isinstance(step, Turn):
                self.orientations = compose(self.orientations, step.choose(numbers))
                if step.transposes:
                    self.transposed = (self.orientations & TRANSPOSE != 0).tolist()
            else:
                self.crops.append((step, numbers, self.transposed))

    def turns(self, rows: Values) -> Values | None:
        """The orientations of these rows; None if all stay as they are."""
        return chosen if self._turning and (chosen := self.orientations[rows]).any() else None

    def window(self, row: int, height: int, width: int) -> Window | None:
        """The part of an upright image of this size that the row shows; None for all of it."""
        if not self.crops:
            return None
        top, left, rows, columns = 0, 0, height, width
        # Crops are symmetric, so of the turns before one only a transposition matters.
        for crop, numbers, transposed in self.crops:
            if transposed[row]:
                right, down, columns, rows = crop.choose(columns, rows, numbers[row].tolist())
            else:
                down, right, rows, columns = crop.choose(rows, columns, numbers[row].tolist())
            top, left = top + down, left + right
        return Window(top, left, rows, columns, height, width)

    def corners(self, rows: Values, room: Sequence[int]) -> Values:
        """`window` for many rows under a plain cut, which has `room` positions down and across."""
        ((_, numbers, transposed),) = self.crops
        numbers = np.where(np.array(transposed)[rows, None], numbers[rows, ::-1], numbers[rows])
        return (numbers * room).astype(np.intp)


def _is_pair(value: Any, number: type) -> bool:
    is_two = isinstance(value, list | tuple) and len(value) == 2
    return is_two and all(isinstance(item, number) for item in value)


def _extent(crop: Crop, size: Any) -> Extent:
    pair: Any = (size, size) if isinstance(size, Real) else size
    if _is_pair(pair, Integral) and min(pair) > 0:
        return int(pair[0]), int(pair[1])
    if _is_pair(pair, Real) and min(pair) > 0 and max(pair) <= 1:
        return float(pair[0]), float(pair[1])
    raise SchemaError(
        f"{type(crop).__name__} takes pixels, as 224 or (224, 320), or a fraction up to 1.0, "
        f"not {show(size)}."
    )


def _in_pixels(crop: Any, height: int, width: int, margin: int = 0) -> tuple[int, int]:
    rows, columns = crop.size
    if isinstance(rows, float):
        return max(1, round(rows * height)), max(1, round(columns * width))
    if rows > height + 2 * margin or columns > width + 2 * margin:
        raise DataError(
            f"is {height}x{width} (height x width), too small for {crop}. "
            "Crop less, or give the crop as a fraction."
        )
    return rows, columns
