"""Sound files to mono float32 samples."""

from __future__ import annotations

import io
import math
import re
import wave
from typing import Any

import numpy as np
import numpy.typing as npt

from colds.errors import ColdsError, DataError
from colds.media.audio_mp3 import Mp3

try:
    import soundfile
    import soxr
except ImportError as error:
    raise ColdsError(
        f'Audio columns need {error.name}. In colds\' folder, run: pip install ".[audio]"'
    ) from error

Samples = npt.NDArray[np.float32]

MAX_SAMPLES = 1 << 28  # of one clip, before and after resampling: 1 GiB

_BLOCK = 1 << 20  # frames read at a time, since a header's count cannot be trusted with memory
_FULL_SCALE = {np.int16: 32768, np.float32: 1, np.float64: 1}
_RESAMPLER_REACH = 0.1  # seconds past a cut that still shape the samples before it
# A writer that streams cannot know the length, and announces about 2 GiB or more.
_UNKNOWN_BYTES = 0x7FFF0000
_UNKNOWN_FRAMES = 1 << 36
# libsndfile reads what is left of a cut file, and says so only in its log.
_CUT = re.compile(
    r"^ *(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_OGG_FIRST_PAGE, _OGG_LAST_PAGE = 2, 4
# TIMIT's .WAV files are NIST SPHERE, whose count libsndfile ignores.
_NIST_COUNT = re.compile(rb"NIST_1A\n.{0,1024}?\nsample_count -i (\d{1,18})\s", re.DOTALL)


def read_sound(
    content: bytes, sample_rate: int | None, duration: float | None
) -> tuple[Samples, int]:
    """The samples, at least the first `duration` seconds of them, and their rate."""
    samples, rate = _plain_wav(content, sample_rate, duration) or _any_sound(
        content, sample_rate, duration
    )
    if sample_rate in (None, rate):
        return samples, rate
    return soxr.resample(samples, rate, sample_rate), sample_rate


def _plain_wav(
    content: bytes, sample_rate: int | None, duration: float | None
) -> tuple[Samples, int] | None:
    """A whole 16-bit WAV file, the usual case, without libsndfile's lock and Python callbacks."""
    try:
        with wave.open(io.BytesIO(content)) as file:
            channels, width, rate, frames, *_ = file.getparams()
            whole = int.from_bytes(content[4:8], "little") + 8 == len(content)
            if not whole or width != 2 or not 0 < frames <= _limit(rate, sample_rate):
                return None
            wanted = _wanted(frames, rate, duration)
            pcm = np.frombuffer(file.readframes(wanted), np.int16).reshape(wanted, channels)
    except (wave.Error, EOFError, RuntimeError, ValueError):
        return None
    return to_mono(pcm), rate


def _any_sound(
    content: bytes, sample_rate: int | None, duration: float | None
) -> tuple[Samples, int]:
    _check_ogg_pages(content)
    if (mp3 := Mp3.of(content)) and mp3.is_cut:
        raise _cut_off()
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            if (nist := _NIST_COUNT.match(content)) and file.frames < int(nist[1]):
                raise _cut_off()
            if not mp3 or not mp3.is_longer_than(file.frames):
                return _read(file, sample_rate, duration), file.samplerate
        with soundfile.SoundFile(io.BytesIO(mp3.with_count())) as file:
            return _read(file, sample_rate, duration), file.samplerate
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(".") or "its data is damaged"
        raise DataError(f"is not a whole WAV, FLAC, Ogg or MP3 file ({reason}).") from None


def _check_ogg_pages(content: bytes) -> None:
    """libsndfile gives the pages before a cut, and only the first of several joined files."""
    end, closed = 0, False
    while content.startswith(b"OggS", end) and end + 27 <= len(content):
        flags, segments = content[end + 5], content[end + 26]
        if closed and flags & _OGG_FIRST_PAGE:
            raise DataError("holds several Ogg streams, one after another. Encode it anew as one.")
        end += 27 + segments + sum(content[end + 27 : end + 27 + segments])
        closed = bool(flags & _OGG_LAST_PAGE)
    if end and (end > len(content) or not closed):
        raise _cut_off()


def _limit(rate: int, sample_rate: int | None) -> int:
    """The most frames that a file may give."""
    return MAX_SAMPLES * rate // max(rate, sample_rate or 1)


def _wanted(frames: int, rate: int, duration: float | None) -> int:
    return min(frames, math.ceil((duration + _RESAMPLER_REACH) * rate)) if duration else frames


def _read(file: Any, sample_rate: int | None, duration: float | None) -> Samples:
    for announced, found in _CUT.findall(file.extra_info):
        # One byte may be the padding of an odd size, which some writers leave out.
        if int(found) + 1 < int(announced) < _UNKNOWN_BYTES:
            raise _cut_off()
    limit = _limit(file.samplerate, sample_rate)
    wanted = _wanted(file.frames, file.samplerate, duration)
    if limit < wanted < _UNKNOWN_FRAMES:
        raise _too_long()

    # libsndfile converts 16-bit samples more slowly than NumPy does.
    dtype = "int16" if file.subtype == "PCM_16" else "float32"
    blocks, count = [], 0
    while count < wanted and len(block := file.read(min(_BLOCK, wanted - count), dtype)):
        blocks.append(to_mono(block))
        count += len(block)
        if count > limit:
            raise _too_long()
    # An MP3's frames have been counted; its length in samples may be an estimate.
    if count < wanted and file.frames < _UNKNOWN_FRAMES and file.format != "MP3":
        raise _cut_off()
    if not blocks:
        raise DataError("holds no sound: it has a header and no samples.")
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def to_mono(samples: npt.NDArray[Any]) -> Samples:
    """`(samples,)` or `(samples, channels)` as their mean, with full scale at 1."""
    channels_last = samples.ndim == 1 or (samples.ndim == 2 and samples.shape[1] <= 1024)
    if not channels_last or not samples.size or samples.dtype.type not in _FULL_SCALE:
        raise DataError(
            f"a sound is (samples,) or (samples, channels) of int16, float32 or float64, not "
            f"{samples.shape} of {samples.dtype}."
        )
    channels = samples.reshape(len(samples), -1).T
    weight = np.float32(1 / (_FULL_SCALE[samples.dtype.type] * len(channels)))
    mono: Samples = np.multiply(channels[0], weight, dtype=np.float32)
    for channel in channels[1:]:
        mono += channel * weight
    if samples.dtype.kind == "f" and not np.isfinite(mono).all():
        raise DataError("holds samples that are NaN or infinite.")
    return mono


def _cut_off() -> DataError:
    return DataError("is cut off or damaged: it holds less sound than it announces.")


def _too_long() -> DataError:
    return DataError(f"has more than {MAX_SAMPLES:,} samples. Set duration, or cut it into clips.")
