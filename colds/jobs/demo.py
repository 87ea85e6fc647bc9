"""A small RGB-D data set, rendered here so that trying colds needs no download."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import PIL.Image
import polars as pl

from colds import files
from colds.errors import SchemaError
from colds.schema.kinds.base import Values
from colds.schema.kinds.column import Column
from colds.schema.kinds.depth import Depth
from colds.schema.kinds.image import Image
from colds.schema.kinds.label import Label
from colds.schema.schema import Location, Schema
from colds.threads import map_ordered, usable_cpus

TABLE, SCHEMA = "scenes.csv", "scenes.toml"

_ROWS, _HEIGHT, _WIDTH = 100, 240, 320
# Each room's wall colour, and the metres to its far wall.
_ROOMS = {
    "bedroom": ((0.62, 0.72, 0.95), 4.0),
    "hall": ((0.95, 0.70, 0.58), 8.0),
    "kitchen": ((0.98, 0.93, 0.62), 5.0),
    "office": ((0.64, 0.88, 0.72), 6.0),
}
_FLOOR, _SKY = (0.60, 0.45, 0.32), (0.85, 0.95, 1.0)
_CAMERA_HEIGHT = 1.2
_COMMENTS = {
    "rgb": "A path, relative to the table. It comes out as floats from 0 to 1.",
    "depth": "16-bit millimetres, given as metres. depth_valid is false where the file has 0.",
    "room": "Schema.fit found the classes; a batch holds their positions in this list.",
    "lux": "Schema.fit found the mean and the deviation.",
}


def write_demo(folder: Location) -> None:
    """Write the table, its images and its schema. A file with other content is never replaced."""
    contents = {Path(files.absolute(folder), name): data for name, data in _contents().items()}
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise SchemaError(
                f"{path} is there already and differs from the demo's, so nothing was written. "
                "Name another folder: colds demo FOLDER."
            )
    for path, content in contents.items():
        if not path.exists():
            with files.replacing(path) as temporary:
                temporary.write_bytes(content)


def _contents() -> dict[str, bytes]:
    random = np.random.default_rng(0)
    rooms = random.permutation(list(_ROOMS) * (_ROWS // len(_ROOMS))).tolist()
    table = pl.DataFrame(
        {
            "rgb": [f"rgb/{row:03d}.jpg" for row in range(_ROWS)],
            "depth": [f"depth/{row:03d}.png" for row in range(_ROWS)],
            "room": rooms,
            "lux": (2 + 500 * random.random(_ROWS) ** 2).round(1),
        }
    )
    schema = Schema(
        {
            "rgb": Image(size=(228, 304), dtype="float32"),
            "depth": Depth(size=(55, 74), scale=0.001, valid=True),
            "room": Label(),
            "lux": Column("float32", normalize="standard"),
        },
        target="depth",
    ).fit(table)
    contents = {TABLE: table.write_csv().encode(), SCHEMA: schema.to_toml(_COMMENTS).encode()}
    for pair in map_ordered(lambda row: _files(row, *table.row(row)), range(_ROWS), usable_cpus()):
        contents |= pair
    return contents


def _files(row: int, rgb_path: str, depth_path: str, room: str, lux: float) -> dict[str, bytes]:
    colours, metres = _render(room, np.random.default_rng([1, row]))
    exposure = 255 * min(1.0, 0.45 + 0.09 * float(np.log(lux)))
    rgb, depth = io.BytesIO(), io.BytesIO()
    PIL.Image.fromarray((colours * exposure).astype(np.uint8)).save(rgb, "JPEG", quality=90)
    PIL.Image.fromarray((metres * 1000).astype(np.uint16)).save(depth, "PNG", compress_level=3)
    return {rgb_path: rgb.getvalue(), depth_path: depth.getvalue()}


def _render(room: str, random: np.random.Generator) -> tuple[Values, Values]:
    """Colours and depth of a box with a window and three balls. A ray is t * (x, y, 1)."""
    paint, length = _ROOMS[room]
    x = ((np.arange(_WIDTH, dtype=np.float32) + 0.5) / _WIDTH - 0.5)[None] * 1.2
    y = ((np.arange(_HEIGHT, dtype=np.float32) + 0.5) / _HEIGHT - 0.5)[:, None] * 0.9
    left, right, window = random.uniform([-2.2, 1.2, -0.7], [-1.2, 2.2, 0.7]).tolist()
    to_wall, to_floor = np.maximum(left / x, right / x), _CAMERA_HEIGHT / np.abs(y)
    depth = np.minimum(np.minimum(to_wall, to_floor), length)
    on_floor = (depth == to_floor) & (y > 0)
    tiles = (np.floor(2 * x * depth) + np.floor(2 * depth)).astype(np.int32) & 1
    light = (1 - 0.04 * depth) * (1 - 0.15 * (depth == to_wall) - 0.2 * (on_floor & tiles))
    # A depth sensor gets no answer through glass.
    glass = (depth == length) & (np.abs(x * length - window) < 0.5) & (np.abs(y + 0.05) < 0.08)
    surface = on_floor + 2 * glass
    palette = [paint, _FLOOR, _SKY]
    for _ in range(3):
        radius, across, far = random.uniform([0.25, left + 0.5, 2.5], [0.5, right - 0.5, length])
        centre = [float(across), float(_CAMERA_HEIGHT - radius), float(far - radius)]
        along, norm = x * centre[0] + y * centre[1] + centre[2], x * x + y * y + 1
        inside = along**2 - norm * float(np.dot(centre, centre) - radius**2)
        distance = (along - np.sqrt(np.maximum(inside, 0))) / norm
        hit = (inside > 0) & (distance < depth)
        depth[hit], surface[hit] = distance[hit], len(palette)
        light[hit] = 0.35 + 0.65 * np.sqrt(inside[hit] / inside.max())
        palette.append(tuple(random.uniform(0.1, 1, 3)))
    depth[surface == 2] = 0
    return np.array(palette, np.float32)[surface] * light[..., None], depth
