"""Sounds, as samples or as log-mel spectrograms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NotRequired, Self, TypedDict

import numpy as np
from msgspec import Meta

from colds.errors import DataError, SchemaError, nearest
from colds.schema.kinds.base import Values, register
from colds.schema.kinds.media import Media

Count = Annotated[int, Meta(ge=1, le=1 << 24)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]


class LogMel(TypedDict):
    """Lengths are in samples, and frequencies in hertz."""

    window: Annotated[int, Meta(ge=4, le=1 << 16)]
    hop: Count
    fft: NotRequired[Count]
    bands: NotRequired[Count]
    low: NotRequired[Annotated[float, Meta(ge=0)]]
    high: NotRequired[Positive]
    offset: NotRequired[Positive]


@dataclass(frozen=True)
class _Preset:
    sample_rate: int
    log_mel: LogMel
    examples: tuple[int, int]


_DEFAULTS = {"bands": 64, "low": 125.0, "high": 7500.0, "offset": 0.01}
_PRESETS = {
    "vggish": _Preset(16000, {"window": 400, "hop": 160}, (96, 96)),
    "dcase": _Preset(44100, {"window": 1102, "hop": 441, "offset": 0.001}, (25, 12)),
}


class _Clip(np.ndarray[Any, Any]):
    """A decoded file, with what `collate` needs to know about it."""

    sample_rate: int | None
    filled: int  # steps along the first axis that are not padding


@register
@dataclass(frozen=True, kw_only=True, repr=False)
class Audio(Media):
    """A sound as mono float32: `(samples,)`, `(frames, bands)` or `(N, frames, bands)`."""

    type_name: ClassVar[str] = "audio"
    hub_type: ClassVar[str | None] = "Audio"

    sample_rate: Count | None = None  # None: the preset's, or else the file's own
    duration: Positive | None = None  # seconds; None: as long as the batch's longest
    log_mel: Literal["vggish", "dcase"] | LogMel | None = None
    examples: bool | tuple[Count, Count] = False  # frames and hop; True: the preset's

    def __post_init__(self) -> None:
        if isinstance(self.log_mel, dict):
            for name in self.log_mel.keys() - LogMel.__annotations__:
                hint = nearest(name, LogMel.__annotations__)
                raise SchemaError(f"log_mel has no setting {name!r}.{hint}")
        super().__post_init__()
        if self._preset and self.sample_rate not in (None, self._preset.sample_rate):
            raise SchemaError(
                f"log_mel={self.log_mel!r} is defined at {self._preset.sample_rate} Hz, to which "
                "files are resampled. Leave sample_rate out."
            )
        if self.examples and not self.log_mel:
            raise SchemaError("examples are runs of log-mel frames; set log_mel too.")
        if self.examples is True and not self._preset:
            raise SchemaError("Without a preset, examples is (frames, hop), such as (96, 96).")
        if self.log_mel:
            self._check_log_mel()

    def _check_log_mel(self) -> None:
        if self._rate is None:
            raise SchemaError("log_mel counts in samples, so it needs a sample_rate.")
        mel = self._mel
        if mel["fft"] < mel["window"] or mel["fft"] % 2:
            raise SchemaError("log_mel's fft must be even, and at least its window.")
        if not mel["low"] < mel["high"] <= self._rate / 2:
            raise SchemaError(
                f"log_mel needs low < high <= half the sample rate, {self._rate / 2:g} Hz; they "
                f"are {mel['low']:g} and {mel['high']:g}."
            )
        if self.duration and round(self.duration * self._rate) < self._span[0]:
            raise SchemaError(
                f"duration={self.duration} is too short: one "
                f"{'example' if self.examples else 'frame'} takes "
                f"{self._span[0] / self._rate:g} seconds."
            )

    @property
    def drawn_as(self) -> str:
        return "spectrogram" if self.log_mel else "curve"

    @cached_property
    def _preset(self) -> _Preset | None:
        return _PRESETS[self.log_mel] if isinstance(self.log_mel, str) else None

    @cached_property
    def _rate(self) -> int | None:
        return self._preset.sample_rate if self._preset else self.sample_rate

    @cached_property
    def _mel(self) -> dict[str, Any]:
        given: Any = self._preset.log_mel if self._preset else self.log_mel
        return {**_DEFAULTS, "fft": 1 << (given["window"] - 1).bit_length(), **given}

    @cached_property
    def _examples(self) -> tuple[int, int]:
        if isinstance(self.examples, tuple):
            return self.examples
        return self._preset.examples if self._preset and self.examples else (1, 1)

    @cached_property
    def _span(self) -> tuple[int, int]:
        """The samples that one step of the first axis covers, and those between two steps."""
        if not self.log_mel:
            return 1, 1
        (frames, stride), hop = self._examples, self._mel["hop"]
        return self._mel["window"] + (frames - 1) * hop, stride * hop

    def decode_file(self, content: bytes | Values) -> Values:
        from colds.media import audio

        if isinstance(content, np.ndarray):
            if content.ndim == 2 and len(content) < content.shape[1]:
                raise DataError(f"{content.shape} is not (samples, channels). Transpose it.")
            return self._shaped(audio.to_mono(content), self._rate)
        return self._shaped(*audio.read_sound(content, self._rate, self.duration))

    def _shaped(self, samples: Values, rate: int | None) -> _Clip:
        from colds.media import audio

        span, hop = self._span
        # Silence completes a clip that is too short for one step, so that it is not lost.
        length = max(len(samples), span)
        if self.duration:
            if rate is None:
                raise DataError(
                    "an array has no sample rate, which duration needs; set sample_rate."
                )
            length = max(round(self.duration * rate), 1)
            if length > audio.MAX_SAMPLES:
                raise SchemaError(
                    f"duration={self.duration:g} seconds is over {audio.MAX_SAMPLES:,} samples."
                )
        filled = 1 + max(min(len(samples), length) - span, 0) // hop
        values = samples[:length]
        if len(values) < length:
            values = np.concatenate([values, np.zeros(length - len(values), np.float32)])
        if self.log_mel:
            from colds.media.audio_mel import log_mel_transform, sliding

            values = log_mel_transform(rate, **self._mel)(values)
            values = sliding(values, *self._examples) if self.examples else values
        clip = values.view(_Clip)
        clip.sample_rate, clip.filled = rate, filled
        return clip

    def for_loader(self) -> Self:
        copy = self.replace()
        copy._set("_rates_seen", set())
        return copy

    def sequence(self, frames: Sequence[Values]) -> Values:
        rates = _rates(frames)
        _require_one(rates)
        clip = super().sequence(frames).view(_Clip)
        clip.sample_rate, clip.filled = min(rates, default=None), len(frames)
        return clip

    def collate(self, name: str, rows: Sequence[Values | None]) -> dict[str, Values]:
        """Pad with zeros to the longest clip, and say in `<name>_valid` which steps are sound."""
        clips: dict[int, Any] = {index: row for index, row in enumerate(rows) if row is not None}
        seen: set[int] = vars(self).get("_rates_seen", set())
        seen |= _rates(clips.values())
        _require_one(seen, name)
        shape = max((clip.shape for clip in clips.values()), default=None) or self._blank_shape()
        batch = np.zeros((len(rows), *shape), np.float32)
        for index, clip in clips.items():
            batch[index, : len(clip)] = clip
        if self.duration and not self.valid:
            return {name: batch}
        valid = np.zeros(batch.shape[:2], bool)
        for index, clip in clips.items():
            valid[index, : clip.filled] = True
        return {name: batch, f"{name}_valid": valid}

    def _blank_shape(self) -> tuple[int, ...]:
        """The shape of a row in a batch whose cells are all missing."""
        return self._shaped(np.zeros(1, np.float32), self._rate).shape if self._rate else (1,)


def _rates(clips: Iterable[Any]) -> set[int]:
    return {clip.sample_rate for clip in clips if clip.sample_rate}


def _require_one(rates: set[int], column: str | None = None) -> None:
    if len(rates) > 1:
        raise DataError(
            f"holds sounds at {min(rates)} Hz and at {max(rates)} Hz. Set sample_rate, to which "
            "all are then resampled.",
            column=column,
        )
