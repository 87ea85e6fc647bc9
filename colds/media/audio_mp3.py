"""The true length of an MP3, from its frames.

libsndfile gives what is left of a cut file without a word. Where no header counts the frames, it
guesses the length from the first one and stops there, which can lose most of a whole file.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

# By the header's version bits: MPEG 1, 2 and 2.5.
_SAMPLE_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_KILOBITS_MPEG_1 = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_KILOBITS_LATER = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)


@dataclass(frozen=True)
class Mp3:
    content: bytes  # from the first frame on
    frames: int
    ends_within_frame: bool

    @classmethod
    def of(cls, content: bytes) -> Mp3 | None:
        """None for any other format, and for an MP3 whose frames do not give their size."""
        start = end = _past_tags(content, 0)
        frames = 0
        while size := _frame_size(content[end : end + 3].ljust(3, b"\x10")):
            frames, end = frames + 1, end + size
            end = _past_tags(content, end) if content[end : end + 1] != b"\xff" else end
        return cls(content[start:], frames, end > len(content)) if frames else None

    @property
    def is_cut(self) -> bool:
        return self.ends_within_frame or self.frames < (self._announced or 0)

    def is_longer_than(self, samples: int) -> bool:
        """Whether a decoder that expects so many samples would stop early."""
        # The frame that holds the count has no sound, and only some encoders count it.
        if self._announced is not None and self.frames <= self._announced + 1 and self._has_xing:
            return False
        return samples < self.frames * (1152 if self._is_mpeg_1 else 576)

    def with_count(self) -> bytes:
        """The file behind a Xing frame that counts all its frames."""
        sync, version, rate, mode = self.content[:4]
        header = bytes([sync, version | 1, 0xE0 | rate & 0x0C, mode])  # no checksum, most room
        frame = header.ljust(self._xing_at, b"\0") + b"Xing\0\0\0\1" + self.frames.to_bytes(4)
        return frame.ljust(_frame_size(header[:3]), b"\0") + self.content

    @property
    def _is_mpeg_1(self) -> bool:
        return bool(self.content[1] & 8)

    @property
    def _xing_at(self) -> int:
        mono = self.content[3] >> 6 == 3
        return (21 if mono else 36) if self._is_mpeg_1 else (13 if mono else 21)

    @property
    def _has_xing(self) -> bool:
        return self.content.startswith((b"Xing", b"Info"), self._xing_at)

    @property
    def _announced(self) -> int | None:
        if self._has_xing:
            flags, count = (self._number(self._xing_at + offset) for offset in (4, 8))
            return count if flags & 1 else None
        return self._number(50) if self.content.startswith(b"VBRI", 36) else None

    def _number(self, at: int) -> int:
        return int.from_bytes(self.content[at : at + 4])


def _past_tags(content: bytes, at: int) -> int:
    """ID3 tags stand before and after the frames, and between those of joined files."""
    while content.startswith((b"ID3", b"TAG"), at):
        if content.startswith(b"TAG", at):
            size = 128
        else:
            size = 10 + sum(byte << 7 * i for i, byte in enumerate(content[at + 9 : at + 5 : -1]))
        at = min(at + size, len(content))
    return at


def _frame_size(header: bytes) -> int:
    """Of a Layer III frame, from its first three bytes; 0 for anything else."""
    return _size(header[1], header[2]) if header[0] == 0xFF else 0


@cache
def _size(second: int, third: int) -> int:
    version, rate = second >> 3 & 3, third >> 2 & 3
    if second & 0xE6 != 0xE2 or version == 1 or rate == 3:
        return 0
    samples, kilobits = (1152, _KILOBITS_MPEG_1) if version == 3 else (576, _KILOBITS_LATER)
    size = samples * kilobits[third >> 4] * 125 // _SAMPLE_RATES[version][rate]
    return size and size + (third >> 1 & 1)
