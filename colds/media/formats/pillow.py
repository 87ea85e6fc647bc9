"""WebP, BMP and GIF, through Pillow, which gives palette indices.

Its format classes are used directly: `Image.open` would apply a process-wide limit on pixels.
"""

from __future__ import annotations

import io

from PIL import BmpImagePlugin, GifImagePlugin, ImageFile, WebPImagePlugin

from colds.media.formats.arrays import open_array
from colds.media.formats.exif import exif_orientation
from colds.media.picture import Header, Picture, Samples, Scale, several_frames


def open_webp(content: bytes) -> Picture:
    return _open("WebP", WebPImagePlugin.WebPImageFile, content)


def open_bmp(content: bytes) -> Picture:
    return _open("BMP", BmpImagePlugin.BmpImageFile, content)


def open_gif(content: bytes) -> Picture:
    return _open("GIF", GifImagePlugin.GifImageFile, content)


def _open(format: str, reader: type[ImageFile.ImageFile], content: bytes) -> Picture:
    image = reader(io.BytesIO(content))
    if (frames := getattr(image, "n_frames", 1)) > 1:
        raise several_frames(format, frames)

    def decode(_: Scale) -> Samples:
        return open_array(image).samples()

    orientation = exif_orientation(image.info.get("exif", b""))
    return Picture(Header(format, image.height, image.width, orientation), decode)
