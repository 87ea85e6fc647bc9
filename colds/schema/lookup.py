"""From texts to their codes, several times faster than a cast to Enum."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

Values = npt.NDArray[Any]

FEW_CELLS = 1000  # Python is quicker than a Polars query up to here
_MOST_IN_A_DICT = 20_000
_LEAST_SLOT_BITS = 12
_NONE = np.empty(0, np.intp)


class Lookup:
    """Texts count as equal if their 64-bit hashes are. No hash is ever stored."""

    def __init__(self, texts: pl.Series, codes: Values) -> None:
        """The texts are distinct, and one may be null."""
        self.texts, self.codes = texts, codes

    def find(self, cells: pl.Series) -> tuple[Values, Values]:
        """Each cell's code, and the places of the cells that have none."""
        if not len(self.texts):
            return np.zeros(len(cells), self.codes.dtype), np.arange(len(cells))
        if len(cells) <= FEW_CELLS and len(self.texts) <= _MOST_IN_A_DICT:
            places = [self._places.get(cell, -1) for cell in cells.to_list()]
            unknown = np.flatnonzero(np.less(places, 0)) if -1 in places else _NONE
            return self.codes.take(places), unknown
        seed, keys, codes = self._table
        hashes = cells.hash(seed).to_numpy()
        slots = _slots(hashes, len(keys))
        waiting, lost = np.flatnonzero(keys.take(slots, mode="wrap") != hashes), [_NONE]
        while len(waiting):
            vacant = keys.take(slots[waiting], mode="wrap") == 0
            lost.append(waiting[vacant])
            waiting = waiting[~vacant]
            slots[waiting] += 1
            waiting = waiting[keys.take(slots[waiting], mode="wrap") != hashes[waiting]]
        return codes.take(slots, mode="wrap"), np.concatenate(lost)

    @cached_property
    def _places(self) -> dict[str | None, int]:
        return {text: place for place, text in enumerate(self.texts.to_list())}

    @cached_property
    def _table(self) -> tuple[int, Values, Values]:
        """A hash table with linear probing, under a seed that tells all texts apart."""
        size = 1 << max(_LEAST_SLOT_BITS, (2 * len(self.texts)).bit_length())
        for seed in itertools.count():
            keys, table = np.zeros(size, np.uint64), np.zeros(size, self.codes.dtype)
            hashes, codes = self.texts.hash(seed).to_numpy(), self.codes
            slots = _slots(hashes, size)
            while len(slots):
                keys[slots] = np.where((taken := keys[slots]) == 0, hashes, taken)
                placed = keys[slots] == hashes
                table[slots[placed]] = codes[placed]
                rest = np.flatnonzero(~placed)
                hashes, codes, slots = hashes[rest], codes[rest], (slots[rest] + 1) % size
            if np.count_nonzero(keys) == len(self.texts):
                break
        return seed, keys, table


def _slots(hashes: Values, size: int) -> Values:
    return (hashes >> np.uint64(65 - size.bit_length())).view(np.int64)
