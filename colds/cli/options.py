"""The arguments that several commands take, and what they mean."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import colds
from colds.cli.terminal import note
from colds.errors import DataError, SchemaError, logger, nearest

if TYPE_CHECKING:
    from colds.schema.schema import Schema

_AUGMENTATIONS = ("RandomFlip", "RandomRotate90", "RandomCrop", "RandomResizedCrop", "CenterCrop")

Sources = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE", help="A file, folder, glob, pack or URL. Several stack."),
]
SchemaName = Annotated[
    str | None,
    typer.Option(
        "-s",
        "--schema",
        metavar="FILE",
        help="A TOML file, a pack or a ready schema's name. Default: a pack's own, or inferred.",
    ),
]
Root = Annotated[
    str | None,
    typer.Option(metavar="FOLDER", help="Where relative paths start. Default: the table's folder."),
]
MaxErrors = Annotated[int, typer.Option(min=0, metavar="N", help="Skip up to N bad rows.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Augment = Annotated[
    list[str] | None,
    typer.Option(
        "-a",
        "--augment",
        metavar="CALL",
        help="As in Python: -a RandomFlip -a 'RandomCrop(0.8)'. May be repeated.",
    ),
]


def local_output(out: str) -> Path:
    from colds import files

    if files.is_url(out):
        raise SchemaError(f"{files.display(out)}: this command writes a local file.")
    path = Path(out).expanduser()
    if path.is_dir():
        raise SchemaError(f"{out} is a folder. Name the file to write.")
    return path


def is_pack(source: str) -> bool:
    from colds.files.packs import pack_schema_text

    return pack_schema_text(source) is not None


def schema_for(sources: list[str], name: str | None, root: str | None) -> Schema:
    """The one that `-s` names, a pack's own, or else an inferred one."""
    if name is not None or is_pack(sources[0]):
        return colds.Schema.load(sources[0] if name is None else name)
    # The command that follows reports bad rows, or skips as many as it may.
    with unlogged(), naming_csv_options():
        schema = colds.infer(sources, root=root, max_errors=sys.maxsize)
    note("No -s was given, so the schema is inferred; `colds infer` shows it.")
    return schema


@contextmanager
def unlogged() -> Iterator[None]:
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = False


@contextmanager
def naming_csv_options() -> Iterator[None]:
    """Messages name an option as Python spells it."""
    try:
        yield
    except DataError as error:
        if error.line is not None and "=" in error.reason:
            error.add_note("To set a CSV option: colds infer SOURCE --csv OPTION=VALUE -o FILE")
        raise


def augmentations(calls: list[str] | None) -> list[Any]:
    return [_augmentation(text) for text in calls or ()]


def _augmentation(text: str) -> Any:
    """Only the five names and literal arguments: nothing is run."""
    name, bracket, rest = text.strip().partition("(")
    if name not in _AUGMENTATIONS:
        hint = nearest(name, _AUGMENTATIONS) or f" They are: {', '.join(_AUGMENTATIONS)}."
        raise SchemaError(f"There is no augmentation {name!r}.{hint}")
    try:
        match ast.parse(f"f({rest if bracket else ')'}", mode="eval").body:
            case ast.Call(ast.Name(), args, keywords):
                options = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
                return getattr(colds, name)(*map(ast.literal_eval, args), **options)
        problem = "it is not one call"
    except (SyntaxError, ValueError):
        problem = "its arguments must be plain numbers"
    except TypeError as error:
        problem = str(error).replace(".__init__", "")
    raise SchemaError(f"-a {text!r}: {problem}. An example: -a 'RandomCrop(224, padding=4)'.")
