"""A small set of images, depth maps and sequences for the tests of packs and checks."""

import wave

import numpy as np
import PIL.Image

import colds

ROWS = 12


def write_scenes(folder, rows=ROWS):
    """Writes scenes.csv and its files. Each picture is a formula of its row's number."""
    lines = ["id,rgb,depth,room,lux,note"]
    for row in range(rows):
        for name, pixels in {"rgb": rgb(row), "depth": depth(row)}.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(pixels).save(folder / name / f"{row}.png")
        room = ["hall", "den", "loft"][row % 3]
        lines.append(f"{row},rgb/{row}.png,depth/{row}.png,{room},{row * 1.5},n{row}")
    (folder / "scenes.csv").write_text("\n".join(lines) + "\n")
    return folder / "scenes.csv"


def rgb(row):
    return ((np.arange(12 * 16 * 3).reshape(12, 16, 3) * 7 + row) % 256).astype(np.uint8)


def depth(row):
    return (np.arange(12 * 16).reshape(12, 16) * 300 + row).astype(np.uint16)


def scene_schema(size=(6, 8)):
    return colds.Schema(
        {
            "id": "int32",
            "rgb": colds.Image(size=size),
            "depth": colds.Depth(size=size),
            "room": colds.Label(classes=["den", "hall", "loft"]),
            "lux": "float32",
        },
        target="room",
    )


def batches(source, schema=None, **options):
    """Two shuffled epochs, as lists that compare with ==."""
    options = {"batch_size": 5, "shuffle": True, "epochs": 2} | options
    return [plain(batch) for batch in colds.Loader(source, schema, **options)]


def plain(value):
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    return value.dtype.name, value.tolist()


def write_mixed_units(folder, odd):
    """A table and its schema. Row `odd` alone has 8-bit depth, and a sound at 16 kHz."""
    for row in range(ROWS):
        pixels = depth(row).astype(np.uint8 if row == odd else np.uint16)
        PIL.Image.fromarray(pixels).save(folder / f"{row}.png")
        with wave.open(str(folder / f"{row}.wav"), "wb") as sound:
            sound.setparams((1, 2, 16_000 if row == odd else 8000, 0, "NONE", ""))
            sound.writeframes(bytes(200 + 2 * (row % 11)))
    lines = [f"{row}.png,{row}.wav\n" for row in range(ROWS)]
    (folder / "mixed.csv").write_text("".join(["depth,sound\n", *lines]))
    schema = colds.Schema({"depth": colds.Depth(scale=0.01), "sound": colds.Audio()})
    return folder / "mixed.csv", schema
