"""Sets of places in a text, as one bit for each byte, worked on 64 at a time."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt
import polars as pl

Mask = npt.NDArray[np.uint64]
Places = npt.NDArray[np.int64]

ONE = np.uint64(1)
_STEP = 2**19  # bytes compared at a time, so that the result stays in the CPU's cache


def where(data: bytes, *tests: tuple[np.ufunc, str]) -> list[Mask]:
    """A mask for each comparison. Every byte of a non-ASCII character counts as below zero."""
    values = np.frombuffer(data, np.int8)
    masks = [np.empty((len(values) + 63) // 64 * 8, np.uint8) for _ in tests]
    found = np.empty(min(_STEP, len(values)), bool)
    for mask in masks:
        mask[-8:] = 0
    for start in range(0, len(values), _STEP):
        part = values[start : start + _STEP]
        for (compare, character), mask in zip(tests, masks, strict=True):
            hits = compare(part, ord(character), out=found[: len(part)])
            bits = np.packbits(hits, bitorder="little")
            mask[start // 8 : start // 8 + len(bits)] = bits
    return [mask.view("<u8") for mask in masks]


def packed(flags: npt.NDArray[np.bool_]) -> Mask:
    octets = np.packbits(flags, bitorder="little")
    return np.append(octets, np.zeros(-len(octets) % 8, np.uint8)).view("<u8")


def find(data: bytes, character: str) -> Mask | None:
    """None if the character is not there, or is empty."""
    present = character and character.encode() in data
    return where(data, (np.equal, character))[0] if present else None


def count(mask: Mask) -> int:
    return int(np.bitwise_count(mask).sum(dtype=np.uint32))


def after(mask: Mask, start: bool = False) -> Mask:
    """The bytes that follow a marked one and, with `start`, the first."""
    moved = mask << ONE
    moved[1:] |= mask[:-1] >> 63
    moved[0] |= start
    return moved


def before(mask: Mask) -> Mask:
    moved = mask >> ONE
    moved[:-1] |= mask[1:] << 63
    return moved


def between(toggles: Mask) -> Mask:
    """From each odd mark up to the next mark."""
    parity = toggles.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    odd_so_far = np.bitwise_xor.accumulate(parity >> 63)
    parity[1:] ^= -odd_so_far[:-1]
    return parity


def runs_from(firsts: Mask, mask: Mask) -> Mask:
    """Those runs of marked bytes whose first byte is among `firsts`."""
    firsts = firsts & mask
    if not (after(firsts) & mask).any():
        return firsts
    # Adding a run's first bit carries through the run, and clears it.
    total = sum(int.from_bytes(each.tobytes(), "little") for each in (mask, firsts))
    cleared: Mask = np.frombuffer(total.to_bytes(mask.nbytes + 1, "little"), "<u8", len(mask))
    return mask & ~cleared


def places(mask: Mask) -> Places:
    octets = mask.view(np.uint8)
    used = np.flatnonzero(octets != 0)
    bits = np.flatnonzero(np.unpackbits(octets[used], bitorder="little").view(bool))
    return np.asarray(used[bits >> 3] * 8 + (bits & 7))


def mask_of(marked: Places, like: Mask) -> Mask:
    """The inverse of `places`."""
    mask = np.zeros_like(like)
    np.add.at(mask, marked >> 6, ONE << (marked & 63).view(np.uint64))
    return mask


def count_through(mask: Mask, lasts: Places) -> Places:
    """How many bytes are marked up to and including each of `lasts`."""
    words = lasts >> 6
    later = mask[words] >> (lasts & 63).view(np.uint64) >> ONE
    counts: Places = np.cumsum(np.bitwise_count(mask), dtype=np.int64)[words]
    counts -= np.bitwise_count(later)
    return counts


def without(values: npt.NDArray[np.uint8], mask: Mask) -> npt.NDArray[np.uint8]:
    """Polars filters without branches, several times as fast as NumPy."""
    if not mask.any():
        return values
    kept = np.unpackbits((~mask).view(np.uint8), count=len(values), bitorder="little")
    return pl.Series(values).filter(pl.Series(kept.view(bool))).to_numpy()
