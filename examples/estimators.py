"""The census in scikit-learn and XGBoost, with each feature under its name.

python examples/estimators.py adult.data adult.test
"""

import sys

import colds

ADULT = colds.Schema.load("adult")
NUMBERS = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]
LABELS = ["workclass", "marital_status", "occupation", "relationship"]

# A one-hot column is called "occupation=Sales".
SCHEMA = (
    ADULT.select(NUMBERS, LABELS, "income")
    | {name: ADULT[name].replace(normalize="standard") for name in NUMBERS}
    | {name: ADULT[name].replace(one_hot=True) for name in LABELS}
)


def frames(table, schema):
    """Both libraries take Polars frames, and read the names from them."""
    X, y = colds.features(table, schema)
    return X.collect(), y.collect().to_series()


def train_and_test(model, train, test):
    """Fit the schema and the model on `train` alone; give the accuracy on `test`."""
    train, test = colds.scan(train, ADULT), colds.scan(test, ADULT)
    schema = SCHEMA.fit(train)
    return model.fit(*frames(train, schema)).score(*frames(test, schema))


def logistic_regression(train, test):
    """The accuracy, and each feature's weight."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(solver="newton-cholesky")
    accuracy = train_and_test(model, train, test)
    return accuracy, dict(zip(model.feature_names_in_, model.coef_[0], strict=True))


def boosted_trees(train, test):
    """The accuracy, and each feature's total gain."""
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=50, max_depth=4)
    accuracy = train_and_test(model, train, test)
    return accuracy, model.get_booster().get_score(importance_type="total_gain")


if __name__ == "__main__":
    for recipe in (logistic_regression, boosted_trees):
        accuracy, weights = recipe(*sys.argv[1:])
        strongest = sorted(weights, key=lambda name: -abs(weights[name]))[:3]
        print(f"{recipe.__name__}: {accuracy:.1%} right, mostly by {', '.join(strongest)}")
