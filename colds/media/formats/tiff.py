"""TIFF, through tifffile: OpenCV misreads planar, float and many-band files without an error."""

from __future__ import annotations

import io
import re
from functools import partial
from typing import Any

import numpy as np

from colds.errors import DataError
from colds.media.formats.arrays import open_array
from colds.media.orientation import FROM_EXIF, Values
from colds.media.picture import Header, Picture, Samples, Scale, Sized, damaged, several_frames

_SIZED = re.compile(
    rb"colds-sized-1 (\w+) from (\d+)x(\d+) turned ([01]) to (\d+)x(\d+)x(\d+) at (\d+) (\w+)"
)
_SIZED_WITHIN = 4096  # bytes from the start of the file
_LZW, _PACKBITS = 5, 32773
_GREY, _RGB = 1, 2
_UNKNOWN_OFFSET = "at 000000"


def write_sized(values: Values, sized: Sized) -> bytes:
    """An uncompressed TIFF whose description says where its pixels lie, so it needs no parsing."""
    import tifffile

    height, width, bands = values.shape
    description = (
        f"colds-sized-1 {sized.digest} from {sized.height}x{sized.width} turned {sized.turned:d} "
        f"to {height}x{width}x{bands} {_UNKNOWN_OFFSET} {values.dtype.name}"
    )
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        values[..., 0] if bands == 1 else values,
        photometric="rgb" if bands in (3, 4) else "minisblack",
        planarconfig=None if bands == 1 else "contig",
        byteorder="<",
        rowsperstrip=height,
        description=description,
        metadata=None,
    )
    content = file.getvalue()
    offset = f"at {len(content) - values.nbytes:06d}"
    return content.replace(_UNKNOWN_OFFSET.encode(), offset.encode(), 1)


def open_tiff(content: bytes) -> Picture:
    if described := _SIZED.search(content, 0, _SIZED_WITHIN):
        return _open_sized(content, described)
    import tifffile  # slow to load, and not needed for sized pixels

    file = tifffile.TiffFile(io.BytesIO(content))
    pages = [page.aspage() for page in file.pages]
    full = [page for page in pages if not page.is_reduced and not page.is_mask] or pages
    page = full[0]
    stacked = (file.imagej_metadata or {}).get("images", 1)
    if (count := max(len(full), page.imagedepth, stacked)) > 1:
        raise several_frames("TIFF", count)
    parts = zip(page.dataoffsets, page.databytecounts, strict=True)
    if any(offset + length > len(content) for offset, length in parts):
        raise damaged("TIFF", "it ends before its pixels do")
    orientation = FROM_EXIF.get(page.tags.valueof("Orientation", 1), 0)
    decode = partial(_decode_strips, content, page) if _is_usual(page) else partial(_decode, page)
    height, width, bands = map(int, (page.imagelength, page.imagewidth, page.samplesperpixel))
    return Picture(Header("TIFF", height, width, orientation, bands), decode)


def _open_sized(content: bytes, described: re.Match[bytes]) -> Picture:
    height, width, turned, rows, columns, bands, start = map(int, described.groups()[1:8])
    dtype = np.dtype(described[9].decode()).newbyteorder("<")
    if len(content) != start + rows * columns * bands * dtype.itemsize:
        raise damaged("TIFF", "its length is not the one that colds wrote")
    samples = Samples(np.frombuffer(content, dtype, offset=start).reshape(rows, columns, bands))
    sized = Sized(described[1].decode(), height, width, bool(turned))
    return Picture(Header("TIFF", rows, columns, bands=bands, sized=sized), lambda _: samples)


def _is_usual(page: Any) -> bool:
    """Strips that libtiff decodes right, and twice as fast. It may skip deflate's checksum."""
    stored = page.photometric, page.samplesperpixel, page.planarconfig, page.fillorder
    return (
        page.index == 0
        and page.compression in (_LZW, _PACKBITS)
        and stored in ((_GREY, 1, 1, 1), (_RGB, 3, 1, 1))
        and (page.sampleformat, page.bitspersample) in ((1, 8), (1, 16))
        and page.predictor in (1, 1 + (page.compression == _LZW))
        and not page.is_tiled
        and all(page.databytecounts)
    )


def _decode_strips(content: bytes, page: Any, _: Scale) -> Samples:
    import imagecodecs

    values = imagecodecs.tiff_decode(content, 0)
    return Samples(values.reshape(page.imagelength, page.imagewidth, page.samplesperpixel))


def _decode(page: Any, _: Scale) -> Samples:
    stored = page.asarray(maxworkers=1, squeeze=False)  # planes, depth, rows, columns, bands
    values = np.moveaxis(stored[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    values = open_array(values).samples().values
    colours = getattr(page.photometric, "name", page.photometric)
    alpha = bool(page.extrasamples) and page.extrasamples[-1] != 0
    bits = page.bitspersample
    white = (1 << bits) - 1 if isinstance(bits, int) and bits < 8 else None
    if colours == "PALETTE":
        palette = page.colormap.T
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        return Samples(values, palette, alpha)
    if colours == "SEPARATED" and values.shape[2] == 4 and values.dtype.kind == "u":
        light = (~values).astype(np.float32)
        rgb = light[..., :3] * light[..., 3:] / np.iinfo(values.dtype).max
        return Samples(rgb.round().astype(values.dtype))
    from_jpeg = colours == "YCBCR" and page.compression in (6, 7)
    if colours not in ("MINISBLACK", "MINISWHITE", "RGB") and not from_jpeg:
        raise DataError(f"is a TIFF in the colour space {colours}. Convert it to RGB or grey.")
    return Samples(values, None, alpha, white, colours == "MINISWHITE")
