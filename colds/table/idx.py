"""IDX, the format of MNIST and its relatives."""

from __future__ import annotations

import gzip
import math
import os
import struct
import zlib

import numpy as np
import polars as pl

from colds.errors import DataError
from colds.files import absolute, display, read_bytes
from colds.schema.kinds.base import Values

_DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP = b"\x1f\x8b"


def scan_idx(
    images: str | os.PathLike[str], labels: str | os.PathLike[str] | None = None
) -> pl.LazyFrame:
    """The columns `image`, an Array of the file's shape and dtype, and `label`."""
    images = absolute(images)
    pixels = _read(images, "image")
    if pixels.ndim < 2:
        raise DataError(
            "holds one number a row, as a file of labels does. The images come first: "
            "scan_idx(images, labels).",
            path=display(images),
        )
    columns = [pl.Series("image", pixels)]
    if labels is not None:
        labels = absolute(labels)
        ids = _read(labels, "label")
        if len(ids) != len(pixels):
            raise DataError(
                f"has {len(ids)} labels, but {display(images)} has {len(pixels)} images. "
                "Are the two from different splits?",
                path=display(labels),
            )
        if ids.ndim > 2:
            raise DataError("holds images, not labels.", path=display(labels))
        # Wide, so that arithmetic on class numbers cannot wrap.
        columns.append(pl.Series("label", ids if ids.dtype.kind == "f" else ids.astype(np.int64)))
    return pl.LazyFrame(columns)


def _read(location: str, column: str) -> Values:
    try:
        return _parse(read_bytes(location))
    except DataError as error:
        raise error.at(path=display(location), column=column) from None


def _parse(content: bytes) -> Values:
    if content.startswith(_GZIP):
        try:
            content = gzip.decompress(content)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"is cut off or damaged ({error}). Fetch it again.") from None
    if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in _DTYPES or not content[3]:
        raise DataError(f"is not an IDX file: it starts with {content[:4]!r}.")
    dtype, rank = np.dtype(_DTYPES[content[2]]), content[3]
    start = 4 + 4 * rank
    if len(content) < start:
        raise DataError("is cut off inside its header. Fetch it again.")
    shape = struct.unpack_from(f">{rank}I", content, 4)
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    if not row_bytes:
        raise DataError(f"is damaged: its header gives the shape {shape}.")
    excess = len(content) - start - shape[0] * row_bytes
    if excess < 0:
        raise DataError(
            f"is cut off here, but its header announces {shape[0]} rows. Fetch it again.",
            row=(len(content) - start) // row_bytes,
        )
    if excess:
        raise DataError(
            f"has {excess} more bytes than the {shape[0]} rows that its header announces.",
            row=shape[0],
        )
    values = np.frombuffer(content, dtype, offset=start).reshape(shape)
    return values.astype(dtype.newbyteorder("="), copy=False)
