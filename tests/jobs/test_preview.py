import io

import numpy as np
import PIL.Image
import pytest

import colds
from colds import Depth, Flow, Image, Label, Loader, Mask, Schema
from colds.jobs import preview as module
from tests.pictures import flo, saved

ORANGE, BLUE, GREY = (250, 120, 10), (10, 60, 200), (128, 128, 128)


def halves(left, right, dtype="uint8"):
    return np.repeat(np.repeat(np.array([[left, right]], dtype), 16, 0), 8, 1)


PHOTO = saved(halves(ORANGE, BLUE))


@pytest.fixture
def drawn(monkeypatch):
    """The legends and cards that a preview lays out."""
    sheet, seen = module.sheet, []
    monkeypatch.setattr(module, "sheet", lambda *parts: seen.append(parts) or sheet(*parts))

    def drawn(table, columns, target=None, **options):
        colds.preview(Loader(table, Schema(columns, target), **options))
        return seen.pop()

    return drawn


def sides(picture):
    return picture.getpixel((0, 0)), picture.getpixel((picture.width - 1, 0))


def words(legend):
    return [item for item in legend.key if isinstance(item, str)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dtype": "float32"},
        {"scale": 1.0},
        {"mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4), "order": "bgr", "layout": "chw"},
    ],
)
def test_a_photo_has_its_colours_however_it_is_normalized(drawn, options):
    _, (card,) = drawn({"x": [PHOTO]}, {"x": Image(**options)})
    assert sides(card.panels[0][0]) == (ORANGE, BLUE)


def test_a_mask_lies_over_its_flipped_photo(drawn):
    table = {"x": [PHOTO], "m": [saved(halves(0, 7))]}
    legends, (card,) = drawn(
        table, {"x": Image(), "m": Mask(size=4)}, "m", augment=[colds.RandomFlip(p=1)]
    )
    covered, clear = sides(card.panels[1][0])
    colour = np.array(legends[1].key[0].getpixel((0, 0)))
    assert clear == ORANGE
    assert covered == pytest.approx(0.55 * colour + 0.45 * np.array(BLUE), abs=2)
    assert (legends[1].title, words(legends[1])) == ("m (target): int64 (1, 4, 4, 1)", ["7"])


@pytest.mark.parametrize("options", [{}, {"valid": True, "layout": "chw"}])
@pytest.mark.parametrize(("far", "key"), [(4000, ["4"]), (40000, ["40", "(log)"])])
def test_depth_has_one_scale_and_grey_holes(drawn, options, far, key):
    files = [saved(halves(*pair, "uint16")) for pair in ((0, 1500), (1500, far))]
    (legend,), cards = drawn({"d": files}, {"d": Depth(scale=0.001, **options)})
    near_end, far_end = sides(legend.key[1])
    assert words(legend) == ["1.5", *key, "no value"]
    assert sides(cards[0].panels[0][0]) == (GREY, near_end)
    assert sides(cards[1].panels[0][0])[1] == pytest.approx(far_end, abs=6)


def test_flow_has_the_colours_of_its_wheel(drawn):
    (legend,), (card,) = drawn({"f": [flo(halves((3, 0), (0, -3), "float32"))]}, {"f": Flow()})
    wheel, (right, up) = legend.key[0], sides(card.panels[0][0])
    assert right == pytest.approx(wheel.getpixel((46, 24)), abs=16)
    assert up == pytest.approx(wheel.getpixel((24, 1)), abs=16)
    assert words(legend) == ["rim: 3 pixels"]


def test_a_higher_tone_is_higher_in_its_spectrogram(drawn):
    soundfile = pytest.importorskip("soundfile")
    files = [io.BytesIO(), io.BytesIO()]
    for file, hertz in zip(files, (300, 5000), strict=True):
        soundfile.write(file, np.sin(np.arange(8000) * hertz * np.pi / 8000), 16000, format="WAV")
    table = {"s": [file.getvalue() for file in files]}
    _, cards = drawn(table, {"s": colds.Audio(log_mel="vggish")})
    low, high = (np.asarray(card.panels[0][0]).sum(axis=(1, 2)).argmax() for card in cards)
    assert high < 36 < 108 < low


def test_captions_give_the_value_and_what_the_model_gets(drawn):
    columns = {
        "n": colds.Column(normalize="standard", mean=10, std=4, valid=True),
        "tags": Label(classes=["a", "b"], separator="|"),
        "y": Label(classes=["cat", "dog"]),
    }
    table = {"n": [12, None], "tags": ["a|b", "b"], "y": ["dog", "cat"]}
    _, cards = drawn(table, columns, "y", batch_size=4, last="pad")
    assert [[caption.text for caption in card.captions] for card in cards] == [
        ["y: dog (1)", "n: 12 (0.5)", "tags: [a, b]"],
        ["y: cat (0)", "n: missing", "tags: [b]"],
    ]


def test_a_sequence_shows_its_frames(drawn):
    _, (card,) = drawn({"x": [[PHOTO, saved(halves(BLUE, ORANGE))]]}, {"x": Image()})
    assert list(map(sides, card.panels[0])) == [(ORANGE, BLUE), (BLUE, ORANGE)]


@pytest.mark.parametrize(
    "change",
    [
        lambda batch: batch["x"] / 255,
        lambda batch: [batch["x"].transpose(0, 3, 1, 2), 0.5],
        lambda batch: {"x": batch["x"].transpose(0, 3, 1, 2)},
        lambda batch: {"new": {"inner": batch["x"]}},
    ],
)
def test_what_a_transform_makes_is_drawn_by_its_shape(drawn, change):
    _, (card,) = drawn({"x": [PHOTO]}, {"x": Image()}, batch_transform=change)
    assert sides(card.panels[0][0]) == (ORANGE, BLUE)


@pytest.mark.parametrize("shape", [(0,), (9,), (5000,), (1, 900), (6, 6, 2), (2, 3, 4, 5, 6)])
@pytest.mark.parametrize("value", [0, np.nan, np.inf, True])
def test_any_array_can_be_drawn(shape, value):
    loader = Loader({"x": [PHOTO]}, Schema({"x": Image()}))
    image = colds.preview(loader, {"x": np.full((2, *shape), value)}).image
    assert 0 < image.width < 5000


def test_a_preview_is_a_png_and_moves_nothing(tmp_path):
    loader = Loader({"x": [PHOTO] * 3}, Schema({"x": Image()}), 2, shuffle=True)
    state, picture = loader.state_dict(), colds.preview(loader)
    picture.save(tmp_path / "p.png")
    assert (tmp_path / "p.png").read_bytes() == picture._repr_png_()
    assert {ORANGE, BLUE} <= {c for _, c in PIL.Image.open(tmp_path / "p.png").getcolors(9999)}
    assert loader.state_dict() == state
