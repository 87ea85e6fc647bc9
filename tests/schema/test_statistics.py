import statistics
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colds.schema.statistics import Moments


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=12))
def test_moments_are_exact_for_any_floats(values):
    moments = Moments()
    moments.add(np.array(values[:-1]))
    moments.add_repeated(values[-1], 1)
    assert moments.mean == float(sum(map(Fraction, values)) / len(values))
    assert moments.deviation == pytest.approx(statistics.pstdev(values), rel=1e-15, abs=1e-320)


def test_full_chunks_of_the_largest_limbs_are_exact():
    values = np.random.default_rng(0).uniform(-1, -0.999, 20_000)
    moments = Moments()
    moments.add(values)
    assert Fraction(moments.squares, 4**1074) == sum(Fraction(value) ** 2 for value in values)
