"""Log-mel spectrograms from WAV files."""

import wave

import numpy as np

from benchmarks.race import Workload, real_data

CLIPS, SECONDS, RATE, BATCH = 1500, 4, 16000, 32


def speech_clips(folder):
    import soundfile
    import soxr

    stereo, rate = soundfile.read(real_data() / "audio/jfk.flac")
    speech = (soxr.resample(stereo.mean(axis=1), rate, RATE) * 32767).astype("<i2")
    starts = np.random.default_rng(0).integers(len(speech) - SECONDS * RATE, size=CLIPS)
    for number, start in enumerate(starts):
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes(speech[start : start + SECONDS * RATE].tobytes())
    rows = "".join(f"{number}.wav,{number % 10}\n" for number in range(CLIPS))
    (folder / "clips.csv").write_text("clip,label\n" + rows)


log_mel = Workload("log-mel", "4-second WAV files to shuffled VGGish log-mel batches", speech_clips)


@log_mel.contender("colds")
def with_colds(folder):
    import colds

    clip = colds.Audio(log_mel="vggish", duration=SECONDS)
    schema = colds.Schema({"clip": clip, "label": "int32"}, target="label")

    def run():
        loader = colds.Loader(folder / "clips.csv", schema, BATCH, shuffle=True)
        return sum(len(labels) for _, labels in loader)

    return run


def with_tf_signal(folder, *, batch_first):
    import tensorflow as tf

    weights = tf.signal.linear_to_mel_weight_matrix(64, 257, RATE, 125, 7500)

    def read(name, label):
        content = tf.io.read_file(f"{folder}/" + name)
        return tf.audio.decode_wav(content, 1, SECONDS * RATE).audio[:, 0], label

    def spectrogram(samples, label):
        magnitudes = tf.abs(tf.signal.stft(samples, 400, 160, 512))
        return tf.math.log(tf.matmul(magnitudes, weights) + 0.01), label

    def run():
        auto = tf.data.AUTOTUNE
        table = str(folder / "clips.csv")
        rows = tf.data.experimental.CsvDataset(table, [tf.string, tf.int32], header=True)
        rows = rows.shuffle(CLIPS)
        if batch_first:
            batches = rows.map(read, auto).batch(BATCH).map(spectrogram, auto)
        else:
            batches = rows.map(lambda *row: spectrogram(*read(*row)), auto).batch(BATCH)
        return sum(len(labels) for _, labels in batches.prefetch(auto).as_numpy_iterator())

    return run


@log_mel.contender("tf.data, by clip")
def with_tf_by_clip(folder):
    return with_tf_signal(folder, batch_first=False)


@log_mel.contender("tf.data, by batch")
def with_tf_by_batch(folder):
    return with_tf_signal(folder, batch_first=True)
