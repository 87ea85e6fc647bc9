"""The orientation in an EXIF block. Pillow's reader takes longer than a small photo's decoding."""

from __future__ import annotations

import struct
from contextlib import suppress

from colds.media.orientation import FROM_EXIF

_ORIENTATION = 0x0112
_LONG = 4


def exif_orientation(block: bytes) -> int:
    """A block that cannot be read says nothing, as for any viewer."""
    block = block.removeprefix(b"Exif\0\0")
    order = "<" if block.startswith(b"II") else ">"
    with suppress(struct.error):
        (directory,) = struct.unpack_from(order + "I", block, 4)
        (entries,) = struct.unpack_from(order + "H", block, directory)
        for entry in range(directory + 2, directory + 2 + 12 * entries, 12):
            tag, kind = struct.unpack_from(order + "HH", block, entry)
            if tag == _ORIENTATION:
                number = order + ("I" if kind == _LONG else "H")
                return FROM_EXIF.get(struct.unpack_from(number, block, entry + 8)[0], 0)
    return 0
