import io
import re
import struct
import subprocess
import sys
import wave

import numpy as np
import polars as pl
import pytest
import soundfile

import colds
from tests.schema.kinds.record_log_mel import PRESETS, RECORDED, sound


def encoded(samples, rate=16000, format="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=format, subtype=subtype)
    return file.getvalue()


def load(kind, *contents):
    table = pl.DataFrame({"clip": pl.Series(contents, dtype=pl.Binary)})
    return next(iter(colds.Loader(table, colds.Schema({"clip": kind}))))


def tone(rate, seconds=1.0):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


@pytest.mark.parametrize("preset", PRESETS)
def test_log_mel_agrees_with_tensorflow(preset):
    rate, _, _, (frames, hop) = PRESETS[preset]
    with np.load(RECORDED) as recorded:
        expected = recorded[preset]
    content = encoded(sound(rate), rate)
    np.testing.assert_allclose(
        load(colds.Audio(log_mel=preset), content)["clip"][0], expected, atol=1e-4, rtol=0
    )
    examples = [expected[i : i + frames] for i in range(0, len(expected) - frames + 1, hop)]
    batch = load(colds.Audio(log_mel=preset, examples=True), content)
    np.testing.assert_allclose(batch["clip"][0], examples, atol=1e-4, rtol=0)


def test_a_long_clip_equals_its_pieces():
    samples, kind = np.tile(sound(16000), 12), colds.Audio(log_mel="vggish")
    whole = kind.decode_file(samples)
    assert whole.shape == (1198, 64)
    np.testing.assert_allclose(whole[1100:], kind.decode_file(samples[-16000:]), atol=1e-5)


def test_own_log_mel_settings_survive_a_schema_file(tmp_path):
    settings = {"window": 200, "hop": 80, "bands": 20, "low": 0, "high": 4000}
    schema = colds.Schema(
        {"clip": colds.Audio(sample_rate=8000, log_mel=settings, examples=(10, 5))}
    )
    schema.save(tmp_path / "schema.toml")
    kind = colds.Schema.load(tmp_path / "schema.toml")["clip"]
    examples = load(kind, encoded(tone(8000), 8000))["clip"]
    assert examples.shape == (1, 18, 10, 20)
    # 440 Hz is 550 mel, and the centres of the bands lie 102 mel apart.
    assert (examples.argmax(axis=-1) == 4).all()


def test_real_files(data):
    with wave.open(str(data / "audio/fsdd_digit0.wav")) as file:
        expected = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    batch = load(colds.Audio(), (data / "audio/fsdd_digit0.wav").read_bytes())
    np.testing.assert_array_equal(batch["clip"][0], expected, strict=True)
    stereo, _ = soundfile.read(data / "audio/jfk.flac")
    batch = load(colds.Audio(), (data / "audio/jfk.flac").read_bytes())
    np.testing.assert_allclose(batch["clip"][0], stereo.mean(axis=1), atol=1e-7)


@pytest.mark.parametrize(
    ("format", "subtype"),
    [("WAV", name) for name in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    + [("WAVEX", "PCM_16"), ("RF64", "PCM_16"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24")],
)
def test_every_depth_has_one_scale_and_is_refused_when_cut(format, subtype):
    content = encoded(np.stack([tone(8000), 0 * tone(8000)], axis=1), 8000, format, subtype)
    atol = 1e-2 if subtype == "PCM_U8" else 1e-4
    np.testing.assert_allclose(colds.Audio().decode_file(content), tone(8000) / 2, atol=atol)
    with pytest.raises(colds.DataError, match="cut off|not a whole"):
        colds.Audio().decode_file(content[:-200])


def burst(rate, channels=1):
    """Noise, then silence: under a variable bit rate the first frames are the largest."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (rate // 2, channels))
    return np.concatenate([noise, np.zeros((rate, channels))])


@pytest.mark.parametrize("duration", [None, 0.1])
@pytest.mark.parametrize(
    ("format", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS"), ("NIST", None)]
)
def test_other_formats_are_refused_wherever_they_are_cut(format, subtype, duration):
    content, kind = encoded(burst(16000), 16000, format, subtype), colds.Audio(duration=duration)
    assert len(kind.decode_file(content)) == (duration or 1.5) * 16000
    for end in (*range(1, len(content), len(content) // 40), -11, -1):
        with pytest.raises(colds.DataError):
            kind.decode_file(content[:end])


def test_joined_ogg_files_are_not_read_as_the_first():
    with pytest.raises(colds.DataError, match="several Ogg streams"):
        colds.Audio().decode_file(2 * encoded(tone(8000), 8000, "OGG"))


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (24000, 2), (32000, 1), (44100, 2)])
def test_an_mp3_is_as_long_as_its_frames(rate, channels):
    content, decode = encoded(burst(rate, channels), rate, "MP3"), colds.Audio().decode_file
    whole = decode(content)
    starts = [found.start() for found in re.finditer(re.escape(content[:2]), content)]
    bare = content[starts[1] :]  # without the frame that counts the others
    vbri = content[:4].ljust(36, b"\0") + b"VBRI" + bytes(10) + content.partition(b"Xing")[2][4:8]
    tagged = b"ID3\3\0\0\0\0\1\2" + bytes(130) + content + b"TAG" + bytes(125)
    np.testing.assert_array_equal(decode(tagged), whole)
    for uncounted in (bare, vbri.ljust(starts[1], b"\0") + bare):
        samples = decode(uncounted)
        assert len(whole) <= len(samples) < len(whole) + 4000
        assert np.square(samples).sum() == pytest.approx(np.square(whole).sum(), rel=0.01)
    assert 2 * len(whole) <= len(decode(tagged + tagged)) < 2 * len(whole) + 8000
    between_frames = content[: starts[-3]]
    for cut in (
        bare[:-5],
        between_frames,
        vbri.ljust(starts[1], b"\0") + between_frames[starts[1] :],
    ):
        with pytest.raises(colds.DataError, match="cut off"):
            decode(cut)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000])
def test_a_streamed_wav_has_no_length_and_is_whole(size):
    content = bytearray(encoded(sound(16000)))
    content[4:8] = content[40:44] = struct.pack("<I", size)
    assert len(colds.Audio().decode_file(bytes(content))) == 16000


def test_resampling_keeps_the_pitch():
    clips = [encoded(tone(rate), rate) for rate in (8000, 16000, 44100)]
    batch = load(colds.Audio(sample_rate=16000), *clips)
    np.testing.assert_allclose(batch["clip"][:, 500:-500], [tone(16000)[500:-500]] * 3, atol=1e-3)
    start = load(colds.Audio(sample_rate=16000, duration=0.5), *clips)
    np.testing.assert_allclose(start["clip"], batch["clip"][:, :8000], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"transform": lambda row, _: row, "max_errors": 5}])
def test_mixed_rates_are_noticed_across_batches(options):
    clips = [encoded(tone(8000), 8000), encoded(tone(16000))]
    schema = colds.Schema({"clip": colds.Audio()})
    with pytest.raises(colds.DataError, match="8000 Hz and at 16000 Hz"):
        list(colds.Loader({"clip": clips}, schema, 1, **options))
    for clip, length in zip(clips, (8000, 16000), strict=True):
        assert colds.Loader({"clip": [clip]}, schema).peek()["clip"].shape == (1, length)
        assert colds.parse({"clip": clip}, schema)["clip"].shape == (1, length)


def test_mixed_rates_are_noticed_in_sequences():
    slow, fast = (encoded(tone(8000), rate) for rate in (8000, 16000))
    schema = colds.Schema({"clip": colds.Audio()})
    for cells in ([[slow, fast]], [[slow, slow], [fast, fast]]):
        with pytest.raises(colds.DataError, match="8000 Hz and at 16000 Hz"):
            list(colds.Loader({"clip": cells}, schema))
    batch = colds.Loader({"clip": [[slow, slow], [slow]]}, schema).peek()
    assert batch["clip_valid"].tolist() == [[True, True], [True, False]]


def test_mixed_rates_need_a_sample_rate():
    with pytest.raises(colds.DataError, match="8000 Hz and at 16000 Hz"):
        load(colds.Audio(), encoded(tone(8000), 8000), encoded(tone(16000)))


def test_clips_are_padded_to_the_longest():
    batch = load(colds.Audio(), encoded([0.5] * 3), encoded([0.25] * 2))
    assert batch["clip"].tolist() == [[0.5, 0.5, 0.5], [0.25, 0.25, 0]]
    assert batch["clip_valid"].tolist() == [[True] * 3, [True, True, False]]


@pytest.mark.parametrize("options", [{}, {"log_mel": "vggish"}, {"valid": True}])
def test_clips_are_padded_after_a_transform(options):
    clips = [encoded(tone(16000, 0.1)), encoded(tone(16000, 0.2)), None][: 2 + ("valid" in options)]
    schema = colds.Schema({"clip": colds.Audio(**options)})
    doubled = colds.Loader(
        {"clip": clips}, schema, transform=lambda row, _: row | {"clip": 2 * row["clip"]}
    )
    plain = colds.Loader({"clip": clips}, schema).peek()
    np.testing.assert_equal(doubled.peek(), plain | {"clip": 2 * plain["clip"]})


def test_duration_cuts_and_pads():
    kind = colds.Audio(sample_rate=1000, duration=0.003)
    clips = encoded([0.5] * 4, 1000), encoded([0.25] * 2, 1000)
    assert {k: v.tolist() for k, v in load(kind, *clips).items()} == {
        "clip": [[0.5] * 3, [0.25, 0.25, 0]]
    }
    assert load(kind.replace(valid=True), *clips, None)["clip_valid"].sum(axis=1).tolist() == [
        3,
        2,
        0,
    ]
    assert load(kind.replace(valid=True), None)["clip"].tolist() == [[0, 0, 0]]


def test_a_clip_shorter_than_an_example_is_not_lost():
    kind = colds.Audio(log_mel="vggish", examples=True)
    batch = load(kind, encoded(tone(16000, 0.3)), encoded(tone(16000, 2)))
    assert batch["clip"].shape == (2, 2, 96, 64)
    assert batch["clip_valid"].tolist() == [[True, False], [True, True]]
    np.testing.assert_allclose(batch["clip"][0, 0, 31:], np.log(0.01), rtol=1e-6)


def test_a_list_of_clips_is_a_sequence():
    table = pl.DataFrame({"clip": [[encoded([0.5], 1000), encoded([0.25] * 3, 1000)]]})
    batch = next(iter(colds.Loader(table, colds.Schema({"clip": colds.Audio(duration=0.002)}))))
    assert batch["clip"].tolist() == [[[0.5, 0], [0.25, 0.25]]]


def test_the_cache_and_a_pack_change_nothing(write, tmp_path):
    write(encoded(tone(8000, 0.5), 8000), "a.wav")
    write(encoded(tone(8000), 8000, "FLAC"), "b.flac")
    table, schema = (
        write("clip\na.wav\nb.flac\n"),
        colds.Schema({"clip": colds.Audio(duration=1, valid=True)}),
    )
    colds.pack(table, schema, tmp_path / "pack")
    first, *others = [
        *colds.Loader(table, schema, cache=True, epochs=2),
        *colds.Loader(tmp_path / "pack"),
    ]
    assert first["clip_valid"].sum(axis=1).tolist() == [4000, 8000]
    np.testing.assert_equal(others, [first, first])


def test_serving_takes_a_path_bytes_or_samples(write):
    content = encoded(sound(16000))
    schema = colds.Schema({"clip": colds.Audio(log_mel="vggish", duration=2)})
    expected = load(schema["clip"], content)["clip"]
    for cell in (str(write(content, "a.wav")), content, sound(16000), sound(16000) / 32768):
        np.testing.assert_array_equal(colds.parse([{"clip": cell}], schema)["clip"], expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>" * 20, "not a whole WAV"),
        (encoded(np.zeros(0)), "no sound"),
        (encoded([0.0, np.nan], subtype="FLOAT"), "NaN"),
        (encoded(np.zeros(20_000), rate=1), "more than 268,435,456 samples"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_named(write, content, message):
    path = write(content, "bad.wav")
    loader = colds.Loader(
        write("clip\nbad.wav\n"), colds.Schema({"clip": colds.Audio(sample_rate=16000)})
    )
    with pytest.raises(colds.DataError, match=message) as caught:
        list(loader)
    assert (caught.value.path, caught.value.column) == (str(path), "clip")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_mel": "vggish", "sample_rate": 8000}, "defined at 16000 Hz"),
        ({"log_mel": "whisper"}, "whisper"),
        ({"log_mel": {"window": 400, "hop": 160}}, "needs a sample_rate"),
        ({"log_mel": {"window": 400, "hop": 160}, "sample_rate": 8000}, "half the sample rate"),
        ({"log_mel": {"window": 400, "hop": 160, "band": 8}}, "Did you mean 'bands'"),
        ({"log_mel": {"window": 400, "hop": 9, "fft": 256}, "sample_rate": 16000}, "fft must"),
        ({"log_mel": "vggish", "examples": True, "duration": 0.5}, "0.975 seconds"),
        ({"examples": True}, "set log_mel"),
        ({"duration": 0}, "duration"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(colds.SchemaError, match=message):
        colds.Audio(**options)


def test_an_array_with_channels_first_is_not_read_as_one_sample():
    with pytest.raises(colds.DataError, match="Transpose"):
        colds.Audio().decode_file(np.zeros((1, 500)))


def test_a_duration_past_the_limit_is_refused():
    with pytest.raises(colds.SchemaError, match="268,435,456"):
        load(colds.Audio(duration=1e6), encoded([0.5]))


def test_without_the_extra_the_message_gives_the_command():
    program = "import sys, colds; sys.modules['soxr'] = None; colds.Audio().decode_file(b'')"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stderr.endswith('pip install ".[audio]"\n')
