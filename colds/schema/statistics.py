"""Statistics of a numeric column that are exact, and so the same for any row order."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
import numpy.typing as npt
import polars as pl

_LIMB_BITS = 18
_CHUNK = 1 << 15  # so many products of limbs still add up exactly in a float64


class Moments:
    """Count, sum, sum of squares and extremes of the finite values."""

    def __init__(self) -> None:
        self.count = 0
        self.total = self.squares = Fraction(0)
        self.low, self.high = math.inf, -math.inf

    def add(self, values: npt.NDArray[np.float64]) -> None:
        for start in range(0, len(values), _CHUNK):
            self._add_chunk(values[start : start + _CHUNK])

    def add_repeated(self, value: float, count: int) -> None:
        if count:
            self.count += count
            self.total += Fraction(value) * count
            self.squares += Fraction(value) ** 2 * count
            self.low, self.high = min(self.low, value), max(self.high, value)

    def _add_chunk(self, values: npt.NDArray[np.float64]) -> None:
        """Split each mantissa into three small integers, and add those up for each exponent."""
        self.count += len(values)
        self.low = min(self.low, float(values.min()) + 0.0)
        self.high = max(self.high, float(values.max()) + 0.0)
        rest, exponents = np.frexp(values)
        lowest = int(exponents.min())
        bins = (exponents - lowest).astype(np.intp)
        limbs = []
        while rest.any():
            rest *= 1 << _LIMB_BITS
            limbs.append(np.trunc(rest))
            rest -= limbs[-1]

        def exact_sum(terms: npt.NDArray[np.float64], power: int, depth: int) -> Fraction:
            sums = np.bincount(bins, terms).tolist()
            whole = sum(int(part) << power * shift for shift, part in enumerate(sums) if part)
            return whole * Fraction(2) ** (power * lowest - depth * _LIMB_BITS)

        for i, limb in enumerate(limbs):
            self.total += exact_sum(limb, 1, i + 1)
            for j in range(i + 1):
                self.squares += exact_sum(limb * limbs[j], 2, i + j + 2) * (1 if i == j else 2)

    @property
    def mean(self) -> float:
        return float(self.total / self.count) if self.count else 0.0

    @property
    def deviation(self) -> float:
        """Of the population, as scikit-learn's StandardScaler has it."""
        if not self.count or self.low == self.high:
            return 0.0
        unit = Fraction(max(-self.low, self.high))  # keeps the variance within float's range
        variance = self.squares / self.count - (self.total / self.count) ** 2
        return math.sqrt(variance / unit**2) * float(unit)


class ColumnStatistics:
    """Learns the named options of a `Column`. Normalization counts the imputed cells too."""

    def __init__(self, names: list[str], impute: str | None, fill: float | None) -> None:
        self.names, self.impute, self.fill = names, impute, fill
        self.moments = Moments()
        self.missing = 0
        self.kept: list[pl.Series] = []

    def add(self, values: pl.Series) -> None:
        numbers = values.cast(pl.Float64).to_numpy()
        finite = np.isfinite(numbers)
        self.missing += int(np.isnan(numbers).sum())
        self.moments.add(numbers[finite])
        if self.impute == "median" and self.fill is None:
            self.kept.append(values.filter(finite))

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
