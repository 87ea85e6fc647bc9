"""Files of any format: `.npy`, or whatever a function decodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from colds.errors import ColdsError, DataError, SchemaError, show
from colds.media.formats.arrays import read_npy
from colds.schema.kinds.base import Values, register
from colds.schema.kinds.media import Media
from colds.schema.options import UNCHECKED

_NUMBERS = "biufc"


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class File(Media):
    """One array of numbers for each file."""

    type_name: ClassVar[str] = "file"

    decode: Callable[[bytes], Any] | None = field(default=None, metadata=UNCHECKED)
    shape: tuple[Annotated[int, Meta(ge=1)], ...] | None = None  # None: the files' own
    dtype: str | None = None

    def __post_init__(self) -> None:
        if self.shape is not None and np.ndim(self.shape) == 0:
            self._set("shape", (self.shape,))
        super().__post_init__()
        if self.decode is not None and not callable(self.decode):
            raise SchemaError(f"decode is a function of a file's bytes, not {show(self.decode)}.")
        if (
            self.dtype is not None
            and np.dtype(np.sctypeDict.get(self.dtype, str)).kind not in _NUMBERS
        ):
            raise SchemaError(
                f'dtype names a type of numbers, such as "float32", not {self.dtype!r}.'
            )
        if self.valid and None in (self.shape, self.dtype):
            raise SchemaError("valid needs shape and dtype, for the zeros that stand for no file.")

    def decode_file(self, content: bytes | Values) -> Values:
        values = content if isinstance(content, np.ndarray) else self._decoded(content)
        if values.dtype.kind not in _NUMBERS:
            raise DataError(f"decodes to {values.dtype} values, and a batch needs numbers.")
        if self.shape not in (None, values.shape):
            raise DataError(f"has the shape {values.shape}, but the schema says {self.shape}.")
        return _cast(values, np.dtype(self.dtype or values.dtype.newbyteorder("=")))

    def _decoded(self, content: bytes) -> Values:
        try:
            return np.asarray((self.decode or _read_npy)(content))
        except ColdsError:
            raise
        except Exception as error:
            # Decoders raise what they like; as a DataError it names the file and can be skipped.
            raise DataError(f"cannot be decoded ({type(error).__name__}: {error}).") from error

    def collate(self, name: str, rows: Sequence[Values | None]) -> dict[str, Values]:
        arrays = super().collate(name, rows)
        if self.shape is not None and all(row is None for row in rows):
            arrays[name] = np.zeros((len(rows), *self.shape), self.dtype)
        return arrays


def _read_npy(content: bytes) -> Values:
    if not content.startswith(np.lib.format.MAGIC_PREFIX):
        raise DataError("is not a .npy file. For other formats, .npz too, pass File(decode=...).")
    return read_npy(bytearray(content))  # a copy, so that it is writable


def _cast(values: Values, dtype: np.dtype[Any]) -> Values:
    """Floats may be rounded; no value may wrap, overflow or lose its fraction."""
    if values.dtype == dtype:
        return values
    if values.dtype.kind == "c" and dtype.kind != "c":
        raise DataError(f"holds complex numbers, which {dtype} cannot.")
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
    changed = np.isfinite(values) != np.isfinite(cast) if dtype.kind in "fc" else cast != values
    if changed.any():
        raise DataError(f"holds {values[changed][0]}, which {dtype} cannot. Declare a wider dtype.")
    return cast
