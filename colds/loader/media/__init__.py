"""Media cells to the arrays of a batch.

`columns` holds what a Loader's batches share. A `batch` takes each row from the `cache`, from the
table's own pixels, or from a `group` of files that are read and decoded together, and writes it to
one of the `outputs`.
"""

from colds.loader.media.cells import listed, name_of
from colds.loader.media.columns import MediaColumns

__all__ = ["MediaColumns", "listed", "name_of"]
