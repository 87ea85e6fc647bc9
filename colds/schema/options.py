"""The base of everything that is configured by named options, in Python and in TOML alike."""

from __future__ import annotations

import dataclasses
import os
import typing
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, Self

import msgspec

from colds.errors import SchemaError, nearest, show

# Field metadata for options whose annotation msgspec cannot check; their class does it.
UNCHECKED = {"checked": False}

Positive = Annotated[int, msgspec.Meta(ge=1)]


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Options:
    """Checks names and values against the dataclass fields, and turns lists into tuples.

    Subclasses are declared `@dataclass(frozen=True, kw_only=True, repr=False)`.
    """

    def __new__(cls, *_: Any, **options: Any) -> Self:
        known = _fields(cls)
        for name in options:
            if name not in known:
                hint = nearest(name, known) or f" It has: {', '.join(known)}."
                raise SchemaError(f"{cls.__name__} has no option {name!r}.{hint}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        fields = _fields(type(self))
        for name, value in self.options().items():
            if not fields[name].metadata.get("checked", True):
                continue
            if isinstance(value, set | frozenset):
                # Its own order differs from process to process, and so would class ids.
                value = sorted(value, key=lambda item: (isinstance(item, str), item))
            try:
                plain = msgspec.to_builtins(value, enc_hook=_plain)
                self._set(name, msgspec.convert(plain, _annotations(type(self))[name]))
            except (msgspec.ValidationError, TypeError) as error:
                raise SchemaError(
                    f"{type(self).__name__} cannot take {name}={show(value)}: {error}."
                ) from None

    def _set(self, name: str, value: Any) -> None:
        """For `__post_init__` alone: store the canonical form of an option."""
        object.__setattr__(self, name, value)

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, name)) for name, field in _fields(type(self)).items())
        return {
            field.name: value
            for field, value in values
            if type(value) is not type(field.default) or value != field.default
        }

    def replace(self, **options: Any) -> Self:
        return type(self)(**self.options() | options)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.options()), ()

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={show(value)}" for name, value in self.options().items())
        return f"{type(self).__name__}({shown})"


_fields: Callable[[type], dict[str, dataclasses.Field[Any]]] = cache(
    lambda cls: {field.name: field for field in dataclasses.fields(cls)}
)
_annotations: Callable[[type], dict[str, Any]] = cache(
    partial(typing.get_type_hints, include_extras=True)
)


def _plain(value: Any) -> Any:
    """NumPy values, Series and ranges are welcome for a list or a number, and paths for text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value) if isinstance(value, str) else list(value)
