"""Log-mel spectrograms as `tf.signal` computes them.

Periodic Hann window, no centring, magnitudes, HTK's mel scale with unnormalized triangles, and the
natural logarithm.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import cv2
import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import as_strided

from colds.media.opencv import one_thread

Floats = npt.NDArray[np.float32]

_BLOCK = 1 << 18  # values transformed at a time, so that they stay in the CPU's cache
# A band spans few bins, so the mel matrix is applied as small dense tiles. That skips most of its
# zeros, and each product stays below the size at which BLAS starts threads of its own.
_TILE_BANDS = 16
_TILE_FRAMES = 16


class LogMelTransform:
    def __init__(
        self,
        sample_rate: int,
        *,
        window: int,
        hop: int,
        fft: int,
        bands: int,
        low: float,
        high: float,
        offset: float,
    ) -> None:
        self.hop, self.fft, self.bands, self.offset = hop, fft, bands, offset
        # As in TensorFlow: the angles are rounded to float32, and an odd window is symmetric.
        angles = np.float32(2 * np.pi) * np.arange(window, dtype=np.float32) / (window // 2 * 2)
        self.hann = 0.5 - 0.5 * np.cos(angles)
        # Bin 0 is left out by definition, and the last lies at or above `high`.
        mels = _mel(np.arange(1, fft // 2) * sample_rate / fft)[:, None]
        edges = np.linspace(_mel(low), _mel(high), bands + 2)
        weights = np.maximum(0, 1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]))
        self.tiles = []
        for first in range(0, bands, _TILE_BANDS):
            columns = slice(first, first + _TILE_BANDS)
            used = np.flatnonzero(weights[:, columns].any(axis=1))
            bins = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
            self.tiles.append((bins, columns, weights[bins, columns].astype(np.float32)))
        self.bins = max(bins.stop for bins, _, _ in self.tiles)

    def __call__(self, samples: Floats) -> Floats:
        """`(frames, bands)` for contiguous samples that fill at least one window."""
        frames = sliding(samples, len(self.hann), self.hop)
        tiled = -(-len(frames) // _TILE_FRAMES) * _TILE_FRAMES
        step = min(tiled, max(1, _BLOCK // self.fft // _TILE_FRAMES) * _TILE_FRAMES)
        mel = np.empty((tiled, self.bands), np.float32)
        scratch = np.empty((step, self.fft), np.float32)
        for start in range(0, tiled, step):
            block, out = frames[start : start + step], mel[start : start + step]
            spectra = scratch[: len(out)]
            spectra[:, len(self.hann) :] = spectra[len(block) :] = 0
            np.einsum("fs,s->fs", block, self.hann, out=spectra[: len(block), : len(self.hann)])
            # OpenCV packs a row as bin 0, then the real and imaginary part of each later bin.
            with one_thread:
                cv2.dft(spectra, spectra, cv2.DFT_ROWS)
            magnitudes = np.abs(spectra[:, 1 : 1 + 2 * self.bins].view(np.complex64))
            stacks = magnitudes.reshape(-1, _TILE_FRAMES, self.bins)
            results = out.reshape(-1, _TILE_FRAMES, self.bands)
            for bins, columns, weights in self.tiles:
                np.matmul(stacks[..., bins], weights, out=results[..., columns])
        mel = mel[: len(frames)]
        mel += self.offset
        np.log(mel, out=mel)
        return mel


log_mel_transform = cache(LogMelTransform)


def sliding(values: Floats, size: int, hop: int) -> Floats:
    """A view of every whole run of `size` along the first axis."""
    count = 1 + (len(values) - size) // hop
    strides = (values.strides[0] * hop, *values.strides)
    return as_strided(values, (count, size, *values.shape[1:]), strides, writeable=False)


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)
