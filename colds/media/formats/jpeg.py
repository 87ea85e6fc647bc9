"""JPEG, through simplejpeg: OpenCV fills a cut file with grey, and says so only on stderr."""

from __future__ import annotations

import re
from functools import partial

import cv2
import numpy as np
import simplejpeg

from colds.errors import DataError
from colds.media.formats.exif import exif_orientation
from colds.media.orientation import Values
from colds.media.picture import Picture, Samples, damaged

_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_EXIF_MARKER = 0xE1
_END = b"\xff\xd9"
_HARMLESS = re.compile("JFIF revision|Invalid SOS parameters|Adobe color transform|bad ICC")
_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_REDUCED = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


def open_jpeg(content: bytes) -> Picture:
    orientation, at = 0, 2
    while (at := content.find(b"\xff", at)) >= 0:
        marker = content[at + 1]
        if marker in (0xFF, 0):
            at += 1
            continue
        if marker in _FRAME_MARKERS:
            break
        end = at + 2 + (content[at + 2] << 8 | content[at + 3])
        if marker == _EXIF_MARKER and content.startswith(b"Exif\0", at + 4):
            orientation = orientation or exif_orientation(content[at + 10 : end])
        at = end
    else:
        raise damaged("JPEG", "it ends before its size is given")
    bits, high, low, wide, narrow, bands = content[at + 4 : at + 10]
    if bits != 8:
        raise DataError(f"is a {bits}-bit JPEG. Convert it to 16-bit PNG or TIFF.")
    height, width = high << 8 | low, wide << 8 | narrow
    decode = partial(_decode, content, height, width, bands, at)
    return Picture("JPEG", height, width, decode, orientation)


def _decode(
    content: bytes, height: int, width: int, bands: int, frame: int, shrink: int, grey: bool
) -> Samples:
    grey = grey or bands == 1
    if min(height, width) < 8 * shrink:
        shrink = 1  # scales are chosen by size, and several would give this one
    rows, columns = (-(-height // shrink), -(-width // shrink)) if shrink > 1 else (0, 0)
    options = ("GRAY" if grey else "RGB", False, False, rows, columns)
    try:
        values = simplejpeg.decode_jpeg(content, *options)
    except ValueError as error:
        # Only the first complaint is reported, so a file that is also cut must be caught here.
        if content.rfind(_END) < frame:
            raise
        if "subsampling" in str(error):
            values = _decode_unusual(content, shrink, grey)
        elif _is_harmless(str(error), content):
            values = simplejpeg.decode_jpeg(content, *options, strict=False)
        else:
            raise
    return Samples(values, None, False, None, False, shrink)


def _is_harmless(complaint: str, content: bytes) -> bool:
    """Whether libjpeg complains of a writer's quirk that leaves the pixels whole."""
    spare = _SPARE_BYTES.search(complaint)
    if spare is None:
        return _HARMLESS.search(complaint) is not None
    count, marker = int(spare[1]), int(spare[2], 16)
    if not 0xD0 <= marker <= 0xD9:
        return True
    # After the pixels, spare bytes are a camera's padding, or what damage left undecoded.
    end = content.rfind(_END)
    return marker == 0xD9 and len(set(content[end - count : end])) == 1


def _decode_unusual(content: bytes, shrink: int, grey: bool) -> Values:
    """Chroma layouts that simplejpeg has no name for."""
    colour = cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB
    flags = colour | _REDUCED[shrink] | cv2.IMREAD_IGNORE_ORIENTATION
    values = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if values is None:
        raise damaged("JPEG", "its pixels cannot be decoded")
    return np.atleast_3d(values)
