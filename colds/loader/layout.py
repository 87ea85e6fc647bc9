"""From encoded columns to the arrays of a batch, and what is yielded. Shared with `parse`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from colds import files
from colds.errors import SchemaError
from colds.schema.kinds.base import Values
from colds.schema.kinds.media import Media
from colds.schema.schema import Schema
from colds.table.encode import unencoded

Arrays = dict[str, Values]


class Layout:
    def __init__(self, schema: Schema, keep: Sequence[str] = ()) -> None:
        kinds = {name: schema[name] for name in schema.batched}
        self.media = {
            name: kind.for_loader() for name, kind in kinds.items() if isinstance(kind, Media)
        }
        self.files = [name for name, kind in self.media.items() if kind.stored is kind]
        self._tabular = {name: kind for name, kind in kinds.items() if name not in self.media}
        self._single_target = schema.target if isinstance(schema.target, str) else None
        self._target_keys = [
            key
            for name in schema.targets
            for key in (name, f"{name}_valid")
            if key == name or key not in {*kinds, *keep}  # a column may happen to be called so
        ]
        self._keys = [key for name in kinds for key in (name, f"{name}_valid")]
        self._kept: dict[str, tuple[str, bool]] = {}
        flags = {f"{name}_valid" for name, kind in kinds.items() if kind.valid}
        for name in keep:
            kind = schema.columns.get(name)
            is_path = isinstance(kind, Media) and kind.stored is kind
            key = f"{name}_path" if is_path else name
            if key in kinds or key in flags or key in self._kept:
                raise SchemaError(f"keep={name!r} would add {key!r}, which the batch already has.")
            self._kept[key] = (unencoded(name), is_path)

    def tabular(self, columns: Mapping[str, Any]) -> Arrays:
        """All arrays but those of media."""
        arrays = {}
        for name, kind in self._tabular.items():
            arrays[name] = np.ascontiguousarray(kind.to_batch(columns[name]))
            if kind.valid:
                arrays[f"{name}_valid"] = np.ascontiguousarray(columns[f"{name}_valid"])
        for key, (source, is_path) in self._kept.items():
            column = pl.Series(columns[source])
            arrays[key] = _paths(column) if is_path else _as_it_is(column)
        return arrays

    def with_media(self, tabular: Arrays, media: Arrays) -> Arrays:
        """Both together, in the schema's order."""
        for key in tabular.keys() & media.keys():
            raise SchemaError(f"{key!r} is a column, and also a media column's flag. Rename one.")
        arrays = tabular | media
        return {key: arrays[key] for key in self._keys if key in arrays} | arrays

    def split_target(self, arrays: dict[str, Any]) -> Any:
        """`(features, target)` or just `features`. Takes `arrays` over."""
        target = {key: arrays.pop(key) for key in self._target_keys if key in arrays}
        if not target:
            return arrays
        if len(target) == 1 and self._single_target in target:
            return arrays, target[self._single_target]
        return arrays, target


def _as_it_is(column: pl.Series) -> Values:
    if column.has_nulls() and column.dtype.is_integer():
        return np.array(column.to_list(), dtype=object)  # floats would round large ids
    return column.to_numpy(writable=True)


def _paths(cells: pl.Series) -> Values:
    def shown(cell: Any) -> Any:
        if isinstance(cell, list):
            return [shown(item) for item in cell]
        return files.display(cell) if isinstance(cell, str) else None

    return np.array(shown(cells.to_list()), dtype=object)


def pad_rows(arrays: Arrays, real: int, size: int) -> Arrays:
    """`size` rows: the first `real` ones, then zeros. `row_valid` tells them apart."""
    padded = {}
    for key, array in arrays.items():
        padded[key] = array
        if real < size:
            padded[key] = np.zeros((size, *array.shape[1:]), array.dtype)
            padded[key][:real] = array[:real]
            if array.dtype == object:
                padded[key][real:] = ""
    return padded | {"row_valid": np.arange(size) < real}
