import pickle

import pytest

from colds import Array, Depth, Flow, Image, Mask, SchemaError


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Image, {"size": (0, 4)}, "size"),
        (Image, {"size": (4, 4, 3)}, "size"),
        (Image, {"size": 100_000}, "max_pixels"),
        (Image, {"fit": "cover"}, "set it too"),
        (Image, {"size": 4, "resize": 8, "fit": "cover"}, "crop_or_pad"),
        (Image, {"crop": 224}, "crop"),
        (Image, {"mean": (104, 117, 123)}, "scale=1"),
        (Image, {"mean": (0.5, 0.5)}, "each of 3"),
        (Image, {"std": 0}, "std"),
        (Image, {"mean": 0.5, "standardize": True}, "only one"),
        (Image, {"scale": 1, "dtype": "uint8"}, "floats"),
        (Image, {"order": "bgr", "channels": 1}, "channels=3"),
        (Image, {"pixels": Array(784)}, "height, width"),
        (Image, {"pixels": Array((2, 2), scale=2)}, "Set scale on the Image"),
        (Image, {"pixels": Array((2, 2)), "path": "{id}.png"}, "not both"),
        (Mask, {"interpolation": "linear"}, "nearest"),
        (Mask, {"fill": -1, "dtype": "uint8"}, "does not fit"),
        (Mask, {"colors": ["red"]}, "#ff0000"),
        (Mask, {"colors": [(0, 0, 256)]}, "0 to 255"),
        (Mask, {"colors": [0, "#000000"]}, "once"),
        (Depth, {"scale": 0}, "scale"),
        (Flow, {"scale": 1}, "no option"),
    ],
)
def test_wrong_options(kind, options, message):
    with pytest.raises(SchemaError, match=message):
        kind(**options)


def test_spellings_give_one_kind():
    assert Image(size=4, mean=0.5, interpolation="bilinear") == Image(size=[4, 4], mean=[0.5])
    assert Mask(colors=["#ff0000", 7]) == Mask(colors=[[255, 0, 0], [7, 7, 7]])
    assert Image(pixels={"type": "array", "shape": [2, 2]}) == Image(pixels=Array((2, 2)))


def test_pixels_are_stored_as_an_array():
    kind = Image(pixels=Array((2, 2), dtype="uint8", separator=" "), default=1, na=["?"])
    assert kind.stored == Array((2, 2), dtype="uint8", separator=" ", default=1, na=["?"])
    assert pickle.loads(pickle.dumps(kind)) == kind
