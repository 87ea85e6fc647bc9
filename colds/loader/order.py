"""The row, and the random numbers, at each position of each epoch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from colds.loader.weights import WeightedRows
from colds.schema.kinds.base import Values
from colds.seeding import permutation, stream_key, uniforms


class Order:
    """Every answer is a pure function of the seed, the epoch and the position."""

    def __init__(self, rows: int, seed: int, shuffle: bool, weights: Values | None) -> None:
        self._rows, self._seed, self._shuffle = rows, seed, shuffle
        self._weighted = None if weights is None else WeightedRows(weights)
        self._shuffled: tuple[int, Values] | None = None

    def rows(self, epoch: int, positions: Values) -> Values:
        return np.concatenate([self._rows_in(*each) for each in self._by_epoch(epoch, positions)])

    def draws(self, epoch: int, positions: Values, count: int) -> Values:
        """`count` uniform numbers for each position."""
        if not count:
            return np.empty((len(positions), 0))
        return np.concatenate([
            uniforms(stream_key(self._seed, "augment", number), within, count)
            for number, within in self._by_epoch(epoch, positions)
        ])  # fmt: skip

    def generator(self, epoch: int, position: int) -> np.random.Generator:
        later, within = divmod(position, self._rows)
        return np.random.default_rng(stream_key(self._seed, "transform", epoch + later, within))

    def _by_epoch(self, epoch: int, positions: Values) -> Iterator[tuple[int, Values]]:
        """Positions ascend; those past the end belong to later epochs."""
        if positions[-1] < self._rows:
            yield epoch, positions
            return
        later, within = np.divmod(positions, self._rows)
        for number in np.unique(later).tolist():
            yield epoch + number, within[later == number]

    def _rows_in(self, epoch: int, positions: Values) -> Values:
        if self._weighted is not None:
            chance = uniforms(stream_key(self._seed, "weights", epoch), positions)[:, 0]
            return self._weighted.rows(chance)
        if not self._shuffle:
            return positions
        shuffled = self._shuffled
        if shuffled is None or shuffled[0] != epoch:
            shuffled = self._shuffled = None  # let go of one epoch's order before making the next
            order = permutation(stream_key(self._seed, "shuffle", epoch), self._rows)
            shuffled = self._shuffled = epoch, order.astype(np.min_scalar_type(self._rows))
        return shuffled[1][positions].astype(np.int64)
