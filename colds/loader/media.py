"""Decode the media columns of a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from colds.errors import DataError
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media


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
        raise NotImplementedError

    def start(
        self, cells: Mapping[str, pl.Series | Values | Sequence[Any]], rows: Values, draws: Values
    ) -> MediaBatch:
        """Begin a batch, cheaply and without decoding.

        `cells` holds each column's B cells: locations, bytes, arrays, lists of those, or None; for
        `pixels`, one `(B, *shape)` array. `rows` are their row numbers in the table, which key the
        cache. `draws` is `(B, self.draws)` in [0, 1).
        """
        raise NotImplementedError


class MediaBatch:
    errors: dict[int, DataError]  # by index in the batch; such a row's place in `arrays` is zeros

    def fill(self, start: int, stop: int) -> None:
        """Decode these rows. Threads call this at once on disjoint ranges. Bad data never raises."""
        raise NotImplementedError

    def arrays(self) -> dict[str, Values]:
        """After all rows are filled: each column's `(B, ...)` array, and its `<name>_valid`.

        Raises DataError, the same for any thread timing, if rows do not fit into one batch.
        """
        raise NotImplementedError
