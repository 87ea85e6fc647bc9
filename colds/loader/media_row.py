"""Decode the media cells of one row."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from colds import files
from colds.errors import DataError
from colds.loader.cache import PictureCache
from colds.media.augment import Choices
from colds.media.geometry import Placement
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


@dataclass(slots=True)
class Shot:
    """One file of an image-like cell."""

    file: Any
    key: Hashable
    picture: Picture
    placement: Placement | None = None


@dataclass(slots=True)
class Row:
    """A row whose files are read, and whose pictures are still to be decoded."""

    place: int  # in the batch
    number: int  # in the table
    cells: Mapping[str, Any]
    shots: dict[str, list[Shot]]
    decoded: dict[str, Values]
    pixels: int = 0


class RowDecoder:
    """Gives a row's image-like cells at their size, and its other media decoded.

    Decoding a photo drives the interpreter out of the CPU's cache, after which it runs several
    times slower, holding the GIL. So all that can be is done in `open`, for many rows in turn.
    """

    def __init__(
        self,
        kinds: Mapping[str, Media],
        choices: Choices,
        read: Callable[[str], bytes],
        cache: PictureCache | None,
        uncut: bool,
    ) -> None:
        """With `uncut`, images are left whole, and the caller cuts their windows."""
        self._kinds, self._choices, self._read = kinds, choices, read
        self._cache, self._uncut = cache, uncut
        self._renderers = {
            name: kind.renderer for name, kind in kinds.items() if isinstance(kind, Raster)
        }
        in_files = [name for name in self._renderers if kinds[name].stored is kinds[name]]
        self._images = {name for name in in_files if not self._renderers[name].labels}
        self._labels = {name for name in in_files if self._renderers[name].labels}
        self._transposed = (choices.orientations & TRANSPOSE != 0).tolist()
        # Crops count in the pixels of the first image; labels serve only where there is none.
        self._by_rank = sorted(self._renderers, key=lambda name: self._renderers[name].labels)

    def open(self, place: int, number: int, cells: Mapping[str, Any]) -> Row:
        row = Row(place, number, cells, {}, {})
        opened: dict[Hashable, Picture] = {}
        name, file = "", None
        try:
            for name, cell in cells.items():
                file = None
                if cell is None:
                    self._check_missing(name)
                    continue
                frames = None if isinstance(cell, str) else frames_of(cell)
                if frames is not None and not frames:
                    raise DataError("the sequence has no files.")
                renderer = self._renderers.get(name)
                parts: list[Any] = []
                for file in frames or [cell]:
                    if renderer is None:
                        parts.append(self._kinds[name].decode_file(self._content(file)))
                        continue
                    key = file if isinstance(file, str) else (name, number, len(parts))
                    if key not in opened:
                        opened[key] = picture = self._open(key, file, renderer)
                        row.pixels += picture.height * picture.width
                    parts.append(Shot(file, key, opened[key]))
                if renderer is None:
                    row.decoded[name] = self._stack(name, parts, frames) if frames else parts[0]
                else:
                    row.shots[name] = parts
        except DataError as error:
            raise _located(error, number, name, file) from error.__cause__
        if self._images and self._labels:
            self._check_alignment(row.shots)
        if row.shots:
            self._plan(row)
        return row

    def decode_ahead(self, rows: Collection[Row]) -> None:
        for name, renderer in self._renderers.items():
            pictures = [shot.picture for row in rows for shot in row.shots.get(name, ())]
            renderer.decode_together(picture for picture in pictures if not picture.decoded)

    def decode(self, row: Row) -> dict[str, Values]:
        """Missing cells give nothing."""
        decoded = row.decoded
        for name, shots in row.shots.items():
            renderer, shot = self._renderers[name], shots[0]
            try:
                if shot.file is row.cells[name]:
                    decoded[name] = renderer.sized(shot.picture, shot.placement)
                    continue
                frames = []
                for shot in shots:
                    frames.append(renderer.sized(shot.picture, shot.placement))
                decoded[name] = self._stack(name, frames, [shot.file for shot in shots])
            except DataError as error:
                raise _located(error, row.number, name, shot.file) from error.__cause__
        if self._cache is not None:
            for shot in itertools.chain(*row.shots.values()):
                if shot.picture.format != "array":
                    self._cache.keep(shot.key, shot.picture)
        return decoded

    def _plan(self, row: Row) -> None:
        window, transposed = None, self._transposed[row.place]
        try:
            if self._choices.crops:
                name = next(name for name in self._by_rank if name in row.shots)
                shot = row.shots[name][0]
                height, width, _ = self._renderers[name].upright(shot.picture)
                window = self._choices.window(row.place, height, width)
            for name, shots in row.shots.items():
                renderer = self._renderers[name]
                for shot in shots:
                    if self._uncut:
                        shot.placement = renderer.plan_whole(shot.picture)
                    else:
                        shot.placement = renderer.plan(shot.picture, window, transposed)
        except DataError as error:
            raise _located(error, row.number, name, shot.file) from None

    def _stack(self, name: str, frames: list[Values], cells: list[Any]) -> Values:
        _require_alike(frames, cells)
        return self._kinds[name].sequence(frames)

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
        if not self._kinds[name].shows_missing:
            raise DataError(
                "the cell is missing, and a batch cannot show that. Set valid, or give a default."
            )

    def _check_alignment(self, columns: Mapping[str, list[Shot]]) -> None:
        """An image and its labels must show the same view."""
        images, labels = [], []
        for name, shots in columns.items():
            renderer = self._renderers[name]
            for shot in shots:
                file, (height, width, turned) = shot.file, renderer.upright(shot.picture)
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


def _located(error: DataError, row: int, column: str, file: Any) -> DataError:
    path = name_of(file)
    return error.at(path=path, column=column, row=None if path else row)


def _require_alike(frames: list[Values], cells: list[Any]) -> None:
    for frame, cell in zip(frames, cells, strict=True):
        if (frame.shape, frame.dtype) != (frames[0].shape, frames[0].dtype):
            first = name_of(cells[0]) or "the first"
            raise DataError(
                f"gives {frame.dtype} of shape {frame.shape}, but {first} "
                f"in the same sequence gives {frames[0].dtype} of shape {frames[0].shape}. "
                "A sequence needs one depth, and one size, which the column's size can set.",
                path=name_of(cell),
            )
