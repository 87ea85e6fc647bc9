import numpy as np

from examples import depth
from tests.examples.reference import alike, close, pixels, resized, same, save, whole


def test_rgb_and_depth(data):
    folder = data / "rgbd"
    features, target = whole(depth.rgb_and_depth(folder / "pairs.txt"))
    names = np.loadtxt(folder / "pairs.txt", str)
    # The pixel under each centre. A centre on the edge between two may take either.
    y, x = (np.arange(55) + 0.5) * 480 / 55, (np.arange(74) + 0.5) * 640 / 74
    decided = np.outer(y % 1 > 0, x % 1 > 0)
    stored = np.stack([pixels(folder / name) for name in names[:, 1]])
    stored = stored[:, y.astype(int)][:, :, x.astype(int)][:, decided]
    assert stored.max() > 32_767 and stored.min() == 0
    close(target["depth"][:, decided], stored / 1000)
    same(target["depth_valid"][:, decided], stored > 0)
    for image, name in zip(features["rgb"], names[:, 0], strict=True):
        alike(image, resized(pixels(folder / name), (228, 304)) / 255, white=1)


def test_a_sphere_seen_through_four_faces_becomes_its_panorama(tmp_path):
    """The sphere's colour is the direction in which it is seen: right, down and ahead."""
    radius, focal = 40_000, depth.FACE_SIDE / 2
    y, x = (np.mgrid[:760, :1280] - np.reshape([379.5, 639.5], (2, 1, 1))) / focal
    ahead = np.ones_like(x)
    length = np.sqrt(x**2 + y**2 + 1)
    views = {
        "front": (x, y, ahead),
        "right": (ahead, y, -x),
        "back": (-x, y, -ahead),
        "left": (-ahead, y, x),
    }
    for face, rays in views.items():
        colours = np.dstack(rays / length) * 100 + 128
        save(tmp_path / f"rgb/{face}/000.png", colours.round().astype("uint8"))
        save(tmp_path / f"depth/{face}/000.png", (radius / length).round().astype("uint16"))
    batch = whole(depth.panoramas(tmp_path))

    down, turn = np.mgrid[-127.5:128, -255.5:256] * np.pi / 256
    rays = np.dstack([np.cos(down) * np.sin(turn), np.sin(down), np.cos(down) * np.cos(turn)])
    height = abs(rays[..., 1]) / abs(rays[..., ::2]).max(axis=-1) * focal
    inside, outside = height < 379, height > 381
    assert (batch["rgb"].shape, batch["rgb"].dtype) == ((1, 256, 512, 3), np.uint8)
    np.testing.assert_allclose(batch["rgb"][0][inside], rays[inside] * 100 + 128, atol=1)
    close(batch["distance"][0][inside], np.full((inside.sum(), 1), radius), radius / 500)
    assert not batch["rgb"][0][outside].any() and not batch["distance"][0][outside].any()
