"""SQL text as colds hands it to Polars."""

from __future__ import annotations

import re

# Quoted text, comments and names are matched so that the numbers inside them are not.
_TOKEN = re.compile(
    r"""
      '[^']*' | "[^"]*" | `[^`]*` | \$(\w*)\$.*?\$\1\$ | --[^\n]* | /\*.*?\*/
    | [eE]'(?:\\.|[^'\\])*' | [^\W\d]\w*
    | [\d_]*\.?[\d_]*\d\.?[eE][+-]?\d+
    | (?P<decimal> \d[\d_]*\.[\d_]* | \.\d[\d_]* )
    | \d\w*
    """,
    re.VERBOSE | re.DOTALL,
)


def with_float_literals(query: str) -> str:
    """Write `255.0` as `255.0e0`.

    Polars reads the first as a Decimal, so that `1 / 255.0` is cut to six places and reaches NumPy
    as an object.
    """
    return _TOKEN.sub(lambda token: token[0] + ("e0" if token["decimal"] else ""), query)
