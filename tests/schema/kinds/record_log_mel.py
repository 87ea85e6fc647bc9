"""Record TensorFlow's log-mel values for test_audio.py. Run it where TensorFlow is installed."""

from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_name("log_mel_tensorflow.npz")
# Sample rate; window, hop and FFT length; log offset; frames and hop of an example.
PRESETS = {
    "vggish": (16000, (400, 160, 512), 0.01, (96, 96)),
    "dcase": (44100, (1102, 441, 2048), 0.001, (25, 12)),
}


def sound(rate):
    """A second of a rising tone in noise, as 16-bit samples, from integer arithmetic alone."""
    step = np.arange(rate, dtype=np.int64)
    tone = np.abs(step * step * 4000 // rate % 16000 - 8000) - 4000
    noise = step**3 % 1_000_003 % 4001 - 2000
    return (tone + noise).astype(np.int16)


def tensorflow_log_mel(samples, preset):
    import tensorflow as tf

    rate, framing, offset, _ = PRESETS[preset]
    magnitudes = tf.abs(tf.signal.stft(samples, *framing))
    weights = tf.signal.linear_to_mel_weight_matrix(64, framing[2] // 2 + 1, rate, 125, 7500)
    return tf.math.log(tf.matmul(magnitudes, weights) + offset).numpy()


if __name__ == "__main__":
    values = {
        preset: tensorflow_log_mel(sound(rate) / np.float32(32768), preset)
        for preset, (rate, *_) in PRESETS.items()
    }
    np.savez_compressed(RECORDED, **values)
