"""Lay out a preview: a legend for each pictured column, then a card for each row."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from colds.errors import shortened
from colds.jobs.preview.panels import Key, Picture

_WIDTH = 1440  # a single card may be wider
_GAP, _THIN_GAP = 14, 3
_PANEL_HEIGHT, _SMALL_PANEL_HEIGHT = 168, 96
_MOST_ASPECT = 4
_LINE_HEIGHT, _LONGEST_CAPTION = 17, 60
_TEXT, _TARGET = (40, 40, 40), (176, 32, 32)


class Legend(NamedTuple):
    title: str
    key: Key


class Caption(NamedTuple):
    text: str
    target: bool


class Card(NamedTuple):
    panels: list[list[Picture]]  # each column's frames
    captions: list[Caption]


def sheet(legends: list[Legend], cards: list[Card]) -> Picture:
    tallest = max((frames[0].height for card in cards for frames in card.panels), default=0)
    height = _PANEL_HEIGHT if tallest > _SMALL_PANEL_HEIGHT else _SMALL_PANEL_HEIGHT
    drawn = [_card(card, height) for card in cards]
    width = max(card.width for card in drawn)
    drawn = [_on_paper([(card, 0, 0)], (width, card.height)) for card in drawn]
    across = max(1, _WIDTH // (width + _GAP))
    lines = [_across(drawn[at : at + across], _GAP) for at in range(0, len(drawn), across)]
    keys = [
        _across([_words(item) if isinstance(item, str) else item for item in [title, *key]], 8)
        for title, key in legends
    ]
    body = _down(([_down(keys, 4)] if keys else []) + lines, _GAP)
    return _on_paper([(body, _GAP, _GAP)], (body.width + 2 * _GAP, body.height + 2 * _GAP))


def _card(card: Card, height: int) -> Picture:
    """Single pictures stand side by side; a sequence takes a line of its own."""
    lines = [[frames[0] for frames in card.panels if len(frames) == 1]]
    lines += [frames for frames in card.panels if len(frames) > 1]
    parts = [_across([_sized(each, height) for each in line], _THIN_GAP) for line in lines if line]
    captions = [
        _words(shortened(text, _LONGEST_CAPTION), _TARGET if target else _TEXT)
        for text, target in card.captions
    ]
    return _down(parts + ([_down(captions, 0)] if captions else []), _THIN_GAP)


def _sized(picture: Picture, height: int) -> Picture:
    """Small pictures show their pixels."""
    aspect = min(max(picture.width / picture.height, 1 / _MOST_ASPECT), _MOST_ASPECT)
    smooth = picture.height > height
    how = PIL.Image.Resampling.BOX if smooth else PIL.Image.Resampling.NEAREST
    return picture.resize((round(height * aspect), height), how)


@cache
def _font() -> PIL.ImageFont.FreeTypeFont | PIL.ImageFont.ImageFont:
    return PIL.ImageFont.load_default(13)


def _words(text: str, colour: tuple[int, int, int] = _TEXT) -> Picture:
    # Pillow's own font has only ASCII, and an escape says more than an empty box.
    text = "".join(each if " " <= each <= "~" else ascii(each)[1:-1] for each in text)
    picture = PIL.Image.new("RGB", (int(_font().getlength(text)) + 2, _LINE_HEIGHT), "white")
    PIL.ImageDraw.Draw(picture).text((0, 0), text, colour, _font())
    return picture


def _across(pictures: list[Picture], gap: int) -> Picture:
    placed, left = [], 0
    height = max(picture.height for picture in pictures)
    for picture in pictures:
        placed.append((picture, left, (height - picture.height) // 2))
        left += picture.width + gap
    return _on_paper(placed, (left - gap, height))


def _down(pictures: list[Picture], gap: int) -> Picture:
    placed, top = [], 0
    for picture in pictures:
        placed.append((picture, 0, top))
        top += picture.height + gap
    return _on_paper(placed, (max(picture.width for picture in pictures), top - gap))


def _on_paper(placed: list[tuple[Picture, int, int]], size: tuple[int, int]) -> Picture:
    paper = PIL.Image.new("RGB", size, "white")
    for picture, left, top in placed:
        paper.paste(picture, (left, top))
    return paper
