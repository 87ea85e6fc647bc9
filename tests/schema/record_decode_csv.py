"""Record what `tf.io.decode_csv` does with each case. Run with TensorFlow installed."""

import itertools
import json
from pathlib import Path

import tensorflow as tf

DEFAULTS = [[], [7], [0.5], ["none"], [""], [2**40], "int32", "int64", "float64", "string"]
CELLS = [
    "", '""', " ", "1", "-1", "+1", " 12 ", '"3"', "007", "3.0", "1.5", ".5", "5.", "1e3", "1e-3",
    "2147483647", "2147483648", "-2147483649", "9223372036854775807", "9223372036854775808",
    "16777217", "0.1", "1e40", "nan", "inf", "-inf", "0x10", "1_000", "1 2", "--1", "abc", "é",
    '"a,b"', '"a""b"', '"a\nb"', 'a"b', '"a"b', '"a', "1,2", None,
]  # fmt: skip


def outcome(default, line):
    default = tf.constant([], default) if isinstance(default, str) else default
    try:
        value = tf.io.decode_csv(line, [[0], default])[1]
    except tf.errors.InvalidArgumentError:
        return "refused"
    item = value.numpy()
    return f"{value.dtype.name} {item.decode() if isinstance(item, bytes) else item.item()!r}"


if __name__ == "__main__":
    lines = ["1" if cell is None else f"1,{cell}" for cell in CELLS]
    cases = [[d, line, outcome(d, line)] for d, line in itertools.product(DEFAULTS, lines)]
    rows = ",\n".join(json.dumps(case) for case in cases)
    Path(__file__).with_name("decode_csv_tensorflow.json").write_text(f"[\n{rows}\n]\n")
