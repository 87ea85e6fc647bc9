"""The `colds` command. Each command imports what it needs, so that `--help` answers at once."""

from __future__ import annotations

import sys
from typing import NoReturn

import typer

from colds.cli import demo
from colds.errors import ColdsError, DataError

app = typer.Typer(
    help="Turn a table, and the images or sounds that its cells name, into training batches.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(demo.demo)


@app.callback()
def _options() -> None:
    pass


def main() -> NoReturn:
    try:
        app(prog_name="colds")
    except (ColdsError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, DataError) else 2)
    sys.exit(0)
