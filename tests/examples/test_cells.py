import numpy as np
import pytest

import colds
from examples import cells
from tests.examples.reference import lines, pixels, same, save, whole
from tests.pictures import noise


@pytest.mark.parametrize("separator", ",:")
@pytest.mark.parametrize(("fraction", "window"), [(None, slice(None)), (0.5, slice(128, 384))])
def test_image_and_mask(data, write, separator, fraction, window):
    base, names = data / "cells", {"image": "dsb2018/img2d.tif", "mask": "dsb2018/mask2d.tif"}
    table = write(lines([names.values()], separator))
    batch = whole(cells.image_and_mask(table, base, separator, fraction))
    for column, name in names.items():
        same(batch[column], [pixels(base / name)[window, window]], "float32")
        same(batch[f"{column}_path"], [f"{base}/{name}"], object)


def test_sequences_share_one_crop(write, tmp_path):
    # Each pixel holds its own position, so an image tells where it was cut.
    images = np.arange(6 * 60 * 80, dtype="uint16").reshape(2, 3, 60, 80, 1) + 30_000
    masks = noise(*images.shape)
    names = np.array([[[f"t{r}{t}.tif", f"m{r}{t}.png"] for t in range(3)] for r in range(2)])
    for index in np.ndindex(2, 3):
        save(tmp_path / "base" / names[index][0], images[index])
        save(tmp_path / "base" / names[index][1], masks[index])
    batch = whole(cells.sequences(write(lines(names.reshape(2, 6))), tmp_path / "base", 3, 16))
    corners = batch["images"][:, 0, 0, 0, 0].astype(int) - images[:, 0, 0, 0, 0]
    assert corners[0] != corners[1]
    for row, (top, left) in enumerate(zip(*np.divmod(corners, 80), strict=True)):
        window = np.s_[row, :, top : top + 16, left : left + 16]
        same(batch["images"][row], images[window], "float32")
        same(batch["masks"][row], masks[window], "int64")
    same(batch["images_path"], np.char.add(f"{tmp_path}/base/", names[..., 0]), object)
    same(batch["masks_path"], np.char.add(f"{tmp_path}/base/", names[..., 1]), object)


def test_forward_and_backward(write, tmp_path):
    frames, base = noise(3, 20, 30, 1, dtype="uint16"), tmp_path / "base"
    paths = [str(save(base / f"t{time}.tif", frame)) for time, frame in enumerate(frames)]
    forward = write("t0.tif\nt1.tif\nt2.tif\n", "forward.csv")
    batch = whole(cells.forward_and_backward(forward, write("t2.tif\nt1.tif\nt0.tif\n"), base))
    same(batch["forward"], frames, "float32")
    same(batch["backward"], frames[::-1], "float32")
    same(batch["forward_path"], paths, object)
    same(batch["backward_path"], paths[::-1], object)
    with pytest.raises(colds.DataError, match="2 rows"):
        cells.forward_and_backward(forward, write("t2.tif\nt1.tif\n"), base)
