"""One media column of one batch, while its rows arrive."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from colds.errors import DataError
from colds.loader.media.buffers import Allocate
from colds.media.orientation import TRANSPOSE
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.kinds.raster import Raster

if TYPE_CHECKING:
    from colds.media.render import Form

Describe = Callable[[int], str]  # the file of a row of the batch
Depths = dict[str, np.dtype[Any]]  # by column, as earlier batches had them


class RasterOutput:
    """Rows are written straight into the batch, whose shape the first of them sets."""

    def __init__(self, name: str, kind: Raster, size: int, empty: Allocate) -> None:
        self._name, self._kind, self._size, self._empty = name, kind, size, empty
        self._renderer = kind.renderer
        self._lock = threading.Lock()
        self._forms: dict[Form, int] = {}  # each with the first row that has it
        self._values: Values | None = None
        self._valid: Values | None = None
        self._written: list[Values] = []

    def write(self, places: Values, stack: Values, orientations: Values | None) -> None:
        """Put sized pixels at ascending places. With orientations, `stack` is spoiled."""
        transposed = False
        if orientations is not None and stack.shape[-3] != stack.shape[-2]:
            turned = (orientations & TRANSPOSE) != 0
            transposed = bool(turned[0])
            if (turned != transposed).any():
                for some in (turned, ~turned):
                    self.write(places[some], stack[some], orientations[some])
                return
        first, count = int(places[0]), len(places)
        form = self._renderer.form(stack.shape[1:], stack.dtype, transposed)
        sort = form[0], self._renderer.unit(stack.dtype)
        with self._lock:
            self._forms[sort] = min(first, self._forms.get(sort, first))
            if len(self._forms) > 1:
                return
            if self._values is None:
                self._allocate(form)
        values, valid = self._values, self._valid
        assert values is not None
        if places[-1] - first == count - 1:
            span = slice(first, first + count)
            self._renderer.write(
                stack, orientations, values[span], None if valid is None else valid[span]
            )
        else:
            some_values = np.empty_like(values[:count])
            some_valid = None if valid is None else np.empty_like(valid[:count])
            self._renderer.write(stack, orientations, some_values, some_valid)
            values[places] = some_values
            if valid is not None:
                valid[places] = some_valid
        self._written.append(places)

    def arrays(
        self, failed: Collection[int], describe: Describe, depths: Depths | None
    ) -> dict[str, Values]:
        if len(self._forms) > 1:
            raise _unequal(self._name, self._forms, describe, self._hint())
        for (_, dtype), place in self._forms.items():
            if depths is not None and depths.setdefault(self._name, dtype) != dtype:
                raise DataError(
                    f"gives {dtype}, but other files give {depths[self._name]}. "
                    + self._renderer.mixed_hint,
                    path=describe(place),
                    column=self._name,
                )
        if self._values is None:
            self._allocate(self._renderer.blank_form())
        values, valid = self._values, self._valid
        assert values is not None
        present = np.ones(self._size, bool)
        if sum(map(len, self._written)) < self._size:
            present = np.isin(np.arange(self._size), np.concatenate([[], *self._written]))
            absent = ~present
            values[absent] = np.nan if values.dtype.kind == "f" and not self._kind.valid else 0
            values[list(failed)] = 0
            if valid is not None:
                valid[absent] = False
        arrays = {self._name: values}
        if self._kind.valid:
            arrays[f"{self._name}_valid"] = present if valid is None else valid
        return arrays

    def _allocate(self, form: Form) -> None:
        shape, dtype = form
        self._values = self._empty((self._size, *shape), dtype)
        if self._renderer.marks_pixels:
            self._valid = np.empty((self._size, *self._renderer.valid_shape(shape)), bool)

    def _hint(self) -> str:
        shapes = {shape for shape, _ in self._forms}
        if len(shapes) == 1:
            return self._renderer.mixed_hint
        if len({shape[:-3] for shape in shapes}) > 1:
            return "Sequences in one batch need the same number of files."
        return "Give the column a size=(height, width), or use batches of one."


def collate(name: str, kind: Media, rows: list[Any], describe: Describe) -> dict[str, Values]:
    """The arrays of a kind that decodes whole files, some of which pad rows to one shape."""
    forms: dict[Form, int] = {}
    for place, row in enumerate(rows):
        if isinstance(row, np.ndarray):
            forms.setdefault((row.shape, row.dtype), place)
    try:
        return kind.collate(name, rows)
    except ValueError:
        if len({shape for shape, _ in forms}) < 2:
            raise
        hint = "Decode them to one shape, or use batches of one."
        raise _unequal(name, forms, describe, hint) from None


def _unequal(name: str, forms: dict[Form, int], describe: Describe, hint: str) -> DataError:
    (one, first), (other, second), *_ = sorted(forms.items(), key=lambda item: item[1])
    return DataError(
        f"gives {other[1]} of shape {other[0]}, but {describe(first)} in the same batch gives "
        f"{one[1]} of shape {one[0]}. {hint}",
        path=describe(second),
        column=name,
    )
