"""PNG. The codec sees only the pixel chunks, so it neither applies nor complains of the others."""

from __future__ import annotations

import struct
import zlib
from functools import partial
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np

from colds.media.formats.exif import exif_orientation
from colds.media.orientation import Values
from colds.media.picture import Picture, Samples, damaged, several_frames

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_CHUNK = struct.Struct(">I4s")
_HEADER = struct.Struct(">IIBBBBB")
_PALETTE = 3
_BANDS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
_EIGHT_BIT_COLOUR = {1: 0, 2: 4, 3: 2, 4: 6}  # by bytes a pixel
_FROM_OPENCV = {1: [0], 2: [0, 3], 3: [2, 1, 0], 4: [2, 1, 0, 3]}  # by bands
_SUB_FILTER = 1
_WORTH_INFLATING = 1 << 14  # pixels; below this the extra calls cost more than they save


class _Header(NamedTuple):
    width: int
    height: int
    bits: int
    colour: int
    compression: int = 0
    filter: int = 0
    interlace: int = 0


def open_png(content: bytes) -> Picture:
    view = memoryview(content)
    header = _Header._make(_HEADER.unpack(_checked(view[8:33])))
    pixel_chunks, palette, orientation, at = [], None, 0, 33
    while at + 12 <= len(content):
        length, name = _CHUNK.unpack_from(content, at)
        chunk = view[at : at + length + 12]
        at += length + 12
        if name == b"IDAT":
            pixel_chunks.append(chunk)
        elif name == b"IEND":
            break
        elif name == b"PLTE" and header.colour == _PALETTE:
            palette = np.frombuffer(_checked(chunk), np.uint8).reshape(-1, 3).copy()
        elif name == b"eXIf":
            orientation = exif_orientation(bytes(chunk[8:-4]))
        elif name == b"acTL" and (frames := int.from_bytes(chunk[8:12])) > 1:
            raise several_frames("PNG", frames)
    if at > len(content) or not pixel_chunks or (header.colour == _PALETTE and palette is None):
        raise damaged("PNG", "a part is missing")
    decode = partial(_decode, header, view[:33], pixel_chunks, palette)
    return Picture("PNG", header.height, header.width, decode, orientation)


def _decode(
    header: _Header,
    start: bytes | memoryview,
    chunks: list[memoryview],
    palette: Values | None,
    _shrink: int,
    _grey: bool,
) -> Samples:
    width, height, bits, colour, _, _, interlace = header
    if bits >= 8 and not interlace and height * width >= _WORTH_INFLATING:
        values = _inflate_and_unfilter(header, chunks)
    else:
        if palette is not None:
            start = _start(header._replace(colour=0))  # read as grey, indices stay indices
        content = b"".join([start, *chunks, _END])
        values = _interlaced(content, colour) if interlace else imagecodecs.png_decode(content)
    white = None
    if bits < 8:
        white = (1 << bits) - 1
        values = values // (255 // white)
    return Samples(values.reshape(height, width, -1), palette, colour >= 4, white)


def _interlaced(content: bytes, colour: int) -> Values:
    """imagecodecs logs a warning for each such file."""
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise damaged("PNG", "its pixels cannot be decoded")
    return np.atleast_3d(values).take(_FROM_OPENCV[_BANDS[colour]], axis=2)


def _inflate_and_unfilter(header: _Header, chunks: list[memoryview]) -> Values:
    """libdeflate inflates much faster than libpng does, which is left to undo the row filters."""
    width, height, bits, colour = header[:4]
    pixel_bytes = _BANDS[colour] * bits // 8
    lines = np.empty((height, 1 + width * pixel_bytes), np.uint8)
    flat: Any = lines.reshape(-1)
    stream = b"".join([chunk[8:-4] for chunk in chunks])
    if len(imagecodecs.deflate_decode(stream, out=flat)) != lines.size:
        raise damaged("PNG", "rows are missing")
    filters, filtered = lines[:, 0], lines[:, 1:].reshape(height, width, pixel_bytes)
    values: Values
    if not filters.any():
        values = filtered.copy()
    elif (filters == _SUB_FILTER).all():
        values = imagecodecs.delta_decode(filtered, axis=1)
    else:
        # Filters work on bytes, and libpng has quicker code for 8-bit pixels of the same width.
        if pixel_bytes in _EIGHT_BIT_COLOUR:
            header = _Header(width, height, 8, _EIGHT_BIT_COLOUR[pixel_bytes])
        stored = imagecodecs.deflate_encode(flat, 0)
        values = imagecodecs.png_decode(b"".join([_start(header), *_chunk(b"IDAT", stored), _END]))
    if bits == 16 and values.dtype == np.uint8:
        values = values.reshape(height, -1).view(">u2").astype(np.uint16)
    return values


def _start(header: _Header) -> bytes:
    return b"".join([_SIGNATURE, *_chunk(b"IHDR", _HEADER.pack(*header))])


def _chunk(name: bytes, body: bytes | bytearray) -> list[bytes | bytearray]:
    checksum = imagecodecs.deflate_crc32(body, imagecodecs.deflate_crc32(name))
    return [_CHUNK.pack(len(body), name), body, checksum.to_bytes(4)]


def _checked(chunk: memoryview) -> memoryview:
    if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
        raise damaged("PNG", "a checksum is wrong")
    return chunk[8:-4]
