"""JPEG, through simplejpeg: OpenCV fills a cut file with grey, and says so only on stderr."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import simplejpeg  # type: ignore[import-untyped]

from colds.errors import DataError
from colds.media.formats.exif import exif_orientation
from colds.media.orientation import Values
from colds.media.picture import Header, Picture, Samples, Scale, damaged

_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_SCAN, _JFIF, _EXIF, _ADOBE = 0xDA, 0xE0, 0xE1, 0xEE
_FRAME = struct.Struct(">BHHB")
_END = b"\xff\xd9"
_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_READ_AHEAD = 12  # bytes that libjpeg may have taken without using them
_REDUCED = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


def open_jpeg(content: bytes) -> Picture:
    orientation = 0
    for marker, start, end in _segments(content):
        if marker == _EXIF and content.startswith(b"Exif\0", start + 4):
            orientation = orientation or exif_orientation(content[start + 10 : end])
        elif marker in _FRAME_MARKERS:
            bits, height, width, bands = _FRAME.unpack_from(content, start + 4)
            if bits != 8:
                raise DataError(f"is a {bits}-bit JPEG. Convert it to 16-bit PNG or TIFF.")
            header = Header("JPEG", height, width, orientation, 1 if bands == 1 else 3, "uint8")
            return Picture(header, partial(_decode, content, header))
    raise damaged("JPEG", "it ends before its size is given")


def _segments(content: bytes) -> Iterator[tuple[int, int, int]]:
    """Marker, start and end of each segment of the header, past any stray bytes between them."""
    at = 2
    while (at := content.find(b"\xff", at)) >= 0:
        marker = content[at + 1]
        if marker in (0xFF, 0):
            at += 1
        else:
            start, at = at, at + 2 + (content[at + 2] << 8 | content[at + 3])
            yield marker, start, at


def _decode(content: bytes, header: Header, scale: Scale) -> Samples:
    options = _options(header, scale)
    try:
        return Samples(simplejpeg.decode_jpeg(content, *options))
    except ValueError:
        # Only the first complaint is reported, so a harmless one could hide a cut.
        content = _without_quirks(content)
    try:
        return Samples(simplejpeg.decode_jpeg(content, *options))
    except ValueError as error:
        if "subsampling" in str(error):
            return Samples(_decode_unusual(content, scale[0], options[0] == "GRAY"))
        if _is_padding(str(error), content):
            return Samples(simplejpeg.decode_jpeg(content, *options, strict=False))
        raise


def _options(header: Header, scale: Scale) -> tuple[str, bool, bool, int, int]:
    shrink, grey = scale
    colours = "GRAY" if grey or header.bands == 1 else "RGB"
    if shrink == 1:
        return colours, False, False, 0, 0
    return colours, False, False, -(-header.height // shrink), -(-header.width // shrink)


def _without_quirks(content: bytes) -> bytes:
    """The file without the faults of its header that every viewer overlooks."""
    parts, sequential = [content[:2]], False
    for marker, start, end in _segments(content):
        segment = content[start:end]
        sequential |= marker in _SEQUENTIAL_FRAMES
        if marker == _SCAN:
            all_coefficients = segment[:-3] + b"\0\x3f\0"
            return b"".join([*parts, all_coefficients if sequential else segment, content[end:]])
        if marker == _JFIF and segment.startswith(b"JFIF\0", 4):
            parts.append(segment[:9] + b"\1" + segment[10:])  # the only major version
        elif marker < _JFIF or marker == _ADOBE:
            parts.append(segment)
    return content


def _is_padding(complaint: str, content: bytes) -> bool:
    """Bytes left after the pixels are a camera's padding, or what damage left undecoded."""
    spare = _SPARE_BYTES.search(complaint)
    body = content[: content.rfind(_END)]
    padding = len(body) - len(body.rstrip(b"\0"))
    return spare is not None and 0 <= padding - int(spare[1]) <= _READ_AHEAD


def _decode_unusual(content: bytes, shrink: int, grey: bool) -> Values:
    """Chroma layouts that simplejpeg has no name for."""
    colour = cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB
    flags = colour | _REDUCED[shrink] | cv2.IMREAD_IGNORE_ORIENTATION
    values = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if values is None:
        raise damaged("JPEG", "its pixels cannot be decoded")
    return np.atleast_3d(values)
