"""The order in which a person lists files: `part-2` before `part-10`."""

from __future__ import annotations

import numpy as np


def in_natural_order(names: list[str]) -> list[str]:
    """Each run of digits is compared by its value, and comes before any text."""
    if len(names) < 2:
        return names
    text = np.frombuffer("\0".join(["", *names, ""]).encode(errors="surrogatepass"), np.uint8)
    is_digit = text - np.uint8(ord("0")) < 10
    starts, ends = (np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1).reshape(-1, 2).T
    kept, firsts = np.ones(len(text), bool), starts.copy()
    padded = np.arange(len(starts))
    while len(padded := padded[text[firsts[padded]] == ord("0")]):
        kept[firsts[padded]] = False
        firsts[padded] += 1
    # A run loses its leading zeros, and gets a mark and its length in front.
    heads = np.stack([np.ones_like(starts), np.minimum(ends - firsts + 1, 255)], axis=1)
    places = starts - (np.cumsum(firsts - starts) - (firsts - starts))
    keys = np.insert(text[kept], places.repeat(2), heads.ravel()).tobytes().split(b"\0")[1:-1]
    named = dict(zip(keys, names, strict=True))
    if len(named) < len(names):  # such as `01` and `1`
        return [name for _, name in sorted(zip(keys, names, strict=True))]
    return list(map(named.__getitem__, sorted(keys)))
