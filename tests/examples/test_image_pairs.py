import numpy as np
import pytest

import colds
from examples import image_pairs
from tests.examples.reference import (
    alike,
    close,
    cropped_or_padded,
    kitti_files,
    pixels,
    resized,
    same,
    save,
    whole,
)
from tests.pictures import scene


def window_of(crop, image):
    """The one window and orientation of `image` that `crop` shows, as a function."""
    found = []
    for top, left, turns, step in np.ndindex(*np.subtract(image.shape[:2], 511), 4, 2):

        def view(image, top=top, left=left, turns=turns, step=step):
            return np.rot90(image[top : top + 512, left : left + 512], turns)[:: 1 - 2 * step]

        if np.allclose(view(image)[::8, ::8], crop[::8, ::8], atol=1e-6):
            found.append(((top, left, turns, step), view))
    [result] = found
    return result


def test_hdrnet_divides_each_file_by_its_own_white_level(write, tmp_path):
    picture = scene(515, 517)
    deep = picture.astype("uint16") * 256 + 77
    save(tmp_path / "input/a.jpg", picture)
    save(tmp_path / "output/a.jpg", 255 - picture)
    save(tmp_path / "input/b, c.png", deep)
    save(tmp_path / "output/b, c.png", picture // 2)
    pairs = [
        (pixels(tmp_path / "input/a.jpg") / 255, pixels(tmp_path / "output/a.jpg") / 255),
        (deep / 65535, picture // 2 / 255),
    ]
    features, outputs = whole(image_pairs.hdrnet(write("a.jpg\nb, c.png\n" * 3, "filelist.txt")))
    choices = []
    for full, low, output in zip(features["input"], features["low_input"], outputs, strict=True):
        is_deep = abs(full * 255 - np.round(full * 255)).max() > 0.01
        before, after = pairs[int(is_deep)]
        choice, view = window_of(full, before)
        close(full, view(before))
        close(output, view(after))
        alike(low, resized(view(before), (256, 256)), white=1)
        choices.append((is_deep, *choice))
    assert sum(choice[0] for choice in choices) == 3
    assert all(len(set(values)) > 1 for values in zip(*choices, strict=True))


def test_kitti_flow(tmp_path):
    sizes = {"000000": (375, 1242), "000001": (370, 1224)}
    rows = [kitti_files(tmp_path, name, size, int(name)) for name, size in sizes.items()]
    first, second, flow, valid = (
        [cropped_or_padded(each, (376, 1242)) for each in column]
        for column in zip(*rows, strict=True)
    )
    features, target = whole(image_pairs.kitti_flow(tmp_path))
    close(features["first"], first)
    close(features["second"], second)
    same(target["flow"], flow, "float32")
    same(target["flow_valid"], valid)
    (tmp_path / "image_2/000000_11.png").unlink()
    with pytest.raises(colds.DataError, match="000000_11.png"):
        image_pairs.kitti_flow(tmp_path)
