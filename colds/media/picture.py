"""An image file whose header is read, and the values that it stores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from colds.errors import DataError
from colds.media.orientation import Values

Scale = tuple[int, bool]  # by how much a decoding shrinks each side, and whether it is grey
WHOLE = (1, False)


class Samples(NamedTuple):
    """A file's values as stored: `(height, width, bands)`, colours in RGB order."""

    values: Values
    palette: Values | None = None  # `(entries, 3)`; the values are then indices
    alpha: bool = False  # whether the last band is opacity
    white: int | None = None  # of 8-bit values that stop short of 255
    inverted: bool = False  # zero is white


class Sized(NamedTuple):
    """Marks pixels that `presize` stored: by which options, and from what."""

    digest: str
    height: int
    width: int
    turned: bool


class Header(NamedTuple):
    """What is known of a picture before it is decoded."""

    format: str
    height: int  # as stored, before the orientation
    width: int
    orientation: int = 0
    bands: int = 1
    plain: str | None = None  # the dtype, if the samples are sure to be just greys or RGB
    sized: Sized | None = None

    def scale(self, shrink: float = 1, grey: bool = False) -> Scale:
        """The cheapest decoding that shrinks by no more than `shrink`."""
        if self.format != "JPEG":
            return WHOLE
        factor = 8 if shrink >= 8 else 4 if shrink >= 4 else 2 if shrink >= 2 else 1
        # The decoder chooses a scale by the size that it gives, and here several would give one.
        return factor if min(self.height, self.width) >= 8 * factor else 1, grey


@dataclass(slots=True)
class Picture:
    header: Header
    decode: Callable[[Scale], Samples]
    decoded: dict[Scale, Samples] = field(default_factory=dict)

    def samples(self, scale: Scale = WHOLE) -> Samples:
        """Decode, or recall."""
        samples = self.decoded.get(scale)
        if samples is None:
            try:
                samples = self.decoded[scale] = self.decode(scale)
            except (DataError, MemoryError):
                raise
            except Exception as error:  # codecs raise all sorts of errors on damaged input
                raise damaged(self.header.format, error) from error
        return samples


def damaged(format: str, cause: object) -> DataError:
    return DataError(
        f"is a damaged or cut {format} file ({cause}). "
        "Replace it, or let max_errors skip such rows."
    )


def several_frames(format: str, count: int) -> DataError:
    return DataError(
        f"is a {format} file with {count} pages or frames, and a cell is one image. Save each as "
        "a file and list them as a sequence, or read the stack with File(decode=...)."
    )
