import pytest

from examples import estimators

pytestmark = pytest.mark.integration


def test_xgboost_gets_the_names(data):
    accuracy, gains = estimators.boosted_trees(data / "adult/adult.data", data / "adult/adult.test")
    assert accuracy > 0.86  # always answering "no" gets 0.76
    strongest = sorted(gains, key=gains.get)[-3:]
    assert set(strongest) == {"marital_status=Married-civ-spouse", "capital_gain", "education_num"}
