"""A folder of files as a table."""

from __future__ import annotations

import os
import re
import string
from dataclasses import dataclass

import polars as pl

from colds.errors import DataError, SchemaError, show
from colds.files import absolute, display, files_under

# Also formats that colds cannot decode: those are an error later, where skipping would lose rows.
_IMAGE_NAME = r"(?i)\.(jpe?g|jpe|jfif|png|tiff?|webp|bmp|p[bgpnf]m|gif|avif|hei[cf]|jp2|jxl|exr)$"
_SPLIT_NAME = re.compile(r"train(ing)?|val(id|idation)?|test(ing)?", re.IGNORECASE)
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*"}


def scan_folder(root: str | os.PathLike[str], /, **patterns: str) -> pl.LazyFrame:
    """The files under `root`, as absolute paths in natural order.

    Without patterns, each folder is a class, and the columns are `image` and `label`. A pattern
    such as `left="a/{id}_10.png"` gives a column of files and a text column for each field. Files
    whose fields agree share a row.
    """
    parsed = [_Pattern.parse(column, text) for column, text in patterns.items()]
    for pattern in parsed:
        for name in patterns.keys() & pattern.fields:
            raise SchemaError(f"{name!r} names both a pattern and a field; rename one.")
    folder = absolute(root).rstrip("/")
    names = files_under(folder)
    try:
        return (_paired(folder, names, parsed) if parsed else _classes(folder, names)).lazy()
    except UnicodeEncodeError as error:
        raise DataError(
            f"the name {error.object!r} is not UTF-8. Rename that file.", path=display(folder)
        ) from None


def _classes(folder: str, names: list[str]) -> pl.DataFrame:
    name = pl.col("name")
    images = pl.LazyFrame({"name": names}).filter(name.str.contains(_IMAGE_NAME))
    parts = name.str.splitn("/", 2).struct.rename_fields(["label", "rest"]).struct.unnest()
    table = images.select((f"{folder}/" + name).alias("image"), parts).collect()
    if table.is_empty():
        raise DataError(
            'there are no images here. For other files give a pattern: clip="{label}/*.wav".',
            path=display(folder),
        )
    if table["rest"].has_nulls():
        raise DataError(
            "lies in no class's folder. Move it, or say which files count, with a pattern such "
            'as image="{label}/*.jpg" or image="*.jpg".',
            path=display(table.filter(pl.col("rest").is_null())[0, "image"]),
        )
    labels = table["label"].unique()
    if all(map(_SPLIT_NAME.fullmatch, labels)):
        raise DataError(
            f"its folders, {show(sorted(labels))}, are splits and not classes. Scan one of "
            'them, or give a pattern such as image="{split}/{label}/*.jpg".',
            path=display(folder),
        )
    return table.drop("rest")


@dataclass(frozen=True)
class _Pattern:
    column: str
    text: str
    fields: list[str]
    regex: re.Pattern[str]
    fixed: int  # how many characters it spells out

    @classmethod
    def parse(cls, column: str, text: str) -> _Pattern:
        try:
            pieces = list(string.Formatter().parse(text.replace("\\", "/").removeprefix("./")))
        except (ValueError, AttributeError):
            raise SchemaError(
                f'{column}={show(text)} is not a pattern like "a/{{id}}.png".'
            ) from None
        fields: list[str] = []
        regex, fixed = "", 0
        for literal, field, spec, conversion in pieces:
            for piece in re.split(r"(\*\*/|\*)", literal):
                regex += _WILDCARDS.get(piece, re.escape(piece))
                fixed += 0 if piece in _WILDCARDS else len(piece)
            if field is None:
                continue
            if not field.isidentifier() or spec or conversion:
                raise SchemaError(f"{column}={text!r}: a field is a plain name, such as {{id}}.")
            regex += f"(?P={field})" if field in fields else f"(?P<{field}>[^/]+)"
            fields += [] if field in fields else [field]
        # Cameras write .JPG where people write .jpg.
        regex = re.sub(r"\\\.\w+$", lambda ending: f"(?i:{ending[0]})", regex)
        return cls(column, text, fields, re.compile(regex), fixed)


def _paired(folder: str, names: list[str], patterns: list[_Pattern]) -> pl.DataFrame:
    tables = _matches(folder, names, patterns)
    for pattern in patterns:
        if tables[pattern.column].is_empty():
            raise DataError(
                f"no file matches {pattern.column}={pattern.text!r}. Patterns start at this "
                f"folder, where one file is {names[0]!r}.",
                path=display(folder),
            )
    # The pattern with the most fields gives the rows; one with fewer is shared among them.
    leader, *others = sorted(patterns, key=lambda pattern: -len(pattern.fields))
    rows = tables[leader.column]
    for other in others:
        partners = tables[other.column]
        if not other.fields or not set(other.fields) <= set(leader.fields):
            raise SchemaError(
                f"{leader.text!r} and {other.text!r} cannot be paired: give them the same fields, "
                "such as {id}, or give one of them only some of the other's."
            )
        _require_single(partners, other)
        if len(other.fields) == len(leader.fields):
            _require_single(rows, leader)
        _require_partners(rows, leader, partners, other, other.fields)
        _require_partners(partners, other, rows, leader, other.fields)
        rows = rows.join(partners, on=other.fields, maintain_order="left")
    return rows.select(*tables, *leader.fields)


def _matches(folder: str, names: list[str], patterns: list[_Pattern]) -> dict[str, pl.DataFrame]:
    """Each pattern's files and fields. `a_mask.png` fits `{id}_mask.png` better than `{id}.png`."""
    found: dict[str, list[tuple[str, ...]]] = {pattern.column: [] for pattern in patterns}
    closest_first = sorted(patterns, key=lambda pattern: -pattern.fixed)
    for name in names:
        best = 0
        for pattern in closest_first:
            if pattern.fixed >= best and (match := pattern.regex.fullmatch(name)):
                found[pattern.column].append((f"{folder}/{name}", *match.groups()))
                best = pattern.fixed
    return {
        pattern.column: pl.DataFrame(
            found[pattern.column],
            schema=dict.fromkeys([pattern.column, *pattern.fields], pl.String),
            orient="row",
        )
        for pattern in patterns
    }


def _require_single(table: pl.DataFrame, pattern: _Pattern) -> None:
    twins = table.filter(pl.struct(pattern.fields).is_duplicated())
    if not twins.is_empty():
        fields = twins.select(pattern.fields).row(0, named=True)
        first, second = twins.filter(*(pl.col(k) == v for k, v in fields.items()))[
            :2, pattern.column
        ]
        raise DataError(
            f"{display(second)} also matches {pattern.text!r} with {fields}, so the two cannot be "
            "paired. Remove one, or tell them apart with another field.",
            path=display(first),
            column=pattern.column,
        )


def _require_partners(
    table: pl.DataFrame, pattern: _Pattern, partners: pl.DataFrame, other: _Pattern, on: list[str]
) -> None:
    alone = table.join(partners, on=on, how="anti", maintain_order="left")
    if not alone.is_empty():
        row = alone.row(0, named=True)
        expected = other.text.format_map({name: row.get(name, "*") for name in other.fields})
        more = f" ({alone.height - 1} more files lack theirs)" if alone.height > 1 else ""
        raise DataError(
            f"has no partner {expected!r}{more}. Add that file, or remove this one.",
            path=display(row[pattern.column]),
            column=other.column,
        )
