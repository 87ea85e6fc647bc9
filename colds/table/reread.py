"""Whether a schema gets the same values from a query that read its files without one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import polars as pl

from colds.errors import DataError, SchemaError, Skips
from colds.schema.schema import Schema
from colds.table.match import match
from colds.table.sources import Table, open_table
from colds.table.stream import typed_frames


def require_same_reading(
    inferred: Table, scanned: Callable[[Table], pl.LazyFrame], schema: Schema
) -> None:
    """Inferred types may have made 1.1 of the label `1.10`, or of a number that means 1,100."""
    texts = [part for part in inferred.parts if part.reader.text]
    if len(texts) < len(inferred.parts):
        return
    fields = match(schema, texts[0].reader).fields
    names = [name for name in fields if _in_doubt(inferred, schema, name, fields[name])]
    if not names:
        return
    read = Schema({name: schema[name] for name in fields}, **schema.csv.options())
    try:
        declared, guessed = (
            _digests(open_table(source, read, texts[0].origin.root), names)
            for source in ([part.reader.location for part in texts], scanned(inferred))
        )
    except DataError:
        return  # the schema does not describe these files, or reading them will say what is wrong
    for name in names:
        if declared[name] != guessed[name]:
            raise SchemaError(
                f"This query read {texts[0].path} without a schema, and got other values or rows "
                f"for column {name!r} than this schema reads there. Give colds.scan(file, schema) "
                "to split, folds, windows or sql, in place of the file."
            )


def _in_doubt(inferred: Table, schema: Schema, name: str, fields: tuple[str, ...]) -> bool:
    own = inferred.schema.csv.options()
    if any(own.get(key) != value for key, value in schema.csv.options().items() if key != "na"):
        return True
    if schema[name].stored.element.cell_dtype().is_numeric():
        return False
    types = {getattr(inferred.schema.columns.get(field), "dtype", None) for field in fields}
    return not types <= {"string", "int64"}


def _digests(table: Table, names: list[str]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for frame in typed_frames(table, names, Skips()):
        for name in names:
            values = frame.get_column(name).alias("")
            if table.schema[name].repetitive and values.dtype == pl.String:
                # A class is found under either spelling of its value.
                values = values.str.to_lowercase().str.replace(r"\.0+$", "")
            sums[name] = (sums[name] + len(values) + int(values.hash().sum())) % 2**64
    return sums
