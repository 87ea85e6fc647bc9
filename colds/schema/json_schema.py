"""The JSON Schema of schema files, for editors, made from the kinds' own options.

`python -m colds.schema.json_schema > colds/schemas/schema.json` renews the copy that ships.
"""

from __future__ import annotations

import dataclasses
import json
import typing
from typing import Any

import msgspec

from colds.schema.csv_options import CsvOptions
from colds.schema.kinds.column import DTYPES, Column
from colds.schema.options import Options
from colds.schema.toml import VERSION, known_kinds

Json = dict[str, Any]

_TEXT = {"type": "string"}
_COLOUR = {"type": ["string", "integer", "array"], "pattern": "^#[0-9a-fA-F]{6}$"}

# Options whose annotations hold Python objects, as a file spells them. Other such options, like
# a function, cannot be in a file.
_UNCHECKED = {"default": {}, "expr": _TEXT, "pixels": {"$ref": "#/definitions/array"}}

# What a kind accepts for a list or a word, besides the form that it stores.
_ONE_FOR_ALL = ("size", "resize", "shape", "mean", "std")
_OTHER_FORMS: dict[str, Json] = {
    "interpolation": {"enum": ["bilinear", "bicubic"]},
    "colors": {
        "type": ["array", "object"],
        "items": _COLOUR,
        "additionalProperties": {"type": "integer"},
    },
}


def json_schema() -> Json:
    """Draft 7, the latest that TOML editors agree on. It covers every kind registered so far."""
    kinds: dict[str, type[Options]] = {Column.type_name: Column}
    kinds |= sorted(known_kinds().items())
    types = {name: list(DTYPES) if kind is Column else [name] for name, kind in kinds.items()}
    type_name = {"enum": [name for names in types.values() for name in names]}
    definitions = {name: _table(kind, type={"enum": types[name]}) for name, kind in kinds.items()}
    by_type = [
        {
            "if": {"properties": {"type": {"enum": names}}, "required": ["type"]},
            "then": {"$ref": f"#/definitions/{name}"},
        }
        for name, names in types.items()
    ]
    column = {"type": "object", "properties": {"type": type_name}, "required": ["type"]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A colds schema",
        "type": "object",
        "properties": {
            "version": {"const": VERSION},
            "target": {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]},
            "csv": _table(CsvOptions),
            "columns": {
                "type": "object",
                "additionalProperties": {
                    "if": _TEXT,
                    "then": type_name,
                    "else": column | {"allOf": by_type},
                },
            },
        },
        "additionalProperties": False,
        "definitions": definitions,
    }


def _table(options: type[Options], **properties: Json) -> Json:
    annotations = typing.get_type_hints(options, include_extras=True)
    for field in dataclasses.fields(options):
        if field.metadata.get("checked", True):
            properties[field.name] = _option(field, annotations[field.name])
        elif field.name in _UNCHECKED:
            properties[field.name] = _UNCHECKED[field.name]
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _option(field: dataclasses.Field[Any], annotation: Any) -> Json:
    found = msgspec.json.schema(annotation)
    forms = [
        _draft_7(form, found.get("$defs", {}))
        for form in found.get("anyOf", [found])
        if form != {"type": "null"}  # TOML has none
    ]
    if field.name in _ONE_FOR_ALL:
        forms += [form["items"] for form in forms if "items" in form]
    if field.name in _OTHER_FORMS:
        forms.append(_OTHER_FORMS[field.name])
    option = forms[0] if len(forms) == 1 else {"anyOf": forms}
    return option if field.default in (None, ()) else option | {"default": field.default}


def _draft_7(form: Json, definitions: Json) -> Json:
    if "$ref" in form:
        table: Json = definitions[form["$ref"].rpartition("/")[2]]
        return table | {"additionalProperties": False}
    if "prefixItems" in form:
        form = dict(form)
        items = form.pop("prefixItems")
        form["items"] = items[0] if items.count(items[0]) == len(items) else items
    return form


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
