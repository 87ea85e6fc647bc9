"""One schema for training and for serving, so that the two cannot drift apart."""

import colds

FARES = colds.Schema(
    {
        "fare": "float32",
        "ride_id": colds.Column("string", feature=False),
        "day": colds.Label(
            classes=["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], default="Sun"
        ),
        "kilometres": colds.Column("float32", default=2.5),
        "passengers": colds.Column("int32", default=1),
    },
    target="fare",
    header=False,
)

PHOTOS = colds.Schema(
    {
        "image": colds.Image(size=(224, 224), crop=0.875, mean=0.5, std=0.5),
        "label": "int64",
    },
    target="label",
    header=False,
)

CENSUS = colds.Schema.load("adult") | {
    "age": colds.Column("float32", normalize="standard"),
    "hours_per_week": colds.Column("float32", normalize="minmax"),
    "occupation": colds.Label(one_hot=True, nullable=True),
    "native_country": colds.Label(min_count=100, nullable=True),
}


def fares_for_training(path):
    """Training rows hold every column."""
    return colds.Loader(path, FARES)


def fares_for_serving(lines):
    """A request holds only the features, which get the same defaults and ids."""
    return colds.parse(lines, FARES.drop("fare", "ride_id"))


def photos_for_training(path):
    return colds.Loader(path, PHOTOS)


def photo_for_serving(image):
    """A batch of one from a file's bytes or an RGB array, prepared as in training."""
    return colds.parse({"image": image}, PHOTOS)


def analyse_census(patterns, schema_path):
    """One pass over the training files learns the vocabularies and statistics."""
    CENSUS.fit(patterns).save(schema_path)


def analysed_census(patterns, schema_path, smaller_last_batch=True):
    """Any files, transformed by what the analysis saved."""
    last = "keep" if smaller_last_batch else "drop"
    return colds.Loader(patterns, colds.Schema.load(schema_path), batch_size=100, last=last)
