import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from examples import sounds
from tests.examples.reference import close, same, whole


def log_mel_examples(samples):
    def mel(hertz):
        return 1127 * np.log1p(hertz / 700)

    frames = sliding_window_view(samples, 1102)[::441] * np.hanning(1103)[:-1]
    bins, edges = mel(np.fft.rfftfreq(2048, 1 / 44100)), np.linspace(mel(125), mel(7500), 66)
    bands = np.column_stack([np.interp(bins, edges[n : n + 3], [0, 1, 0]) for n in range(64)])
    spectrogram = np.log(abs(np.fft.rfft(frames, 2048)) @ bands + 0.001)
    return sliding_window_view(spectrogram, (25, 64))[::12, 0]


def test_dcase(data, write, tmp_path):
    speech, rate = soundfile.read(data / "audio/jfk.flac", frames=4 * 44100)
    assert rate == 44100
    (tmp_path / "clips").mkdir()
    expected = []
    for name, clip in [("a.wav", speech[rate : 2 * rate, 0]), ("b.wav", speech[2 * rate :, 1])]:
        soundfile.write(tmp_path / "clips" / name, clip, rate)
        expected.append(log_mel_examples(soundfile.read(tmp_path / "clips" / name)[0]))
    table = write("fname,label,manually_verified\na.wav,Writing,1\nb.wav,Bark,0\n")
    examples, labels = whole(sounds.dcase(table, tmp_path / "clips"))
    close(examples, np.concatenate(expected), tolerance=5e-3)  # float32 in near-silent bands
    same(labels, np.eye(41)[[40] * 7 + [2] * 15], "float32")
