"""Rows whose files are read in one go, and then decoded in one go.

Decoding a photo drives the interpreter out of the CPU's cache, after which it runs several times
slower, holding the GIL. So all that can be decided from the headers is decided first.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from colds.errors import DataError
from colds.loader.media.alignment import require_aligned
from colds.loader.media.cells import frames_of, name_of
from colds.media.augment import Choices
from colds.media.formats import decode_together
from colds.media.picture import Header, Picture
from colds.media.render import Recipe, Renderer
from colds.schema.kinds.base import Values

if TYPE_CHECKING:
    from colds.loader.media.columns import MediaColumns


@dataclass(slots=True)
class Shot:
    """One file of an image-like cell."""

    place: int  # of its row, in the batch
    name: str
    renderer: Renderer
    file: Any
    key: Hashable
    sequence: list[Any] | None  # the cell's files, if it has several
    header: Header
    picture: Picture = field(repr=False)  # until it is decoded
    recipe: Recipe = field(init=False)
    values: Values = field(init=False)


class Group:
    def __init__(
        self, columns: MediaColumns, choices: Choices, read: Callable[[str], bytes]
    ) -> None:
        self._columns, self._choices, self._read = columns, choices, read
        self.shots: list[Shot] = []
        self.errors: dict[int, DataError] = {}  # by place
        self.pixels = 0  # a measure of the memory that the files and their results take
        # Of kinds that are not image-like: place, column, the cell's files if several, contents.
        self._whole: list[tuple[int, str, list[Any] | None, list[tuple[Any, Any]]]] = []
        self._decoded: defaultdict[str, dict[int, Values]] = defaultdict(dict)

    def add(self, place: int, number: int, cells: Iterable[tuple[str, Any]]) -> None:
        """Read a row's files. `number` is the row's in the table."""
        columns = self._columns
        shots: list[Shot] = []
        opened: dict[Hashable, Picture] = {}
        name, file = "", None
        try:
            for name, cell in cells:
                file = None
                renderer = columns.renderers.get(name)
                frames = None if isinstance(cell, str) else self._frames(name, cell)
                contents = []
                for index, file in enumerate((cell,) if frames is None else frames):
                    if renderer is None:
                        contents.append((file, self._content(file)))
                        continue
                    key = file if isinstance(file, str) else (name, number, index)
                    picture = opened[key] = opened.get(key) or self._open(key, file, renderer)
                    header = picture.header
                    shots.append(Shot(place, name, renderer, file, key, frames, header, picture))
                if contents:
                    self._whole.append((place, name, frames, contents))
            if columns.aligned:
                require_aligned([shot for shot in shots if shot.name in columns.aligned])
            window = None
            if self._choices.crops and shots and columns.cut is None:
                # Crops count in the pixels of the first image; labels serve where there is none.
                shot = min(shots, key=attrgetter("renderer.labels"))
                name, file = shot.name, shot.file
                window = self._choices.window(place, *shot.renderer.upright(shot.header)[:2])
            geometries = columns.geometries[self._choices.transposed[place]]
            for shot in shots:
                name, file, header = shot.name, shot.file, shot.header
                if columns.cut is not None:
                    self._choices.window(place, *shot.renderer.upright(header)[:2])  # may refuse
                shot.recipe = shot.renderer.recipe(header, geometries[name], window)
                self.pixels += header.height * header.width // 4 + shot.recipe.pixels
        except DataError as error:
            self._fail(place, error, name, file)
        else:
            self.shots += shots

    def decode(self) -> dict[str, dict[int, Values]]:
        """Each column's cells by place, image-like ones at their size. Bad rows are left out."""
        self._decode_whole_files()
        decode_together([shot.picture for shot in self.shots if not shot.picture.decoded])
        cache = self._columns.picture_cache
        for shot in self.shots:
            try:
                shot.values = shot.recipe.run(shot.picture)
            except DataError as error:
                self._fail(shot.place, error, shot.name, shot.file)
            if cache is not None and shot.header.format != "array":
                cache.keep(shot.key, shot.picture)
            del shot.picture  # frees the full-size pixels for the next
        in_sequences = []
        for shot in self.shots:
            if shot.place in self.errors:
                continue
            if shot.sequence:
                in_sequences.append(shot)
            else:
                self._decoded[shot.name][shot.place] = shot.values
        for (place, name), found in itertools.groupby(in_sequences, attrgetter("place", "name")):
            frames, cells = zip(*((shot.values, shot.file) for shot in found), strict=True)
            try:
                self._decoded[name][place] = self._sequence(name, list(frames), list(cells))
            except DataError as error:
                self._fail(place, error, name, None)
        for place, column in itertools.product(self.errors, self._decoded.values()):
            column.pop(place, None)
        return self._decoded

    def _decode_whole_files(self) -> None:
        for place, name, frames, contents in self._whole:
            if place in self.errors:
                continue
            decode, decoded = self._columns.kinds[name].decode_file, []
            try:
                for file, content in contents:  # noqa: B007 (it names the error)
                    decoded.append(decode(content))
                whole = self._sequence(name, decoded, frames) if frames else decoded[0]
                self._decoded[name][place] = whole
            except DataError as error:
                self._fail(place, error, name, file)
            contents.clear()

    def _frames(self, name: str, cell: Any) -> list[Any] | None:
        """The files of a sequence, none for a missing cell, and None for a single file."""
        if cell is None:
            if not self._columns.kinds[name].shows_missing:
                raise DataError(
                    "the cell is missing, and a batch cannot show that. "
                    "Set valid, or give a default."
                )
            return []
        frames = frames_of(cell)
        if frames is not None and not frames:
            raise DataError("the sequence has no files.")
        return frames

    def _content(self, file: Any) -> Any:
        if isinstance(file, str):
            content = self._read(file)
            self.pixels += len(content) // 16
            return content
        return bytes(file) if isinstance(file, bytearray | memoryview) else file

    def _open(self, key: Hashable, file: Any, renderer: Renderer) -> Picture:
        cache = self._columns.picture_cache
        if cache is not None and key in cache:
            return cache.recall(key, lambda: renderer.open(self._content(file)))
        return renderer.open(self._content(file))

    def _sequence(self, name: str, frames: list[Values], cells: list[Any]) -> Values:
        for frame, cell in zip(frames, cells, strict=True):
            if (frame.shape, frame.dtype) != (frames[0].shape, frames[0].dtype):
                first = name_of(cells[0]) or "the first"
                raise DataError(
                    f"gives {frame.dtype} of shape {frame.shape}, but {first} "
                    f"in the same sequence gives {frames[0].dtype} of shape {frames[0].shape}. "
                    "A sequence needs one depth, and one size, which the column's size can set.",
                    path=name_of(cell),
                )
        return self._columns.kinds[name].sequence(frames)

    def _fail(self, place: int, error: DataError, column: str, file: Any) -> None:
        located = error.at(path=name_of(file), column=column)
        located.__cause__ = error.__cause__
        self.errors.setdefault(place, located)
