"""A loader's media columns, and what their batches share."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from colds.errors import SchemaError
from colds.loader.buffers import Buffers
from colds.loader.cache import Budget, PictureCache, RowCache
from colds.loader.media_batch import Cells, MediaBatch
from colds.media.augment import Augmentations, Choices
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster


class MediaColumns:
    """One per Loader, or per schema in `parse`. Safe to use from many threads."""

    draws: int  # uniform numbers that one row's augmentations need

    def __init__(
        self,
        kinds: Mapping[str, Media],
        augment: Sequence[Any] = (),
        cache_bytes: int = 0,
        table_rows: int = 0,
    ) -> None:
        self._arguments = (dict(kinds), augment, cache_bytes, table_rows)
        self.kinds = dict(kinds)
        self.rasters = {name: kind for name, kind in kinds.items() if isinstance(kind, Raster)}
        self.augmentations = Augmentations(augment)
        self.draws = self.augmentations.draws
        self._check_augmentations()
        self.cut = self._plain_cut()
        self.files_are_small = False  # it steers threads, never the result
        self.turn = threading.Lock()
        self.buffers = {name: Buffers() for name in self.rasters}
        self.row_caches: dict[str, RowCache] = {}
        self.picture_cache: PictureCache | None = None
        if cache_bytes and self.cut is None and self._sized_pixels_vary():
            self.picture_cache = PictureCache(Budget(cache_bytes))
        elif cache_bytes:
            budget = Budget(cache_bytes)
            self.row_caches = {name: RowCache(budget, table_rows) for name in self.rasters}

    def __reduce__(self) -> tuple[Any, ...]:
        return MediaColumns, self._arguments

    def start(self, cells: Mapping[str, Cells], rows: Values, draws: Values) -> MediaBatch:
        """Begin a batch, cheaply and without decoding.

        `cells` holds each column's B cells: locations, bytes, arrays, lists of those, or None; for
        `pixels`, one `(B, *shape)` array, masked where values are missing. `rows` are their row
        numbers in the table, which key the cache. `draws` is `(B, self.draws)` in [0, 1).
        """
        return MediaBatch(self, cells, np.asarray(rows), Choices(self.augmentations, draws))

    def _check_augmentations(self) -> None:
        if self.augmentations.steps and not self.rasters:
            raise SchemaError("augment needs an Image, Mask, Depth or Flow column in the batch.")
        for crop in self.augmentations.crops[-1:]:
            for name, kind in self.rasters.items():
                if crop.varies_size and kind.size is None:
                    raise SchemaError(f"{type(crop).__name__} needs a size on column {name!r}.")

    def _plain_cut(self) -> tuple[tuple[int, int], int] | None:
        """A crop that only copies pixels from one image is made for many rows at once."""
        cut = self.augmentations.plain_cut()
        if cut is None or len(self.rasters) != 1:
            return None
        (kind,) = self.rasters.values()
        return cut if not kind.renderer.labels and kind.renderer.geometry.keeps(cut[0]) else None

    def takes_stack(self, name: str, stack: Values) -> bool:
        """Whether these pixels of a column need no work for each row."""
        renderer, size = self.rasters[name].renderer, stack.shape[1:3]
        if self.cut is not None:
            (rows, columns), margin = self.cut
            unmoved = rows <= size[0] + 2 * margin and columns <= size[1] + 2 * margin
        else:
            sizes = [size, size[::-1]] if self.augmentations.transposes else [size]
            unmoved = not self.augmentations.crops and all(map(renderer.geometry.keeps, sizes))
        return unmoved and renderer.takes_stack(stack)

    def _sized_pixels_vary(self) -> bool:
        if not all(crop.draws == 0 for crop in self.augmentations.crops):
            return True
        geometries = (kind.renderer.geometry for kind in self.rasters.values())
        lopsided = any(geometry != geometry.transposed() for geometry in geometries)
        # Where crops count in one column's pixels, the others cannot be decoded without it.
        crops_several = bool(self.augmentations.crops) and len(self.rasters) > 1
        turns = self.augmentations.transposes and (lopsided or bool(self.augmentations.crops))
        return crops_several or turns
