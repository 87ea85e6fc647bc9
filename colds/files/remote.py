"""Objects at URLs."""

from __future__ import annotations


def exists(url: str) -> bool:
    raise NotImplementedError


def list_folder(url: str) -> list[str]:
    raise NotImplementedError


def glob(folder: str, pattern: str) -> list[str]:
    raise NotImplementedError
