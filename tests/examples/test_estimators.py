import numpy as np

import colds
from examples import estimators
from tests.examples.reference import close, same, text_rows


def test_frames_hold_named_features_scaled_by_the_training_file(data):
    paths = data / "adult/adult.data", data / "adult/adult.test"
    train, test = (text_rows(path, 15) for path in paths)
    tables = [colds.scan(path, estimators.ADULT) for path in paths]
    X, y = estimators.frames(tables[1], estimators.SCHEMA.fit(tables[0]))
    ages = train[:, 0].astype(float)
    close(X["age"].to_numpy(), (test[:, 0].astype(float) - ages.mean()) / ages.std())
    for occupation in np.setdiff1d(train[:, 6], "?"):
        same(X[f"occupation={occupation}"].to_numpy(), test[:, 6] == occupation, "float32")
    same(y.to_numpy(), test[:, 14] == ">50K.")


def test_scikit_learn_gets_the_names(data):
    accuracy, weights = estimators.logistic_regression(
        data / "adult/adult.data", data / "adult/adult.test"
    )
    assert accuracy > 0.84  # always answering "no" gets 0.76
    assert len(weights) == 5 + 8 + 7 + 14 + 6
    assert weights["capital_gain"] > 1 > 0 > weights["marital_status=Never-married"]
