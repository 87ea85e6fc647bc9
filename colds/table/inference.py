"""Types for the columns of text files, from every cell and without losing anything."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from colds.schema.cells import plain_numbers, trim
from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.base import Kind
from colds.schema.kinds.boolean import Bool
from colds.schema.kinds.column import Column
from colds.schema.schema import Schema
from colds.schema.times import to_times
from colds.table.formats.base import Block, Reader
from colds.table.shards import blocks_of, shape_of
from colds.threads import map_ordered, usable_cpus

Forms = npt.NDArray[np.uint16]


class Form(enum.IntFlag):
    """How a cell is spelled. A column has the union of its cells' forms."""

    EMPTY = enum.auto()
    INTEGER = enum.auto()
    LONG_INTEGER = enum.auto()  # past what a float64 holds exactly
    FRACTION = enum.auto()
    NOT_FINITE = enum.auto()  # nan or inf: a number only beside other numbers
    TRUTH = enum.auto()
    DATE = enum.auto()
    MOMENT = enum.auto()
    ZONED_MOMENT = enum.auto()
    TEXT = enum.auto()


_TYPES = (
    (Form.INTEGER | Form.LONG_INTEGER, "int64"),
    (Form.INTEGER | Form.FRACTION | Form.NOT_FINITE, "float64"),
    (Form.TRUTH, "bool"),
    (Form.DATE, "date"),
    (Form.DATE | Form.MOMENT, "datetime"),
    (Form.ZONED_MOMENT, "datetime"),
)
_USUAL = CsvOptions()
_CODE = r"^[+-]?0[0-9]|^\+[0-9]{7,}$"  # 007 and telephone numbers are not quantities
_DAY = r"^[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}"
_TIME = r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?"
_TIMES = {
    Form.DATE: f"{_DAY}$",
    Form.MOMENT: f"{_DAY}{_TIME}$",
    Form.ZONED_MOMENT: f"{_DAY}{_TIME}(Z|[+-][0-9]{{2}}:?[0-9]{{2}})$",
}


def type_name(forms: int) -> str:
    """The type that holds cells of all these forms."""
    seen = forms & ~Form.EMPTY
    if seen in (0, Form.NOT_FINITE):
        return "string"
    return next((name for allowed, name in _TYPES if seen | allowed == allowed), "string")


def forms_of(cells: pl.Series) -> Forms:
    """The form of each trimmed cell. Each test sees only the cells that earlier ones left."""
    forms = np.where(cells.is_null().to_numpy(), Form.EMPTY, Form.TEXT).astype(np.uint16)
    rows, rest = np.flatnonzero(forms == Form.TEXT), cells.drop_nulls()
    for test in (_integers, _fractions, _words):
        if len(rest):
            found = test(rest).fill_null(0).to_numpy().astype(np.uint16)
            forms[rows] = np.where(found, found, Form.TEXT)
            rows, rest = rows[found == 0], rest.filter(found == 0)
    return forms


def _first_of(cells: pl.Series, *cases: tuple[Any, Form]) -> pl.Series:
    forms = [pl.when(case).then(pl.lit(form.value, pl.UInt16)) for case, form in cases]
    return cells.to_frame().select(pl.coalesce(forms)).to_series()


def _integers(cells: pl.Series) -> pl.Series:
    values = cells.cast(pl.Int64, strict=False)
    exact = values.is_between(-(2**53), 2**53)
    return _first_of(
        cells,
        (cells.str.contains(_CODE), Form.TEXT),
        (exact, Form.INTEGER),
        (~exact, Form.LONG_INTEGER),
    )


def _fractions(cells: pl.Series) -> pl.Series:
    values = cells.cast(pl.Float64, strict=False)
    lost = (values == 0) & cells.str.contains(r"^[^eE]*[1-9]")
    return _first_of(
        cells,
        (lost | cells.str.contains(r"^[+-]?[0-9]+$"), Form.TEXT),
        (values.is_finite(), Form.FRACTION),
        (values.is_not_null() & ~cells.str.contains("[0-9]"), Form.NOT_FINITE),
    )


def _words(cells: pl.Series) -> pl.Series:
    cases = [(cells.str.contains("^(?i-u:true|false)$"), Form.TRUTH)]
    if cells.str.contains(_DAY).any():
        real = to_times(cells, pl.Datetime("us"), None).is_not_null()
        cases += [(real & cells.str.contains(pattern), form) for form, pattern in _TIMES.items()]
    return _first_of(cells, *cases)


def in_plain_notation(cells: pl.Series, csv: CsvOptions) -> pl.Series:
    """Numbers with a decimal point and no grouping. One in another notation is no number."""
    if csv.decimal == "." and not csv.thousands:
        return cells
    plain = plain_numbers(cells, csv)
    is_number = (text.cast(pl.Float64, strict=False).is_not_null() for text in (plain, cells))
    spelled = pl.when(next(is_number)).then(plain).when(next(is_number)).then(pl.lit("text"))
    return pl.select(spelled.otherwise(cells)).to_series()


def _blocks(readers: Sequence[Reader]) -> Iterator[Callable[[], Block]]:
    for _, alike in itertools.groupby(readers, shape_of):
        run = list(alike)
        yield from blocks_of(run, run[0].fields)


def column_types(readers: Sequence[Reader], csv: CsvOptions = _USUAL) -> Schema:
    """Columns in the order first seen. Records that are bad are left for the scan to report."""
    seen = dict.fromkeys((name for reader in readers for name in reader.fields), 0)

    def survey(read: Callable[[], Block]) -> dict[str, int]:
        block = read()
        text = {name for name in block.frame.columns if seen[name] & Form.TEXT}
        return _column_forms(block, text, csv)

    for found in map_ordered(survey, _blocks(readers), usable_cpus()):
        for name, forms in found.items():
            seen[name] |= forms
    kinds = {name: _kind(type_name(f), bool(f & Form.EMPTY)) for name, f in seen.items()}
    return Schema(kinds, **csv.options())


def _column_forms(block: Block, known_text: set[str], csv: CsvOptions) -> dict[str, int]:
    """Columns are judged end to end as one, so that 20,000 of them cost no more than a few."""

    def joined(columns: list[pl.Series]) -> pl.Series:
        cells = pl.concat(columns, rechunk=True).cast(pl.String).alias("")
        return cells if block.trimmed else trim(cells)

    found: dict[str, int] = {}
    height = block.frame.height
    if height and (text := [column for column in block.frame if column.name in known_text]):
        empty = np.logical_or.reduce(joined(text).is_null().to_numpy().reshape(-1, height), axis=1)
        found |= {c.name: Form.EMPTY.value * bool(e) for c, e in zip(text, empty, strict=True)}
    if height and (rest := [column for column in block.frame if column.name not in known_text]):
        cells = in_plain_notation(joined(rest), csv)
        forms = np.bitwise_or.reduce(forms_of(cells).reshape(-1, height), axis=1)
        found |= dict(zip((column.name for column in rest), forms.tolist(), strict=True))
    return found


@cache
def _kind(name: Any, nullable: bool) -> Kind:
    return Bool(nullable=nullable) if name == "bool" else Column(name, nullable=nullable)
