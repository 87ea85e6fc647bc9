"""Delimited text, read exactly.

`stream` gives a file's text as UTF-8, `start` finds its `layout`, and `chunks` cuts the rest on
record ends. In `blocks`, a chunk that `marks` proves regular goes straight to Polars (`typed`,
`wide`). Any other is first rewritten by `repair`, which reads one by one only the records that
`sieve` cannot vouch for. `dialect` is the grammar that all of them follow.
"""

from colds.table.csv.dialect import read_lines
from colds.table.csv.layout import header_key
from colds.table.csv.reader import CsvReader

__all__ = ["CsvReader", "header_key", "read_lines"]
