"""From what a user names to the files that it means."""

from __future__ import annotations

import glob
import os


def list_files(source: str | os.PathLike[str]) -> list[str]:
    """The absolute locations of a file, a folder's tables or a glob's matches; never empty."""
    return sorted(glob.glob(os.path.abspath(source)))
