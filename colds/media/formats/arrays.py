"""Arrays in memory, and formats that are a short header and an array: .npy, .flo, PGM, PPM, PFM."""

from __future__ import annotations

import io
import math
import re
import struct
from functools import lru_cache
from typing import Any

import numpy as np

from colds.errors import DataError, show
from colds.media.orientation import Values
from colds.media.picture import Header, Picture, Samples, Scale, damaged

_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_PNM_HEADER = re.compile(rb"P(.)%b(\d+)%b(\d+)%b([-+.\deE]+)(\r\n|\s)" % (_GAP, _GAP, _GAP))


def open_array(array: Any, format: str = "array", white: int | None = None) -> Picture:
    if hasattr(array, "getbands") and array.mode not in ("P", "1", "L", "I", "I;16", "F", "RGBA"):
        array = array.convert("RGB")  # a Pillow image in a colour space of its own
    values = np.asarray(array)
    if values.dtype.kind not in "buif" or values.ndim not in (2, 3):
        what = f"{values.dtype} of shape {values.shape}" if values.ndim else show(array)
        raise DataError(f"is {what}, not numbers of shape (height, width[, channels]).")
    palette = None
    if getattr(array, "mode", None) == "P":
        palette = np.array(array.getpalette(), np.uint8).reshape(-1, 3)
    if values.dtype == bool:
        values, white = values.astype(np.uint8), 1
    values = np.atleast_3d(values)
    height, width, bands = values.shape

    def decode(_: Scale) -> Samples:
        native = np.require(values, values.dtype.newbyteorder("="), ["C", "ALIGNED"])
        return Samples(native, palette, bands == 4 and native.dtype == np.uint8, white)

    return Picture(Header(format, height, width, bands=bands), decode)


def open_npy(content: bytes) -> Picture:
    return open_array(read_npy(content), ".npy")


def read_npy(content: bytes | bytearray) -> Values:
    """A view of the content."""
    length_end = 10 if content[6] == 1 else 12
    start = length_end + int.from_bytes(content[8:length_end], "little")
    shape, fortran, dtype = _npy_header(bytes(content[:start]))
    if dtype.hasobject:
        raise DataError("holds Python objects, which are never unpickled. Save numbers.")
    values = np.frombuffer(content, dtype, math.prod(shape), start)
    return values.reshape(shape, order="F" if fortran else "C")


@lru_cache(maxsize=256)
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Parsing it takes longer than reading a small file."""
    file = io.BytesIO(header)
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def open_flo(content: bytes) -> Picture:
    width, height = struct.unpack_from("<II", content, 4)
    return open_array(np.frombuffer(content, "<f4", offset=12).reshape(height, width, 2), ".flo")


def open_pnm(content: bytes) -> Picture:
    header = _PNM_HEADER.match(content)
    if header is None:
        raise damaged("PNM", "its header cannot be read")
    style, level = header[1], float(header[4])
    shape = (int(header[3]), int(header[2]), 3 if style in b"36F" else 1)
    dtype: np.dtype[Any]
    if style in b"fF":
        dtype = np.dtype("<f4" if level < 0 else ">f4")
    else:
        dtype = np.dtype("u1" if level < 256 else ">u2")
    values: Values
    if style in b"23":
        values = np.array(re.sub(rb"#.*", b"", content[header.end() :]).split(), dtype)
    else:
        # One byte ends the header, unless the writer's line ends take two.
        count = math.prod(shape)
        spare = len(content) - header.end() >= count * dtype.itemsize
        start = header.end() if spare else header.start(5) + 1
        if len(content) - start >= 2 * count * dtype.itemsize + header.end():
            raise damaged("PNM", "it holds more than one image")
        values = np.frombuffer(content, dtype, count, start)
    if style in b"fF":
        return open_array(values.reshape(shape)[::-1], "PFM")
    return open_array(values.reshape(shape), "PNM", int(level) if 0 < level < 255 else None)
