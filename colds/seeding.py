"""Random numbers as pure functions of a key and a position.

NumPy's generators may change between its releases; saved loader states and splits must not. This
is SplitMix64, evaluated at any position without the ones before it.
"""

from __future__ import annotations

import hashlib

import numpy as np
import numpy.typing as npt

_CHUNK = 1 << 15  # positions hashed at a time, so that temporaries stay in the CPU's cache


def stream_key(*parts: int | str) -> int:
    """The key of one stream, such as `(seed, "shuffle", epoch)`."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def random_bits(key: int, positions: npt.ArrayLike) -> npt.NDArray[np.uint64]:
    bits = np.array(positions, dtype=np.uint64, ndmin=1)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def uniforms(key: int, positions: npt.ArrayLike, count: int = 1) -> npt.NDArray[np.float64]:
    """`count` numbers in [0, 1) for each position, as `(positions, count)`."""
    slots = np.asarray(positions, dtype=np.int64)[:, None] * count + np.arange(count)
    return (random_bits(key, slots) >> np.uint64(11)) * 2.0**-53


def permutation(key: int, size: int) -> npt.NDArray[np.int64]:
    """A shuffle of `range(size)`: random high bits are sorted, and carry the index below them."""
    index_mask = np.uint64((1 << size.bit_length()) - 1)
    keys = np.arange(size, dtype=np.uint64)
    for start in range(0, size, _CHUNK):
        chunk = keys[start : start + _CHUNK]
        chunk |= random_bits(key, chunk) & ~index_mask
    keys.sort()
    keys &= index_mask
    return keys.view(np.int64)
