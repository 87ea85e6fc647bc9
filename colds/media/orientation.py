"""The eight ways to flip and turn an image, as three bits: transpose first, then flip."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

Values = npt.NDArray[Any]

FLIP_X = 1
FLIP_Y = 2
TRANSPOSE = 4

QUARTER_TURNS = np.array([0, TRANSPOSE | FLIP_Y, FLIP_X | FLIP_Y, TRANSPOSE | FLIP_X])
FROM_EXIF = {2: 1, 3: 3, 4: 2, 5: 4, 6: 5, 7: 7, 8: 6}


def compose(first: Values, second: Values) -> Values:
    """The orientations that equal `first` followed by `second`."""
    # A flip that is followed by a transposition becomes the flip of the other axis.
    swapped = (first & TRANSPOSE) | ((first & FLIP_X) << 1) | ((first & FLIP_Y) >> 1)
    composed: Values = np.where(second & TRANSPOSE, swapped, first) ^ second
    return composed
