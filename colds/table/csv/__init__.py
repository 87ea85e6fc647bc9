"""Delimited text, read exactly.

`stream` gives a file's text as UTF-8, `layout` finds its header, and `chunks` cuts the rest on
record ends. A chunk that `marks` proves regular goes straight to Polars (`typed`). Any other is
first rewritten, record by record, by `repair`. `dialect` is the grammar that all of them follow.
"""

from colds.table.csv.dialect import read_lines
from colds.table.csv.layout import header_key
from colds.table.csv.reader import CsvReader

__all__ = ["CsvReader", "header_key", "read_lines"]
