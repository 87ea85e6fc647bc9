"""How a delimited text file is written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from colds.errors import SchemaError
from colds.schema.options import Options

Count = Annotated[int, Meta(ge=0)]
Character = Annotated[str, Meta(min_length=1, max_length=1)]
Spellings = tuple[str | int | float, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class CsvOptions(Options):
    header: bool = True
    separator: str | None = None  # None: a comma, or what the header shows
    quote: Annotated[str, Meta(max_length=1)] = '"'  # empty: quotes are ordinary text
    escape: Character | None = None
    comment: Annotated[str, Meta(min_length=1)] | None = None
    skip_rows: Count = 0
    skip_footer: Count = 0
    encoding: str | None = None  # None: UTF-8, or what a byte order mark says
    decimal: Literal[".", ","] = "."
    thousands: Character | None = None
    na: Spellings = ()
    short_rows: Literal["error", "pad"] = "error"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator not in (None, "whitespace") and len(self.separator or "") != 1:
            raise SchemaError(
                f'separator must be one character or "whitespace", not {self.separator!r}. '
                "Spaces round values are always ignored."
            )
        if not self.quote.isascii() or self.quote.isspace():
            raise SchemaError(f"quote must be a visible ASCII character, not {self.quote!r}.")
        if (self.separator or ",") in (self.quote, self.escape):
            raise SchemaError(f"separator cannot be {self.separator or ','!r}: that quotes.")
        for name in ("separator", "escape", "comment"):
            if {"\r", "\n"} & set(getattr(self, name) or ""):
                raise SchemaError(f"{name} cannot hold a line end.")
        if self.thousands and (self.thousands.isalnum() or self.thousands in "+-"):
            raise SchemaError(f"thousands cannot be {self.thousands!r}: numbers hold that.")
        if self.thousands == self.decimal:
            raise SchemaError(
                f"thousands and decimal are both {self.decimal!r}; set the two apart."
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise SchemaError(f"encoding {self.encoding!r} is not one that Python knows.") from None

    @property
    def has_plain_notation(self) -> bool:
        """Whether numbers are written with a decimal point and no grouping."""
        return self.decimal == "." and not self.thousands
