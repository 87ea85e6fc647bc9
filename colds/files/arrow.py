"""Hand files to PyArrow, and turn its complaints into DataErrors."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from colds.errors import DataError
from colds.files.locations import display, is_url
from colds.files.read import open_file


@contextmanager
def open_arrow(location: str, format_name: str) -> Iterator[Any]:
    """The file, for PyArrow to read inside the block."""
    with open_file(location) as file:
        try:
            # PyArrow's own file reads in parallel, and without the GIL.
            with file if is_url(location) else pa.OSFile(os.fsencode(location)) as source:
                yield source
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise DataError(
                f"is cut, damaged or not {format_name} ({str(error).strip().rstrip('.')}). "
                "Copy or write it again.",
                path=display(location),
            ) from None
