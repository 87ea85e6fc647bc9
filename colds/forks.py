"""Polars' threads do not survive a fork, and a query in the child then waits for ever."""

from __future__ import annotations

import os
import sys

from colds.errors import ColdsError

_forked_with_polars = False


def refuse_forked() -> None:
    if _forked_with_polars:
        raise ColdsError(
            "This process was forked from one that had loaded Polars, which would hang here. "
            'Start processes with "spawn". A Loader has threads of its own: iterate it directly, '
            "without PyTorch's DataLoader."
        )


def _note_fork() -> None:
    global _forked_with_polars
    _forked_with_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
