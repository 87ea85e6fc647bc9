"""Rows of numbers and text: the census, Iris, time series and files with configured columns."""

import numpy as np

import colds

IRIS_LENGTHS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


def census(path, labelled=True):
    """Named features from 15 fields, or from the 14 that a file to predict has."""
    schema = colds.Schema.load("adult")
    return colds.Loader(path, schema if labelled else schema.drop("income"))


def census_income_as_bool(path, names, record_defaults):
    """TensorFlow's defaults for the features, and `income_bracket` as "over 50K".

    The public test file writes `>50K.`, which a plain comparison with `>50K` reads as false.
    """
    schema = colds.Schema.from_record_defaults(
        names, record_defaults, target="income_bracket", comment="|"
    )
    over = colds.Bool(true_values=[">50K", ">50K."], false_values=["<=50K", "<=50K."])
    return colds.Loader(path, schema | {"income_bracket": over})


def iris(path, labelled=True):
    """Four floats as one array, and the integer class if the file has one."""
    schema = colds.Schema(
        {"lengths": colds.Array(4), "species": "int64"}, target="species", header=False
    )
    return colds.Loader(path, schema if labelled else schema.drop("species"))


def iris_with_title_line(path):
    """TensorFlow's iris_training.csv, whose first line holds counts and not names."""
    columns = dict.fromkeys(IRIS_LENGTHS, "float32") | {"species": "int32"}
    return colds.Loader(path, colds.Schema(columns, target="species", header=False, skip_rows=1))


def column_vectors(path, header, defaults, absent=()):
    """Every column as `(B, 1)`, the target among them unless it is named in `absent`."""
    schema = colds.Schema.from_record_defaults(header, defaults).drop(absent)
    return colds.Loader(
        path,
        schema,
        batch_transform=lambda batch: {name: batch[name][:, np.newaxis] for name in batch},
    )


def shuffled_columns(pattern, defaults, separator=","):
    """Any files, described by a list of defaults or only by their number of float columns."""
    if isinstance(defaults, int):
        defaults = [[0.0]] * defaults
    names = [f"column_{index}" for index in range(len(defaults))]
    schema = colds.Schema.from_record_defaults(names, defaults, separator=separator)
    return colds.Loader(pattern, schema, shuffle=True)


def endless_text(paths):
    """Batches of five that run across the ends of files and of epochs, for ever."""
    text = colds.Column("string", default="null")
    schema = colds.Schema({"key": text, "value": text}, header=False)
    return colds.Loader(paths, schema, batch_size=5, epochs=None, last="wrap")


def time_series(pattern, inputs, outputs, training=True):
    """Each line is a stretch of a series: its first values are the input, its last the target.

    For a file with one reading a line, `colds.windows` makes such rows.
    """
    schema = colds.Schema(
        {"past": colds.Array(inputs), "future": colds.Array(outputs)}, target="future", header=False
    )
    return colds.Loader(pattern, schema, shuffle=training, epochs=100 if training else 1)
