"""Sound files to samples and to log-mel spectrograms."""

import wave

import numpy as np

from benchmarks.race import Workload, delivered, real_data
from benchmarks.workloads.images import colds_loader, torch_files, with_torch, write_table

CLIPS, SECONDS, RATE, BATCH = 1500, 4, 16000, 32


def speech_clips(folder, times=1):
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
    (folder / "clips.csv").write_text("clip,label\n" + rows * times)


log_mel = Workload(
    "log-mel", "4-second WAV files to shuffled VGGish log-mel batches", speech_clips, rounds=3
)


@log_mel.contender("colds")
def with_colds(folder):
    import colds

    clip = colds.Audio(log_mel="vggish", duration=SECONDS)
    schema = colds.Schema({"clip": clip, "label": "int32"}, target="label")

    return delivered(lambda: colds.Loader(folder / "clips.csv", schema, BATCH, shuffle=True))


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
        return batches.prefetch(auto).as_numpy_iterator()

    return delivered(run)


@log_mel.contender("tf.data, by clip")
def with_tf_by_clip(folder):
    return with_tf_signal(folder, batch_first=False)


@log_mel.contender("tf.data, by batch")
def with_tf_by_batch(folder):
    return with_tf_signal(folder, batch_first=True)


def stereo_flacs(folder, times=1):
    import soundfile

    stereo, rate = soundfile.read(real_data() / "audio/jfk.flac", dtype="int16")
    rng = np.random.default_rng(0)
    names = [[f"{number}.flac"] for number in range(64)]
    for (name,) in names:
        start = rng.integers(6 * rate)
        soundfile.write(folder / name, stereo[start : start + rng.integers(rate, 5 * rate)], rate)
    write_table(folder, ["clip"], names, 512 * times)


flac = Workload("flac", "Stereo FLACs of 1 to 5 s to padded 16 kHz mono", stereo_flacs, rounds=3)


@flac.contender("colds")
def _(folder):
    import colds

    return delivered(lambda: colds_loader(folder, {"clip": colds.Audio(sample_rate=RATE)}))


@flac.contender("DataLoader")
def _(folder):
    import soundfile
    import soxr
    import torch

    def load(path):
        samples, rate = soundfile.read(path, dtype="float32")
        return (torch.from_numpy(soxr.resample((samples[:, 0] + samples[:, 1]) / 2, rate, RATE)),)

    def collate(rows):
        clips, labels = zip(*rows, strict=True)
        return torch.nn.utils.rnn.pad_sequence(clips, batch_first=True), torch.tensor(labels)

    return with_torch(torch_files(folder, load), collate_fn=collate)
