import gzip
import struct

import numpy as np
import pytest

import colds

PIXELS = np.arange(60, dtype=np.uint8).reshape(5, 3, 4)
LABELS = np.arange(5, dtype=np.uint8)


def idx(values, code=0x08):
    header = struct.pack(f">2xBB{values.ndim}I", code, values.ndim, *values.shape)
    return header + values.astype(values.dtype.newbyteorder(">")).tobytes()


def test_three_forms_of_mnist_give_the_same_digits(data):
    def digits(source, columns, **csv_options):
        schema = colds.Schema(columns, target="label", **csv_options)
        features, labels = next(iter(colds.Loader(source, schema, batch_size=10_000)))
        return features["image"], labels

    folder = data / "mnist"
    columns = {"label": "int64", "image": colds.Array(shape=(28, 28), dtype="uint8")}
    table = colds.scan_idx(
        folder / "t10k-images-idx3-ubyte.gz", folder / "t10k-labels-idx1-ubyte.gz"
    )
    images, labels = digits(table, columns)
    assert images.shape == (10_000, 28, 28)
    assert labels[:10].tolist() == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]

    from_csv = digits(folder / "mnist_test_10.csv", columns, header=False)
    np.testing.assert_array_equal(from_csv[0], images[:10])
    np.testing.assert_array_equal(from_csv[1], labels[:10])

    wide = colds.scan(data / "parquet/mnist_test_wide.parquet").rename({"y": "label"})
    names = [f"x{pixel}" for pixel in range(784)]
    from_parquet = digits(wide, columns | {"image": columns["image"].replace(columns=names)})
    np.testing.assert_array_equal(from_parquet[0], images)
    np.testing.assert_array_equal(from_parquet[1], labels)


@pytest.mark.parametrize(
    ("code", "dtype"), [(8, "u1"), (9, "i1"), (11, "i2"), (12, "i4"), (13, "f4"), (14, "f8")]
)
def test_every_dtype(write, code, dtype):
    values = (PIXELS.astype(int) - 30).astype(dtype)
    result = colds.scan_idx(write(idx(values, code), "images")).collect()
    np.testing.assert_array_equal(result["image"].to_numpy(), values, strict=True)


def test_compression_is_told_by_content(write):
    images, labels = write(gzip.compress(idx(PIXELS)), "images"), write(idx(LABELS), "labels.gz")
    assert colds.scan_idx(images, labels).collect().row(4) == (PIXELS[4].tolist(), 4)


@pytest.mark.parametrize(
    ("content", "message", "row"),
    [
        (idx(PIXELS)[:-13], "cut off here", 3),
        (gzip.compress(idx(PIXELS)[:-1]), "cut off here", 4),
        (gzip.compress(idx(PIXELS))[:-12], "cut off or damaged", None),
        (idx(PIXELS)[:9], "inside its header", None),
        (idx(PIXELS) + b"\0", "1 more bytes", 5),
        (struct.pack(">2xBB3I", 8, 3, *[2**32 - 1] * 3), "cut off here", 0),
        (b"<html>Not found", "not an IDX file", None),
        (b"", "not an IDX file", None),
        (idx(LABELS), "images come first", None),
    ],
    ids=range(9),
)
def test_a_bad_file_is_located(write, content, message, row):
    path = write(content, "images")
    with pytest.raises(colds.DataError, match=message) as caught:
        colds.scan_idx(path, write(idx(LABELS), "labels")).collect()
    assert (caught.value.path, caught.value.row) == (str(path), row)


def test_unequal_counts(write):
    with pytest.raises(colds.DataError, match="4 labels, but .* 5 images"):
        colds.scan_idx(write(idx(PIXELS), "images"), write(idx(LABELS[:4]), "labels"))
