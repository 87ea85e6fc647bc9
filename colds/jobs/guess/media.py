"""Which kind of file a column names or holds, judged by opening a few."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from colds import files
from colds.errors import DataError
from colds.schema.kinds.audio import Audio
from colds.schema.kinds.base import Kind, Origin, Values
from colds.schema.kinds.depth import Depth
from colds.schema.kinds.file import File
from colds.schema.kinds.flow import Flow
from colds.schema.kinds.image import Image
from colds.schema.kinds.mask import Mask

_PICTURES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".flo"}
_PICTURES |= {".pgm", ".ppm", ".pnm", ".pfm"}
_SOUNDS = {".wav", ".flac", ".ogg", ".mp3", ".opus", ".aif", ".aiff"}
_SOUND_START = re.compile(rb"RIFF....WAVE|fLaC|OggS|ID3", re.DOTALL)
_DEPTH_NAME = re.compile("depth|disparity|distance", re.IGNORECASE)
_OPENED = 8
_MOST_COLOURS = 32
_USUAL_SIZE = (224, 224)


@dataclass(frozen=True)
class Look:
    """One picture."""

    kind: type[Kind]
    reason: str
    size: tuple[int, int]
    bands: int
    dtype: str
    colours: frozenset[tuple[int, ...]] = frozenset()


def media_kind(name: str, samples: list[tuple[Any, Origin]]) -> tuple[Kind, str] | None:
    cells = [(cell[0] if isinstance(cell, list) and cell else cell, at) for cell, at in samples]
    endings = {_ending(cell) for cell, _ in cells}
    if endings == {".npy"}:
        return File(), "NumPy files"
    if endings and endings <= _SOUNDS:
        return Audio(), "sound files; set sample_rate, duration or log_mel to shape them"
    if not endings or not endings <= _PICTURES | {"bytes"}:
        return None
    looks, problem = [], None
    for cell, origin in cells[:: len(cells) // _OPENED + 1]:
        try:
            hint = f"{name} {files.display(cell)}" if isinstance(cell, str) else name
            looks.append(_look(_content(cell, origin), bool(_DEPTH_NAME.search(hint))))
        except DataError as error:
            problem = error
    if looks:
        return _kind_of(looks)
    if "bytes" in endings:
        return None
    return Image(), f"image names, but none could be opened to tell photos from depth: {problem}"


def _ending(cell: Any) -> str:
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        return ".wav" if _SOUND_START.match(cell) else "bytes"
    return files.suffix(cell.partition(files.MARK)[0]) if isinstance(cell, str) else ""


def _content(cell: Any, origin: Origin) -> bytes:
    """Through the kind's own rules, so that no host is asked that a Loader would refuse."""
    found = File().convert(pl.Series([cell]), origin)[0]
    if found is None:
        raise DataError(File().complaint(cell, origin))
    try:
        return found if isinstance(found, bytes) else files.read_bytes(found)
    except DataError as error:
        raise DataError(error.reason) from None  # a schema is shared; this path is not


def _look(content: bytes, named_depth: bool) -> Look:
    from colds.media.formats import open_picture

    picture = open_picture(content, Image.max_pixels)
    header = picture.header
    samples = picture.samples(header.scale(shrink=8))
    values = samples.values[..., :-1] if samples.alpha else samples.values
    bands = 3 if samples.palette is not None else values.shape[2]
    if header.format == "JPEG":
        kind, reason, colours = Image, "photos", frozenset[tuple[int, ...]]()
    else:
        kind, reason, colours = _judge(values, samples.palette is not None, named_depth)
    size = Image().renderer.upright(header)[:2]
    return Look(kind, reason, size, bands, values.dtype.name, colours)


def _judge(values: Values, palette: bool, named_depth: bool) -> tuple[Any, str, frozenset[Any]]:
    bands, bits = values.shape[2], 8 * values.dtype.itemsize
    # Masks are made of regions, sensors' depth of steps, and photographs of noise.
    flat = float((values[:, 1:] == values[:, :-1]).all(axis=2).mean()) if values.shape[1] > 1 else 0
    if bands == 2 and values.dtype.kind == "f":
        return Flow, "two bands of floats", frozenset()
    if bands == 3 and bits == 16 and values[..., 2].max() <= 1 < values[..., 0].max():
        return Flow, "16-bit flow, with a validity band as KITTI has", frozenset()
    if bands == 1 and bits > 8 and named_depth:
        return Depth, f"one {bits}-bit band, named depth", frozenset()
    if bands == 1 and values.dtype.kind != "f" and flat > 0.85:
        ids = np.unique(values)
        dense = bits > 8 and int(ids[-1]) < max(256, 2 * len(ids))
        if len(ids) > 1 and (dense or palette or (bits == 8 and len(ids) <= 2 * _MOST_COLOURS)):
            return Mask, "regions of a few class ids", frozenset()
    if bands == 1 and bits > 8:
        finite = np.nan_to_num(values[..., 0].astype(np.float64), posinf=0, neginf=0)
        step = np.median(np.abs(np.diff(finite))) if finite.shape[1] > 1 else 0
        if step <= 0.002 * np.ptp(np.percentile(finite, [1, 99])):
            return Depth, f"one smooth {bits}-bit band", frozenset()
    if bands == 3 and bits == 8 and flat > 0.85:
        packed = np.unique(values.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32))
        if 1 < len(packed) <= _MOST_COLOURS:
            colours = frozenset(tuple(int(colour).to_bytes(3)) for colour in packed)
            return Mask, "regions of a few colours; check that colors is complete", colours
    return Image, f"{bits}-bit pictures", frozenset()


def _kind_of(looks: list[Look]) -> tuple[Kind, str]:
    kinds = Counter(look.kind for look in looks)
    # A mask with nothing marked in it looks like any blank picture; a photo is never a mask.
    photos = any(look.reason == "photos" for look in looks)
    kind = Image if photos else max(kinds, key=lambda kind: (kinds[kind], kind is not Image))
    reason = next(look.reason for look in looks if look.kind is kind)
    options: dict[str, Any] = {}
    if kind is Image:
        bands = max(look.bands for look in looks)
        if bands != 3:
            options["channels"] = bands
        if len({look.dtype for look in looks}) > 1:
            options["dtype"] = "float32"
    if kind is Mask and (colours := sorted({c for look in looks for c in look.colours})):
        options["colors"] = colours
    if kind is Depth:
        reason += "; set scale to get metres (0.001 for millimetres)"
    sizes = {look.size for look in looks}
    if len(sizes) > 1:
        options["size"] = _USUAL_SIZE
        return kind(**options), f"{reason}; their sizes differ, so choose one"
    height, width = sizes.pop()
    return kind(**options), f"{reason}; the {len(looks)} opened are {height}x{width}"
