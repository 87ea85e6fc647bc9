import polars as pl
import pytest

import colds
from colds import Bool, DataError, Schema, SchemaError


def read(kind, cells):
    return colds.scan(pl.DataFrame({"x": cells}), Schema({"x": kind})).collect()["x"].to_list()


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        (Bool(), ["TRUE", " no ", "1", "F"]),
        (Bool(), [1, 0, 1, 0]),
        (Bool(), [1.0, 0.0, 1.0, 0.0]),
        (Bool(true_values=[">50K"]), [">50K", "<=50K", ">50K", "other"]),
        (Bool(false_values=[2]), [1, 2, 3, 2]),
        (Bool(true_values=["a", "A"], false_values=["b"], default=False), ["a", "b", "A", None]),
    ],
)
def test_spellings(kind, cells):
    assert read(kind, cells) == [True, False, True, False]


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        (Bool(), ["yes", "maybe"], "neither true"),
        (Bool(), [1, 2], "neither true"),
        (Bool(true_values=["a"], false_values=["b"]), ["a", "c"], "neither true"),
        (Bool(true_values=[">50K"]), [">50K", ">50K."], "case or punctuation"),
        (Bool(true_values=[">50K"]), [">50K", ">50k"], "case or punctuation"),
        (Bool(true_values=[">50K"]), [">50K", None], "required"),
    ],
)
def test_refusals(kind, cells, message):
    with pytest.raises(DataError, match=message) as caught:
        read(kind, cells)
    assert caught.value.row == 1


def test_a_spelling_cannot_mean_both():
    with pytest.raises(SchemaError, match="both"):
        Bool(true_values=["a"], false_values=["a"])
