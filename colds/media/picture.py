"""An image file whose header is read, and the values that it stores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from colds.errors import DataError
from colds.media.orientation import Values

WHOLE = (1, False)  # the key of a decoding that is neither shrunk nor grey


class Samples(NamedTuple):
    """A file's values as stored: `(height, width, bands)`, colours in RGB order."""

    values: Values
    palette: Values | None = None  # `(entries, 3)`; the values are then indices
    alpha: bool = False  # whether the last band is opacity
    white: int | None = None  # of 8-bit values that stop short of 255
    inverted: bool = False  # zero is white
    shrink: int = 1  # each value stands for a square of this many pixels a side


class Sized(NamedTuple):
    """Marks pixels that `presize` stored: by which options, and from what."""

    digest: str
    height: int
    width: int
    turned: bool


@dataclass(slots=True)
class Picture:
    format: str
    height: int  # as stored, before the orientation
    width: int
    # Given a shrink factor and whether grey will do; both are offers that a format may ignore.
    decode: Callable[[int, bool], Samples]
    orientation: int = 0
    bands: int = 1  # may be left at 1 where there are at most four
    sized: Sized | None = None
    decoded: dict[tuple[int, bool], Samples] = field(default_factory=dict)

    def samples(self, shrink: float = 1, grey: bool = False) -> Samples:
        """Decode, at the smallest scale that shrinks by no more than `shrink`, or recall."""
        if self.format == "JPEG":
            key = (8 if shrink >= 8 else 4 if shrink >= 4 else 2 if shrink >= 2 else 1, grey)
        else:
            key = WHOLE
        if key not in self.decoded:
            try:
                self.decoded[key] = self.decode(*key)
            except (DataError, MemoryError):
                raise
            except Exception as error:  # codecs raise all sorts of errors on damaged input
                raise damaged(self.format, error) from error
        return self.decoded[key]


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
