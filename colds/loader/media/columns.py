"""A loader's media columns, and what their batches share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from colds.errors import SchemaError
from colds.files.turns import Turns
from colds.loader.media.buffers import Allocate, Buffers
from colds.loader.media.cache import Budget, PictureCache, RowCache
from colds.loader.media.cells import listed
from colds.loader.media.outputs import Depths
from colds.media.augment import Augmentations, Choices
from colds.media.geometry import Geometry
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster

if TYPE_CHECKING:
    from colds.loader.media.batch import MediaBatch


class MediaColumns:
    """One per Loader, or per schema in `parse`. Safe to use from many threads."""

    def __init__(
        self,
        kinds: Mapping[str, Media],
        augment: Sequence[Any] = (),
        cache_bytes: int = 0,
        table_rows: int = 0,
    ) -> None:
        """With `table_rows`, the batches are one table's, and must agree in their bit depths."""
        self.kinds = dict(kinds)
        self.rasters = {name: kind for name, kind in kinds.items() if isinstance(kind, Raster)}
        self.renderers = {name: kind.renderer for name, kind in self.rasters.items()}
        self.augmentations = Augmentations(augment)
        self.draws = self.augmentations.draws  # uniform numbers that one row needs
        self._check_augmentations()
        self.cut = self._plain_cut()
        # Under a plain cut, images are first left whole.
        upright = {
            name: Geometry() if self.cut else renderer.geometry
            for name, renderer in self.renderers.items()
        }
        self.geometries = upright, {name: each.transposed() for name, each in upright.items()}
        in_files = {name for name, kind in self.rasters.items() if kind.stored is kind}
        labelled = len({self.renderers[name].labels for name in in_files}) > 1
        self.aligned = in_files if labelled else set()
        self.depths: Depths | None = {} if table_rows else None
        self.turns = Turns()
        self.buffers = {name: Buffers() for name in self.rasters}
        self.row_caches: dict[str, RowCache] = {}
        self.picture_cache: PictureCache | None = None
        if cache_bytes and self.cut is None and self._sized_pixels_vary():
            self.picture_cache = PictureCache(Budget(cache_bytes))
        elif cache_bytes:
            budget = Budget(cache_bytes)
            self.row_caches = {name: RowCache(budget, table_rows) for name in self.rasters}

    def start(
        self,
        cells: Mapping[str, Any],
        rows: Values,
        draws: Values,
        allocate: Allocate | None = None,
    ) -> MediaBatch:
        """Begin a batch, cheaply and without decoding.

        `cells` holds each column's B cells. `rows` are their row numbers in the table, which key
        the cache. `draws` is `(B, self.draws)` in [0, 1).
        """
        from colds.loader.media.batch import MediaBatch  # loads OpenCV

        cells = {name: listed(cells[name]) for name in self.kinds}
        choices = Choices(self.augmentations, draws)
        return MediaBatch(self, cells, np.asarray(rows), choices, allocate)

    def gives_one_shape(self, cells: Mapping[str, Any]) -> bool:
        """Whether these cells are sure to share a batch's shape."""
        return all(
            isinstance(kind, Raster)
            and (kind.size or isinstance(cells[name], np.ndarray))
            and (kind.size or not self.augmentations.transposes)
            and not any(isinstance(cell, list) for cell in cells[name])
            for name, kind in self.kinds.items()
        )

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
