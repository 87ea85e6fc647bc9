"""Kinds and schemas as TOML tables, and back."""

from __future__ import annotations

import importlib
import pkgutil
import tomllib
from collections.abc import Mapping
from typing import Any

import polars as pl
import tomli_w

from colds.errors import SchemaError, nearest, show
from colds.schema import kinds
from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.base import KINDS, Kind
from colds.schema.kinds.column import DTYPES, Column
from colds.schema.options import Options

VERSION = 1
_KEYS = ("version", "target", "csv", "columns")


def known_kinds() -> dict[str, type[Kind]]:
    for module in pkgutil.iter_modules(kinds.__path__):
        importlib.import_module(f"{kinds.__name__}.{module.name}")
    return KINDS


def to_kind(spec: Any) -> Kind:
    """A kind from itself, its type's name, or a table of `type` and options."""
    if isinstance(spec, Kind):
        return spec
    options = {"type": spec} if isinstance(spec, str) else spec
    if not isinstance(options, Mapping) or not isinstance(options.get("type"), str):
        raise SchemaError(
            f'expected a type such as "float32", a kind such as colds.Label(), or a table with a '
            f"type; got {show(spec)}."
        )
    options = dict(options)
    name = options.pop("type")
    if name in DTYPES:
        if options.setdefault("dtype", name) != name:
            raise SchemaError(f"type {name!r} and dtype {options['dtype']!r} disagree; keep type.")
        return Column(**options)
    if name not in KINDS and name not in known_kinds():
        names = [*DTYPES, *KINDS]
        hint = nearest(name, names) or f" The types are: {', '.join(names)}."
        raise SchemaError(f"there is no type {name!r}.{hint}")
    return KINDS[name](**options)


def read_document(text: str) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    """The columns, the target and the CSV options."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SchemaError(f"not valid TOML: {error}.") from None
    if not document:
        raise SchemaError("the file is empty; a schema lists its columns under [columns].")
    if not isinstance(document.get("version", VERSION), int):
        raise SchemaError(f"version is a number without quotes, as version = {VERSION}.")
    if document.get("version", VERSION) != VERSION:
        raise SchemaError(
            f"this is schema version {document['version']!r}, and this colds reads version "
            f"{VERSION}. Upgrade colds."
        )
    for key, value in document.items():
        if key not in _KEYS:
            hint = nearest(key, _KEYS) or " CSV options go under [csv], columns under [columns]."
            raise SchemaError(f"a schema has no key {key!r}.{hint}")
        if key in ("csv", "columns") and not isinstance(value, dict):
            raise SchemaError(f"{key} must be a table: [{key}].")
    return document.get("columns", {}), document.get("target"), document.get("csv", {})


def write_document(
    columns: Mapping[str, Kind],
    target: str | tuple[str, ...] | None,
    csv: CsvOptions,
    comments: Mapping[str, str],
) -> str:
    head = {"version": VERSION, "target": target, "csv": csv.options()}
    sections = [tomli_w.dumps({key: value for key, value in head.items() if value})]
    for name, kind in columns.items():
        options = kind.options()
        type_name = options.pop("dtype", kind.dtype) if isinstance(kind, Column) else kind.type_name
        table = {"type": type_name} | options
        lines = comments.get(name, "").splitlines()
        comment = "".join(f"# {line if line.isprintable() else repr(line)}\n" for line in lines)
        sections.append(comment + tomli_w.dumps({"columns": {name: _storable(name, table)}}))
    return "\n".join(sections)


def _storable(column: str, table: Mapping[Any, Any]) -> dict[str, Any]:
    stored = {}
    for option, value in table.items():
        if callable(value) or isinstance(value, pl.Expr | bytes):
            way_out = "Write it as SQL text." if option == "expr" else "Add it after loading."
            raise SchemaError(
                f"Column {column!r} cannot be saved: its {option} is a Python object. {way_out}"
            )
        value = value.options() if isinstance(value, Options) else value
        stored[str(option)] = _storable(column, value) if isinstance(value, Mapping) else value
    return stored
