"""Decode the media cells of one row."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from colds import files
from colds.errors import DataError
from colds.loader.cache import PictureCache
from colds.media.augment import Choices
from colds.media.orientation import TRANSPOSE
from colds.media.picture import Picture
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster

if TYPE_CHECKING:
    from colds.media.render import Renderer

_ASPECT_TOLERANCE = 1.02


def frames_of(cell: Any) -> list[Any] | None:
    """The files of a sequence; None for a single file."""
    if isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 4:
        return list(cell)
    return None


def name_of(cell: Any) -> str | None:
    first = next(iter(frames_of(cell) or [cell]))
    return files.display(first) if isinstance(first, str) else None


class RowDecoder:
    """Gives a row's image-like cells at their size, and its other media decoded."""

    def __init__(
        self,
        kinds: Mapping[str, Media],
        choices: Choices,
        read: Callable[[str], bytes],
        cache: PictureCache | None,
        uncut: bool,
    ) -> None:
        """With `uncut`, images are left whole, and the caller cuts their windows."""
        self._uncut = uncut
        self._kinds, self._choices, self._read, self._cache = kinds, choices, read, cache
        self._renderers = {
            name: kind.renderer for name, kind in kinds.items() if isinstance(kind, Raster)
        }
        in_files = [name for name in self._renderers if kinds[name].stored is kinds[name]]
        self._images = {name for name in in_files if not self._renderers[name].labels}
        self._labels = {name for name in in_files if self._renderers[name].labels}
        self._transposed = (choices.orientations & TRANSPOSE != 0).tolist()
        # Crops count in the pixels of the first image; labels serve only where there is none.
        self._by_rank = sorted(self._renderers, key=lambda name: self._renderers[name].labels)

    def decode(self, place: int, row: int, cells: Mapping[str, Any]) -> dict[str, Values]:
        """`place` counts in the batch and `row` in the table. Missing cells give nothing."""
        opened: dict[Hashable, Picture] = {}
        pictures: dict[str, list[tuple[Any, Picture]]] = {}
        decoded = {}
        name, file = "", None
        try:
            for name, cell in cells.items():
                file = None
                if cell is None:
                    self._check_missing(name)
                    continue
                frames = None if isinstance(cell, str) else frames_of(cell)
                renderer = self._renderers.get(name)
                parts: list[Any] = []
                for file in [cell] if frames is None else frames:
                    if renderer is None:
                        parts.append(self._kinds[name].decode_file(self._content(file)))
                        continue
                    key = file if isinstance(file, str) else (name, row, len(parts))
                    if key not in opened:
                        opened[key] = self._open(key, file, renderer)
                    parts.append((file, opened[key]))
                if renderer is not None:
                    pictures[name] = parts
                else:
                    decoded[name] = parts[0] if frames is None else _stack(parts, frames)
            if self._images and self._labels:
                self._check_alignment(pictures)
            window = None
            if self._choices.crops and pictures:
                name = next(name for name in self._by_rank if name in pictures)
                file, picture = pictures[name][0]
                window = self._choices.window(place, *self._renderers[name].upright(picture)[:2])
            for name, parts in pictures.items():
                renderer, sized = self._renderers[name], []
                for file, picture in parts:  # noqa: B007 (the handler names the file)
                    if self._uncut:
                        sized.append(renderer.whole(picture))
                    else:
                        sized.append(renderer.sized(picture, window, self._transposed[place]))
                single = parts[0][0] is cells[name]
                decoded[name] = sized[0] if single else _stack(sized, [file for file, _ in parts])
        except DataError as error:
            path = name_of(file)
            raise error.at(path=path, column=name, row=None if path else row) from error.__cause__
        if self._cache is not None:
            for source, picture in opened.items():
                if picture.format != "array":
                    self._cache.keep(source, picture)
        return decoded

    def _content(self, file: Any) -> Any:
        if isinstance(file, str):
            return self._read(file)
        return bytes(file) if isinstance(file, bytearray | memoryview) else file

    def _open(self, key: Hashable, file: Any, renderer: Renderer) -> Picture:
        if self._cache is not None and key in self._cache:
            return self._cache.recall(key, partial(self._open_anew, file, renderer))
        return renderer.open(self._content(file))

    def _open_anew(self, file: Any, renderer: Renderer) -> Picture:
        return renderer.open(self._content(file))

    def _check_missing(self, name: str) -> None:
        renderer = self._renderers.get(name)
        if not self._kinds[name].valid and not (renderer and renderer.shows_missing):
            raise DataError(
                "the cell is missing, and a batch cannot show that. Set valid, or give a default."
            )

    def _check_alignment(self, pictures: Mapping[str, list[tuple[Any, Picture]]]) -> None:
        """An image and its labels must show the same view."""
        images, labels = [], []
        for name, parts in pictures.items():
            renderer = self._renderers[name]
            for file, picture in parts:
                height, width, turned = renderer.upright(picture)
                if name in self._images:
                    images.append((name, file, height, width, turned and renderer.exif is None))
                elif name in self._labels:
                    labels.append((name, file, height, width))
        for name, file, height, width, doubtful in images:
            for other, other_file, other_height, other_width in labels:
                ratio = height * other_width / (width * other_height)
                if doubtful:
                    reason = (
                        f"is turned by its EXIF tag, and nobody can tell whether column {other!r} "
                        'was made before or after turning. Set exif="apply" or exif="ignore".'
                    )
                elif max(ratio, 1 / ratio) > _ASPECT_TOLERANCE:
                    reason = (
                        f"is {height}x{width}, but {name_of(other_file) or 'the file'} in column "
                        f"{other!r} is {other_height}x{other_width}, so they cannot show the same "
                        "view. Check that the files belong together, and the image's exif option."
                    )
                else:
                    continue
                raise DataError(reason, path=name_of(file), column=name)


def _stack(frames: list[Values], cells: list[Any]) -> Values:
    if not frames:
        raise DataError("the sequence has no files.")
    for frame, cell in zip(frames, cells, strict=True):
        if (frame.shape, frame.dtype) != (frames[0].shape, frames[0].dtype):
            first = name_of(cells[0]) or "the first"
            raise DataError(
                f"gives {frame.dtype} of shape {frame.shape}, but {first} "
                f"in the same sequence gives {frames[0].dtype} of shape {frames[0].shape}. "
                "A sequence needs one depth, and one size, which the column's size can set.",
                path=name_of(cell),
            )
    return np.stack(frames)
