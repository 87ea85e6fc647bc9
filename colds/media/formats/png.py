"""PNG. The codec sees only the pixel chunks, so it neither applies nor complains of the others."""

from __future__ import annotations

import struct
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np

from colds.errors import DataError
from colds.media.formats.exif import exif_orientation
from colds.media.orientation import Values
from colds.media.picture import WHOLE, Header, Picture, Samples, Scale, damaged, several_frames

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND\xaeB`\x82"
_CHUNK = struct.Struct(">I4s")
_HEADER = struct.Struct(">IIBBBBB")
_PALETTE = 3
_BANDS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
_EIGHT_BIT_COLOUR = {1: 0, 2: 4, 3: 2, 4: 6}  # by bytes a pixel
_FROM_OPENCV = {1: [0], 2: [0, 3], 3: [2, 1, 0], 4: [2, 1, 0, 3]}  # by bands
_PLAIN = {(colour, bits): f"uint{bits}" for colour in (0, 2) for bits in (8, 16)}
_SUB_FILTER = 1
_SMALL = 1 << 14  # pixels; below this, each further call costs more than it saves
_WORTH_STACKING = 8


class _Ihdr(NamedTuple):
    width: int
    height: int
    bits: int
    colour: int
    compression: int = 0
    filter: int = 0
    interlace: int = 0

    @property
    def line_bytes(self) -> int:
        """Of a row of 8-bit or 16-bit pixels, with the byte that names its filter."""
        return 1 + self.width * _BANDS[self.colour] * self.bits // 8


@dataclass(slots=True)
class _Png:
    """Decodes when it is called."""

    header: _Ihdr
    start: memoryview
    chunks: list[memoryview]
    palette: Values | None

    def __call__(self, _scale: Scale) -> Samples:
        header, palette = self.header, self.palette
        width, height, bits, colour, _, _, interlace = header
        white = (1 << bits) - 1 if bits < 8 else None
        if interlace or height * width < _SMALL:
            # Read as grey, a palette's indices stay indices.
            start = self.start if palette is None else _start(header._replace(colour=0))
            content = b"".join([start, *self.chunks, _END])
            values = _interlaced(content, colour) if interlace else imagecodecs.png_decode(content)
            values = values // (255 // white) if white else values
        elif white:
            as_bytes = _Ihdr(-(-width * bits // 8), height, 8, 0)
            packed = _unfilter(as_bytes, _inflate(as_bytes, self.chunks))
            values = _unpacking(bits).take(packed).view(np.uint8).reshape(height, -1)
            values = np.ascontiguousarray(values[:, :width])
        else:
            values = _unfilter(header, _inflate(header, self.chunks))
        return Samples(values.reshape(height, width, -1), palette, colour >= 4, white)


@cache
def _unpacking(bits: int) -> Values:
    """For each byte, the values in it, as one wide integer."""
    values = np.arange(256)[:, None] >> np.arange(8 - bits, -1, -bits) & (1 << bits) - 1
    return values.astype(np.uint8).view(f"u{8 // bits}").ravel()


def open_png(content: bytes) -> Picture:
    view = memoryview(content)
    header = _Ihdr._make(_HEADER.unpack(_checked(view[8:33])))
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
    decode = _Png(header, view[:33], pixel_chunks, palette)
    plain = _PLAIN.get((header.colour, header.bits))
    bands = _BANDS[header.colour]
    return Picture(Header("PNG", header.height, header.width, orientation, bands, plain), decode)


def decode_small(pictures: list[Picture]) -> None:
    """Decode small files of one shape as one tall image.

    A call for each would hand the GIL back and forth more slowly than the pixels decode.
    """
    alike: defaultdict[_Ihdr, list[tuple[Picture, _Png]]] = defaultdict(list)
    for picture in pictures:
        if isinstance(png := picture.decode, _Png):
            alike[png.header].append((picture, png))
    for header, group in alike.items():
        small = header.height * header.width < _SMALL
        if len(group) < _WORTH_STACKING or not small or header.bits < 8 or header.interlace:
            continue
        # If one is damaged, each is decoded by itself later, and that one is named.
        with suppress(DataError, RuntimeError, ValueError, IndexError):
            streams = [b"".join(map(_checked, png.chunks)) for _, png in group]
            # A row of zeros above each image is what its first row's filter expects.
            lines = np.zeros((len(group), header.height + 1, header.line_bytes), np.uint8)
            lines[:, 1:] = _inflate_all(streams, header.height, header.line_bytes)
            tall = header._replace(height=len(group) * (header.height + 1))
            values = _unfilter(tall, lines.reshape(tall.height, -1))
            stack = values.reshape(len(group), header.height + 1, header.width, -1)[:, 1:]
            for (picture, png), image in zip(group, stack, strict=True):
                picture.decoded[WHOLE] = Samples(image, png.palette, header.colour >= 4)


def _inflate_all(streams: list[bytes], rows: int, line_bytes: int) -> Values:
    """In one call: libtiff inflates them as the strips of a grey image."""
    count, tables = len(streams), 8 + 2 + 8 * 12 + 4
    lengths = np.array([len(stream) for stream in streams], "<u4")
    offsets = (tables + 8 * count + lengths.cumsum() - lengths).astype("<u4")
    tags = [
        (256, 1, line_bytes),  # width
        (257, 1, rows * count),  # height
        (258, 1, 8),  # bits
        (259, 1, 8),  # compression: zlib
        (262, 1, 1),  # grey
        (273, count, tables),  # where the offsets are
        (278, 1, rows),  # rows in a strip
        (279, count, tables + 4 * count),  # where the lengths are
    ]
    directory = [struct.pack("<HHII", tag, 4, many, value) for tag, many, value in tags]
    head = [struct.pack("<4sIH", b"II*", 8, len(tags)), *directory, bytes(4)]
    content = b"".join([*head, offsets.tobytes(), lengths.tobytes(), *streams])
    return imagecodecs.tiff_decode(content).reshape(count, rows, line_bytes)


def _interlaced(content: bytes, colour: int) -> Values:
    """imagecodecs logs a warning for each such file."""
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise damaged("PNG", "its pixels cannot be decoded")
    return np.atleast_3d(values).take(_FROM_OPENCV[_BANDS[colour]], axis=2)


def _inflate(header: _Ihdr, chunks: list[memoryview]) -> Values:
    """libdeflate is much quicker than libpng, which is left to undo the row filters."""
    lines: Any = np.empty(header.height * header.line_bytes, np.uint8)
    stream = b"".join([chunk[8:-4] for chunk in chunks])
    if len(imagecodecs.deflate_decode(stream, out=lines)) != len(lines):
        raise damaged("PNG", "rows are missing")
    return np.reshape(lines, (header.height, -1))


def _unfilter(header: _Ihdr, lines: Any) -> Values:
    width, height, bits = header[:3]
    pixel_bytes = (header.line_bytes - 1) // width
    filters, filtered = lines[:, 0], lines[:, 1:].reshape(height, width, pixel_bytes)
    values: Values
    if not filters.any():
        values = filtered.copy()
    elif (filters == _SUB_FILTER).all():
        values = imagecodecs.delta_decode(filtered, axis=1)
    else:
        # Filters work on bytes, and libpng has quicker code for 8-bit pixels of the same width.
        if pixel_bytes in _EIGHT_BIT_COLOUR:
            header = _Ihdr(width, height, 8, _EIGHT_BIT_COLOUR[pixel_bytes])
        stored = imagecodecs.deflate_encode(lines, 0)
        values = imagecodecs.png_decode(b"".join([_start(header), *_chunk(b"IDAT", stored), _END]))
    if bits == 16 and values.dtype == np.uint8:
        values = values.reshape(height, -1).view(">u2").astype(np.uint16)
    return values


def _start(header: _Ihdr) -> bytes:
    return b"".join([_SIGNATURE, *_chunk(b"IHDR", _HEADER.pack(*header))])


def _chunk(name: bytes, body: bytes | bytearray) -> list[bytes | bytearray]:
    checksum = imagecodecs.deflate_crc32(body, imagecodecs.deflate_crc32(name))
    return [_CHUNK.pack(len(body), name), body, checksum.to_bytes(4)]


def _checked(chunk: memoryview) -> memoryview:
    if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
        raise damaged("PNG", "a checksum is wrong")
    return chunk[8:-4]
