"""Colour images with depth: single views, and panoramas from the faces of a cube."""

import numpy as np

import colds

FACES = ["front", "right", "back", "left"]
FACE_SIDE = 1065  # pixels that span 90 degrees in a frame of 1280 that spans 100


def rgb_and_depth(path):
    """RGB at 228x304, metres at 55x74, and where the depth is valid.

    Depth stays unsigned and takes the nearest pixel, so a hole never blends into its neighbours.
    """
    return colds.Loader(path, colds.Schema.load("nyu-depth"), batch_size=8)


def panoramas(folder):
    """`rgb/FACE/*.png` and `depth/FACE/*.png` to a 256x512 panorama and its distances."""
    square = {"size": (FACE_SIDE, FACE_SIDE), "fit": "crop_or_pad"}
    kinds = {"rgb": colds.Image(**square), "depth": colds.Depth(**square)}
    columns = {f"{part}_{face}": kind for part, kind in kinds.items() for face in FACES}
    patterns = {name: name.replace("_", "/") + "/{frame}.png" for name in columns}
    table = colds.scan_folder(folder, **patterns)
    return colds.Loader(table, colds.Schema(columns), 4, transform=equirectangular(256, 512))


def equirectangular(height, width):
    """A transform that looks each direction up in its face. Above and below the faces is zero."""
    latitude = np.pi * ((np.arange(height)[:, np.newaxis] + 0.5) / height - 0.5)
    quarters = 4 * (np.arange(width) + 0.5) / width - 2  # turned from the middle of the front
    nearest = np.round(quarters).astype(int)
    longitude = (quarters - nearest) * np.pi / 2
    x, y = np.broadcast_arrays(np.tan(longitude), np.tan(latitude) / np.cos(longitude))
    seen = (abs(y) < 1)[..., np.newaxis]
    rows, columns = (((np.array([y, x]) + 1) / 2 * FACE_SIDE).astype(int)).clip(0, FACE_SIDE - 1)
    # Depth runs along a face's axis, and distance along the ray.
    ray = np.sqrt(1 + x**2 + y**2, dtype=np.float32)[..., np.newaxis]

    def project(row, rng):
        def look_up(part):
            faces = np.stack([row[f"{part}_{face}"] for face in FACES])
            return faces[nearest % 4, rows, columns] * seen

        return {"rgb": look_up("rgb"), "distance": look_up("depth") * ray}

    return project
