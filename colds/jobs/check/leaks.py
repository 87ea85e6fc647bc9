"""Rows and files that a table shares with an earlier one, as a test set may with training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from colds import files
from colds.errors import DataError
from colds.jobs.cells import file_kinds
from colds.jobs.check.rows import Rows
from colds.schema.kinds.base import Values
from colds.schema.kinds.raster import Raster
from colds.schema.schema import Schema

_ROW, _FILE, _PIXELS = "row", "file", "pixels"


class Leaks:
    """Is shown each table block by block, and keeps 8 bytes for each row and file."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._earlier: list[tuple[str, dict[str, Values]]] = []
        self._current: dict[str, list[Values]] = defaultdict(list)
        media = [name for name in schema if name in file_kinds(schema) or self._is_raster(name)]
        # Two scenes may well have the same mask, as when both are empty.
        self._compared = [name for name in media if not self._describes_another(name)] or media

    def _is_raster(self, name: str) -> bool:
        return isinstance(self._schema[name], Raster)

    def _describes_another(self, name: str) -> bool:
        kind = self._schema[name]
        return isinstance(kind, Raster) and kind.renderer.labels

    def add(self, rows: Rows, facts: Mapping[str, pl.DataFrame]) -> Iterator[DataError]:
        """A row that is shared whole is not listed again for its files."""
        whole = _row_digests(rows.frame, self._schema.batched, facts)
        listed = set()
        for table, row in self._shared(_ROW, whole):
            listed.add((table, row))
            yield DataError(f"this row is also in {table}.", **rows.place(row))
        for name in self._compared:
            if name in facts:
                form, found = _FILE, facts[name]
            elif name in rows.frame:
                pixels = rows.frame[name].to_frame("file").with_row_index("row").drop_nulls()
                form, found = _PIXELS, pixels.with_columns(digest=pl.col("file").hash())
            else:
                continue
            for table, index in self._shared(form, found["digest"]):
                row, file = found["row"][index], found["file"][index]
                if (table, row) not in listed:
                    what = repr(files.display(file)) if isinstance(file, str) else "this cell"
                    reason = f"the content of {what} is also in {table}."
                    yield DataError(reason, column=name, **rows.place(row))

    def end_table(self, name: str) -> None:
        digests = {form: np.sort(np.concatenate(parts)) for form, parts in self._current.items()}
        self._earlier.append((name, digests))
        self._current.clear()

    def _shared(self, form: str, digests: pl.Series) -> Iterator[tuple[str, int]]:
        known = digests.drop_nulls().to_numpy()
        places = digests.is_not_null().arg_true().to_numpy()
        self._current[form].append(known)
        for table, earlier in self._earlier:
            if len(seen := earlier.get(form, known[:0])):
                nearest = seen.take(np.searchsorted(seen, known), mode="clip")
                yield from ((table, place) for place in places[nearest == known].tolist())


def _row_digests(
    frame: pl.DataFrame, names: list[str], facts: Mapping[str, pl.DataFrame]
) -> pl.Series:
    """Files count by their content. Null for a row with a file that cannot be read."""
    columns, readable = [], pl.repeat(True, frame.height, eager=True)
    for name in (name for name in names if name in frame):
        if name not in facts:
            columns.append(frame[name])
            continue
        by_row = facts[name].group_by("row").agg("digest")
        digests = pl.Series(name, dtype=pl.UInt64).clear(frame.height)
        columns.append(digests.scatter(by_row["row"], by_row["digest"].hash()))
        readable &= columns[-1].is_not_null() | frame[name].is_null()
    if not columns:
        return pl.Series(dtype=pl.UInt64)
    return pl.DataFrame(columns).hash_rows().set(~readable, None)
