"""Statistics of a numeric column that are exact, and so the same for any row order."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
import numpy.typing as npt
import polars as pl

_LIMB_BITS = 20
_CHUNK = 1 << 13  # so many products of limbs still add up exactly in a float64
_FINEST = 1074  # every float is a whole multiple of 2 ** -1074


class Moments:
    """Count, sum, sum of squares and extremes of the finite values."""

    def __init__(self) -> None:
        self.count = 0
        self.total = self.squares = 0  # in the finest unit, and in its square
        self.low, self.high = math.inf, -math.inf

    def add(self, values: npt.NDArray[np.float64]) -> None:
        for start in range(0, len(values), _CHUNK):
            self._add_chunk(values[start : start + _CHUNK])

    def add_repeated(self, value: float, count: int) -> None:
        if count:
            whole = int(Fraction(value) * 2**_FINEST)
            self.count += count
            self.total += whole * count
            self.squares += whole**2 * count
            self.low, self.high = min(self.low, value), max(self.high, value)

    def _add_chunk(self, rest: npt.NDArray[np.float64]) -> None:
        """Cut the values into limbs: small integers times a power of two that all share."""
        low, high = float(rest.min()) + 0.0, float(rest.max()) + 0.0
        self.count += len(rest)
        self.low, self.high = min(self.low, low), max(self.high, high)
        largest, limbs, shifts = max(-low, high), [], []
        while largest:
            exponent = max(math.frexp(largest)[1] - _LIMB_BITS, -_FINEST)
            limbs.append(np.trunc(rest / 2.0**exponent))
            shifts.append(exponent + _FINEST)
            rest = rest - limbs[-1] * 2.0**exponent
            largest = float(np.abs(rest).max())
        for index, (limb, shift) in enumerate(zip(limbs, shifts, strict=True)):
            self.total += int(limb.sum()) << shift
            self.squares += int(limb.dot(limb)) << 2 * shift
            for other, other_shift in zip(limbs[:index], shifts, strict=False):
                self.squares += int(limb.dot(other)) << shift + other_shift + 1

    @property
    def mean(self) -> float:
        return self.total / (self.count << _FINEST) if self.count else 0.0

    @property
    def deviation(self) -> float:
        """Of the population, as scikit-learn's StandardScaler has it."""
        if not self.count or self.low == self.high:
            return 0.0
        unit = max(-self.low, self.high)  # keeps the variance within float's range
        divisor = (self.count * int(Fraction(unit) * 2**_FINEST)) ** 2
        return math.sqrt((self.squares * self.count - self.total**2) / divisor) * unit


class ColumnStatistics:
    """Learns the named options of a `Column`. Normalization counts the imputed cells too."""

    def __init__(self, names: list[str], impute: str | None, fill: float | None) -> None:
        self.names, self.impute, self.fill = names, impute, fill
        self.moments = Moments()
        self.missing = 0
        self.kept: list[pl.Series] = []

    def add(self, values: pl.Series) -> None:
        exact = values.cast(pl.Float64) if values.has_nulls() else values
        numbers = exact.to_numpy().astype(np.float64, copy=False)
        finite = np.isfinite(numbers)
        if not finite.all():
            self.missing += int(np.isnan(numbers).sum())
            numbers, values = numbers[finite], values.filter(finite)
        self.moments.add(numbers)
        if self.impute == "median" and self.fill is None:
            self.kept.append(values)

    def result(self) -> dict[str, float]:
        moments, fill = self.moments, self.fill
        if self.impute:
            if fill is None and self.impute == "median" and moments.count:
                fill = float(np.median(pl.concat(self.kept).cast(pl.Float64).to_numpy())) + 0.0
            fill = moments.mean if fill is None else fill
            moments.add_repeated(fill, self.missing)
        low, high = (moments.low, moments.high) if moments.count else (0.0, 0.0)
        found = {"mean": moments.mean, "std": moments.deviation, "min": low, "max": high}
        return {name: (found | {"fill": fill or 0.0})[name] for name in self.names}
