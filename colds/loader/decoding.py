"""One batch of rows that need work of their own: media, a transform, or both."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from colds import files
from colds.errors import ColdsError, DataError
from colds.loader.layout import Arrays, stack_rows
from colds.schema.kinds.base import Values

if TYPE_CHECKING:
    from colds.loader.batches import Batches
    from colds.loader.media_batch import MediaBatch

Transform = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any]]


class _MisfitError(Exception):
    """Rows that do not go together. Neither is the bad one, so neither may be skipped."""


class Decoding:
    def __init__(
        self, maker: Batches, epoch: int, positions: Values, rows: Values, stopped: threading.Event
    ) -> None:
        self.positions, self.stopped = positions, stopped
        self._maker, self._epoch, self._rows = maker, epoch, rows
        self._columns = maker.store.take(rows)
        self._failed: dict[int, DataError] = {}
        self._results: dict[int, Mapping[str, Any]] = {}
        self._media: list[MediaBatch] = []
        if maker.media is not None:
            self._draws = maker.order.draws(epoch, positions, maker.media.draws)
            # A transform may get rows of unequal size, so each is then a batch of its own.
            spans = (
                [slice(i, i + 1) for i in range(len(rows))] if maker.transform else [slice(None)]
            )
            self._media = [self._start(span, span) for span in spans]

    def _start(self, rows: slice, draws: slice) -> MediaBatch:
        assert self._maker.media is not None
        cells = {name: self._columns[name][rows] for name in self._maker.layout.media}
        return self._maker.media.start(cells, self._rows[rows], self._draws[draws])

    def fill(self, start: int, stop: int) -> None:
        began = time.perf_counter()
        if self._maker.transform is None:
            self._media[0].fill(start, stop)
        else:
            self._transform(self._maker.transform, start, stop)
        self._maker.pace.row_seconds = (time.perf_counter() - began) / (stop - start)

    def _transform(self, transform: Transform, start: int, stop: int) -> None:
        layout = self._maker.layout
        tabular = layout.tabular({key: each[start:stop] for key, each in self._columns.items()})
        for index in range(start, stop):
            if self.stopped.is_set():
                raise ColdsError("The Loader was closed.")
            row = {key: array[index - start] for key, array in tabular.items()}
            try:
                if self._media:
                    row = layout.with_media(row, self._media_of(index))
                rng = self._maker.order.generator(self._epoch, int(self.positions[index]))
                self._results[index] = transform(row, rng)
            except DataError as error:
                self._failed[index] = error
            except _MisfitError as misfit:
                raise misfit.args[0] from None
            except Exception as error:
                error.add_note(f"Raised by transform for row {self._rows[index]} of the table.")
                raise

    def _media_of(self, index: int) -> Arrays:
        media, self._media[index] = self._media[index], None  # type: ignore[call-overload]
        arrays = _only_row(media)
        try:
            self._require_one_depth(arrays, [index])
        except DataError as error:
            raise _MisfitError(error) from None
        for name, kind in self._maker.layout.media.items():
            if not kind.required and self._lacks_shape(name, index):
                arrays |= self._blanks(name, index, arrays)
        return arrays

    def _require_one_depth(self, arrays: Arrays, good: Sequence[int]) -> None:
        """A batch compares its own files; 8 and 16 bits may also meet in different batches."""
        assert self._maker.media is not None
        seen = self._maker.layout.media_dtypes
        for name, kind in self._maker.media.rasters.items():
            dtype, cells = arrays[name].dtype, self._columns[name]
            if (name in seen and seen[name] == dtype) or not isinstance(cells, pl.Series):
                continue
            missing = _missing(cells)
            index = next((index for index in good if not missing[index]), None)
            if index is not None and seen.setdefault(name, dtype) != dtype:
                raise DataError(
                    f"gives {dtype}, but other files give {seen[name]}. {kind.renderer.mixed_hint}",
                    path=files.display(file) if isinstance(file := cells[index], str) else None,
                    row=int(self._rows[index]),
                    column=name,
                )

    def _lacks_shape(self, name: str, index: int) -> bool:
        """Whether the cell is missing, and the schema does not say what shape it would have."""
        cells, kind = self._columns[name], self._maker.layout.media[name]
        if not isinstance(cells, pl.Series) or not _missing(cells[index : index + 1])[0]:
            return False
        return cells.dtype.is_nested() or getattr(kind, "size", None) is None

    def _blanks(self, name: str, index: int, own: Arrays) -> Arrays:
        """A missing cell takes the shape of the batch's first, as it does without a transform."""
        for other in np.flatnonzero(~_missing(pl.Series(self._columns[name]))).tolist():
            with suppress(DataError):
                model = _only_row(self._start(slice(other, other + 1), slice(index, index + 1)))
                keys = own.keys() & {name, f"{name}_valid"}
                return {key: np.full_like(model[key], own[key].flat[0])[()] for key in keys}
        return {}

    @property
    def _bad(self) -> dict[int, DataError]:
        return self._failed if self._maker.transform else self._media[0].errors

    @property
    def good(self) -> int:
        return len(self._rows) - len(self._bad)

    def errors(self) -> dict[int, DataError]:
        rows = self._rows.tolist()
        return {rows[index]: self._bad[index].at(row=rows[index]) for index in sorted(self._bad)}

    def arrays(self) -> Arrays:
        """The good rows."""
        if self._maker.transform:
            return stack_rows([self._results[index] for index in sorted(self._results)])
        layout = self._maker.layout
        arrays = layout.with_media(layout.tabular(self._columns), self._media[0].arrays())
        good = range(len(self._rows))
        self._require_one_depth(arrays, sorted({*good} - {*self._bad}) if self._bad else good)
        if self._bad:
            return {key: np.delete(array, list(self._bad), axis=0) for key, array in arrays.items()}
        return arrays


def _only_row(media: MediaBatch) -> Arrays:
    media.fill(0, 1)
    for error in media.errors.values():
        raise error
    try:
        return {key: array[0] for key, array in media.arrays().items()}
    except DataError as error:
        raise _MisfitError(error) from None


def _missing(cells: pl.Series) -> Values:
    """Pixels in the table are missing if any of them is."""
    if not isinstance(cells.dtype, pl.Array):
        return cells.is_null().to_numpy()
    gaps = cells.reshape((-1,)).is_null().to_numpy()
    return np.asarray(gaps.reshape(len(cells), -1).any(axis=1))
