"""Tell an image's format by its content, and read its header."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from colds.errors import DataError
from colds.media.formats.arrays import open_array
from colds.media.picture import Picture, damaged

# Signatures, the format's name, and its opener; a codec is loaded when a file first needs it.
_FORMATS = (
    ((b"\xff\xd8\xff",), "JPEG", "jpeg.open_jpeg"),
    ((b"\x89PNG\r\n\x1a\n",), "PNG", "png.open_png"),
    ((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "TIFF", "tiff.open_tiff"),
    ((b"\x93NUMPY",), ".npy", "arrays.open_npy"),
    ((b"PIEH",), ".flo", "arrays.open_flo"),
    ((b"P2", b"P3", b"P5", b"P6", b"Pf", b"PF"), "PNM", "arrays.open_pnm"),
    ((b"RIFF",), "WebP", "pillow.open_webp"),
    ((b"BM",), "BMP", "pillow.open_bmp"),
    ((b"GIF8",), "GIF", "pillow.open_gif"),
)


def open_picture(content: Any, max_pixels: int) -> Picture:
    """A file's bytes, or an array that is already decoded."""
    picture = _open_file(content) if isinstance(content, bytes) else open_array(content)
    format, height, width, _, bands, _, _ = picture.header
    pixels = height * width * ((bands + 3) // 4)
    if height <= 0 or pixels <= 0:
        raise damaged(format, "it has no pixels")
    if pixels > max_pixels:
        raise DataError(
            f"has {height}x{width} pixels, over the limit of {max_pixels:,}. "
            f"If that is right, set max_pixels={pixels} on the column."
        )
    return picture


def decode_together(pictures: Iterable[Picture]) -> None:
    """Decode ahead those pictures for which one call is quicker than many."""
    pngs = [picture for picture in pictures if picture.header.format == "PNG"]
    if len(pngs) > 1:
        _load("png.decode_small")(pngs)


def _open_file(content: bytes) -> Picture:
    for signatures, name, opener in _FORMATS:
        if content.startswith(signatures):
            open_format: Callable[[bytes], Picture] = _load(opener)
            try:
                return open_format(content)
            except DataError:
                raise
            except Exception as error:  # parsers raise all sorts of errors on damaged input
                raise damaged(name, error) from error
    if not content:
        raise DataError("is empty. Replace it, or let max_errors skip such rows.")
    raise DataError(
        f"is not an image that colds reads: it starts with {content[:24]!r}. Convert it to one "
        f"of {', '.join(name for _, name, _ in _FORMATS)}, or read it with File(decode=...)."
    )


@cache
def _load(opener: str) -> Any:
    module, _, name = opener.partition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
