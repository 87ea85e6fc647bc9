"""The `colds` command. Each command imports what it needs, so that `--help` answers at once."""

from __future__ import annotations

import io
import logging
import sys
from typing import Annotated, NoReturn

import typer

from colds.cli import batches, check, demo, pack, sql, tables
from colds.cli.terminal import NoteHandler, emit, note, with_flags
from colds.errors import ColdsError, DataError, logger

BAD_DATA, WRONG_CALL = 1, 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0, 1 for bad data, 2 for a wrong call.",
)
for command in (
    demo.demo, tables.infer, tables.head, check.check, batches.preview, sql.sql, pack.pack,
    batches.bench,
):  # fmt: skip
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        emit(f"colds {version('colds')}")
        raise typer.Exit


@app.callback()
def _colds(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn a table, and the images or sounds that its cells name, into training batches."""


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = NoteHandler(logging.WARNING)
    logger.addHandler(handler)
    try:
        app(prog_name="colds")
    except ColdsError as error:
        _fail(error, str(error), BAD_DATA if isinstance(error, DataError) else WRONG_CALL)
    except OSError as error:
        _fail(error, str(error), WRONG_CALL)
    except Exception as error:
        from polars.exceptions import PolarsError

        if not isinstance(error, PolarsError):
            raise
        # A query can fail on a value, as in a cast. Its plan follows the first paragraph.
        _fail(error, str(error).partition("\n\n")[0], BAD_DATA)
    finally:
        logger.removeHandler(handler)
    sys.exit(0)


def _fail(error: Exception, message: str, status: int) -> NoReturn:
    note(with_flags(" ".join([f"error: {message}", *getattr(error, "__notes__", ())])))
    sys.exit(status)
