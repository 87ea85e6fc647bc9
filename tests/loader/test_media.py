import gc
import io
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import PIL.Image
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import colds
from colds import Array, DataError, Depth, Flow, Image, Mask, files
from colds.loader.media import MediaColumns, cache
from tests.pictures import batch_of, flo, noise, npy, run, saved, scene

ROWS = 12
KINDS = {
    "photo": Image(size=(24, 24), mean=(0.4, 0.5, 0.6), std=0.3, layout="chw"),
    "frames": Image(size=(20, 20), fit="contain", standardize=True),
    "mask": Mask(size=(9, 9), fit="contain", fill=-1, valid=True),
    "depth": Depth(size=(7, 7), scale=0.001, valid=True),
    "flow": Flow(size=(8, 8), valid=True),
}
RECIPES = {
    "plain": [],
    "turns": [colds.RandomFlip(vertical=True), colds.RandomRotate90()],
    "crops": [colds.RandomResizedCrop(), colds.RandomFlip()],
    "centre": [colds.CenterCrop(50), colds.RandomFlip()],
}


@pytest.fixture
def table(write):
    def column(name, content):
        return [str(write(content(row), f"{name}{row}")) for row in range(ROWS)]

    photos = column("photo", lambda row: saved(noise(120, 160, 3, seed=row), "jpeg"))
    masks = column("mask", lambda row: saved(noise(30, 40, dtype=f"u{row % 2 + 1}", seed=row)))
    return pl.DataFrame(
        {
            "photo": photos,
            "frames": [[photos[row], photos[row - 1]] for row in range(ROWS)],
            "mask": [*masks[:-1], None],
            "depth": column("depth", lambda row: saved(noise(30, 40, dtype="uint16", seed=row))),
            "flow": [flo(noise(15, 20, 2, seed=row)) for row in range(ROWS)],
        }
    )


@pytest.fixture
def reads(monkeypatch):
    counts = Counter()

    def read(location):
        counts[location] += 1
        return files.read_bytes(location)

    monkeypatch.setattr(files, "start_reads", lambda _: read)
    return counts


def assert_same(one, other):
    assert list(one) == list(other)
    for name in one:
        assert_array_equal(one[name], other[name], name, strict=True)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("budget", [0, 9000, 200_000, 1 << 30])
def test_chunks_and_cache_change_no_byte(table, recipe, budget):
    columns = MediaColumns(KINDS, RECIPES[recipe], budget, ROWS)
    for epoch, chunk in enumerate([5, 1, None]):
        rows = np.random.default_rng(epoch).integers(ROWS, size=ROWS)
        cells = table[rows].to_dict()
        expected = batch_of(KINDS, cells, RECIPES[recipe], seed=epoch, rows=rows)
        assert_same(run(columns, cells, epoch, rows, chunk).arrays(), expected)


def test_cached_images_are_cut_anew(table, reads):
    kinds, augment = {"photo": Image()}, [colds.RandomCrop(100, padding=4), colds.RandomFlip()]
    columns, cells = MediaColumns(kinds, augment, 1 << 30, ROWS), {"photo": table["photo"]}
    for epoch in range(3):
        expected = batch_of(kinds, cells, augment, seed=epoch)
        reads.clear()
        assert_same(run(columns, cells, epoch).arrays(), expected)
        assert len(reads) == (0 if epoch else ROWS)


def test_threads_change_no_byte(table):
    columns = MediaColumns(KINDS, RECIPES["turns"], 30_000, ROWS)
    expected = batch_of(KINDS, table.to_dict(), RECIPES["turns"])
    draws = np.random.default_rng(0).random((ROWS, columns.draws))
    batches = [columns.start(table.to_dict(), np.arange(ROWS), draws) for _ in range(6)]
    with ThreadPoolExecutor(8) as pool:
        for job in [pool.submit(one.fill, at, at + 1) for at in range(ROWS) for one in batches]:
            job.result()
    for batch in batches:
        assert_same(batch.arrays(), expected)


@pytest.mark.parametrize("augment", [RECIPES["turns"], [colds.RandomCrop(0.7)]], ids=str)
def test_cached_epochs_read_nothing_and_stay_fresh(table, reads, augment):
    columns = MediaColumns(KINDS, augment, 1 << 30, ROWS)
    first = run(columns, table.to_dict()).arrays()
    reads.clear()
    second = run(columns, table.to_dict(), seed=1).arrays()
    assert not reads
    assert (first["photo"] != second["photo"]).any()


def test_cache_keeps_what_fits(table, reads):
    columns = MediaColumns({"photo": KINDS["photo"]}, (), 5 * 24 * 24 * 3 + 10, ROWS)
    for _ in range(3):
        reads.clear()
        run(columns, {"photo": table["photo"]}).arrays()["photo"][:] = 0
    assert len(reads) == ROWS - 5


def test_cache_of_many_shapes(write, reads):
    paths = [str(write(saved(noise(3, 1 + row, 3)), f"{row}.png")) for row in range(ROWS)]
    columns = MediaColumns({"x": Image()}, (), 1 << 20, ROWS)
    for row in [*range(ROWS)] * 2:
        image = run(columns, {"x": [paths[row]]}, rows=[row]).arrays()["x"][0]
        assert_array_equal(image, noise(3, 1 + row, 3))
        image[:] = 0
    assert set(reads.values()) == {1}


def test_default_cache_follows_the_container(monkeypatch, write):
    monkeypatch.setattr(cache, "CGROUP", write("8000\n", "memory.max").parent)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert cache.default_cache_bytes() == 500


def test_file_in_two_columns_is_read_once(table, reads):
    kinds = {"full": Image(), "low": Image(size=8)}
    batch_of(kinds, dict.fromkeys(kinds, table["photo"]))
    assert list(reads.values()) == [1] * ROWS


@pytest.mark.parametrize("recipe", ["plain", "turns"])
def test_presized_files_give_the_same_batches(table, recipe):
    def presized(kind, cell):
        if isinstance(cell, list):
            return [presized(kind, frame) for frame in cell]
        return cell and kind.presize(files.read_bytes(cell) if isinstance(cell, str) else cell)

    cells = {name: [presized(KINDS[name], c) for c in table[name].to_list()] for name in KINDS}
    augment = RECIPES[recipe]
    assert_same(batch_of(KINDS, cells, augment), batch_of(KINDS, table.to_dict(), augment))
    shown = PIL.Image.open(io.BytesIO(cells["photo"][0]))
    assert_array_equal(shown, Image(size=24).decode_file(files.read_bytes(table["photo"][0])))
    with pytest.raises(DataError, match="other options"):
        KINDS["photo"].replace(fit="cover").decode_file(cells["photo"][0])
    with pytest.raises(DataError, match="need the original"):
        batch_of(KINDS, cells, RECIPES["crops"])


def test_presized_files_without_a_size_can_be_cropped():
    kinds, crop = {"x": Image(), "y": Mask(colors=[255, 0])}, [colds.RandomCrop(5)]
    cells = {"x": [saved(scene(9, 12))] * 4, "y": [saved(noise(9, 12) > 99)] * 4}
    presized = {name: list(map(kinds[name].presize, cells[name])) for name in kinds}
    assert_same(batch_of(kinds, presized, crop), batch_of(kinds, cells, crop))


def test_bad_rows_are_named_and_zeroed(table, write):
    good = batch_of(KINDS, table.to_dict())
    cells = {name: table[name].to_list() for name in KINDS}
    cells["depth"][3] = "/nowhere/depth.png"
    cells["frames"][5][1] = str(write(b"", "empty.jpg"))
    cells["flow"][7] = b"PIEH"
    batch = run(MediaColumns(KINDS), cells)
    places = {at: (error.path, error.row, error.column) for at, error in batch.errors.items()}
    assert places == {
        3: ("/nowhere/depth.png", None, "depth"),
        5: (cells["frames"][5][1], None, "frames"),
        7: (None, 7, "flow"),
    }
    for name in good:
        good[name][[3, 5, 7]] = 0
    assert_same(batch.arrays(), good)


def test_missing_cells():
    kinds = {
        "nan": Image(size=2, dtype="float32", nullable=True),
        "zero": Image(size=2, valid=True),
    }
    for cells in ([None, noise(4, 4)], [None, None]):
        batch = batch_of(kinds, dict.fromkeys(kinds, cells))
        assert batch["nan"].shape == batch["zero"].shape == (2, 2, 2, 3)
        assert np.isnan(batch["nan"][0]).all()
        assert not batch["zero"][0].any()
        assert batch["zero_valid"].tolist() == [cell is not None for cell in cells]
    with pytest.raises(DataError, match="row 0, column 'x'.*Set valid"):
        batch_of({"x": Image(nullable=True)}, {"x": [None]})


@pytest.mark.parametrize("chunk", [1, None])
@pytest.mark.parametrize(
    ("kind", "other", "hint"),
    [
        (Image(), npy(noise(4, 5)), "size="),
        (Image(), npy(noise(4, 4, dtype="uint16")), "Set dtype"),
        (Depth(scale=0.1), npy(np.ones((4, 4))), "unit of its own"),
        (colds.File(), npy(noise(4, 5)), "one shape"),
    ],
    ids=["size", "depth", "unit", "file"],
)
def test_unequal_rows_name_both_files(write, kind, other, hint, chunk):
    one, other = str(write(npy(noise(4, 4)), "one")), str(write(other, "other"))
    with pytest.raises(DataError, match=f"other, column 'x'.*/one in the same batch.*{hint}"):
        batch_of({"x": kind}, {"x": [one, other, one, other]}, chunk=chunk)


def test_depths_and_channels_mix_in_a_float_column():
    grey = noise(4, 4)
    cells = [grey, grey * np.uint16(257), np.dstack([grey] * 3), np.dstack([grey] * 4)]
    batch = batch_of({"x": Image(dtype="float32")}, {"x": list(map(saved, cells))})["x"]
    assert_array_equal(batch, np.broadcast_to(grey[..., None] / np.float32(255), batch.shape))


def test_sequences_share_one_crop_and_one_length():
    frame = saved(noise(9, 9, 3))
    batch = batch_of({"x": Image(size=4)}, {"x": [[frame] * 3] * 5}, RECIPES["crops"])["x"]
    assert batch.shape == (5, 3, 4, 4, 3)
    assert (batch == batch[:, :1]).all()
    assert (batch != batch[:1]).any()
    with pytest.raises(DataError, match="same number of files"):
        batch_of({"x": Image()}, {"x": [[frame], [frame, frame]]})
    with pytest.raises(DataError, match="same sequence"):
        batch_of({"x": Image()}, {"x": [[frame, saved(noise(2, 2))]]})


def test_image_and_labels_must_show_one_view(write):
    turned = str(write(saved(scene(20, 30), "jpeg", orientation=6), "turned.jpg"))
    wide, tall = str(write(saved(noise(20, 30)), "wide.png")), saved(noise(30, 20))

    def shape(mask, **options):
        kinds = {"image": Image(**options), "mask": Mask()}
        return batch_of(kinds, {"image": [turned], "mask": [mask]})["image"].shape

    with pytest.raises(DataError, match='turned.jpg.*exif="apply"'):
        shape(tall)
    with pytest.raises(DataError, match="turned.jpg.*30x20.*wide.png.*20x30"):
        shape(wide, exif="apply")
    assert shape(tall, exif="apply") == (1, 30, 20, 3)
    assert shape(wide, exif="ignore") == (1, 20, 30, 3)


@pytest.mark.parametrize("recipe", ["plain", "turns"])
@pytest.mark.parametrize(
    "options",
    [{}, {"channels": 1, "mean": 0.5}, {"size": 6, "layout": "chw"}, {"size": (3, 4)}],
    ids=str,
)
def test_pixels_equal_files(options, recipe):
    pixels, augment = noise(20, 6, 6), RECIPES[recipe]
    pixels.flags.writeable = False
    expected = batch_of({"x": Image(**options)}, {"x": list(map(saved, pixels))}, augment)
    kinds = {"x": Image(pixels=Array(shape=(6, 6), dtype="uint8"), **options)}
    assert_same(batch_of(kinds, {"x": pixels}, augment, chunk=7), expected)
    assert_same(batch_of(kinds, {"x": pl.Series(pixels)}, augment), expected)


def test_missing_pixels():
    pixels = np.ma.masked_equal(np.arange(8, dtype=np.uint8).reshape(2, 2, 2), 1)
    kind = Image(pixels=Array(shape=(2, 2), dtype="uint8"), channels=1, valid=True)
    batch = batch_of({"x": kind}, {"x": pixels})
    assert batch["x"].ravel().tolist() == [0, 0, 0, 0, 4, 5, 6, 7]
    assert batch["x_valid"].tolist() == [False, True]


def test_pillow_images_are_cells():
    image = PIL.Image.fromarray(scene(5, 6))
    cells = [image.convert(mode) for mode in ("RGB", "P", "CMYK", "RGBA", "L", "1")]
    batch = batch_of({"x": Image()}, {"x": cells})["x"]
    assert_array_equal(batch, [cell.convert("RGB") for cell in cells])


def test_memory_is_reused_only_once_nothing_refers_to_it():
    columns = MediaColumns({"x": Image(dtype="float32")})

    def batch(level):
        return run(columns, {"x": [np.full((200, 200), level, np.uint8)]}).arrays()["x"]

    view, exported = batch(255)[0, 5:].T, memoryview(batch(255))
    gc.collect()
    assert len({batch(0).ctypes.data for _ in range(5)}) == 1
    assert view.min() == np.min(exported) == 1
    assert batch(0).flags.writeable


def test_opencv_gets_its_threads_back():
    before, seen = cv2.getNumThreads(), []

    def decode(_):
        seen.append(cv2.getNumThreads())
        return np.zeros(1)

    cv2.setNumThreads(3)
    try:
        kinds = {"x": Image(), "y": colds.File(decode=decode)}
        batch_of(kinds, {"x": [noise(2, 2)], "y": [b"any"]})
        assert (seen, cv2.getNumThreads()) == ([1], 3)
    finally:
        cv2.setNumThreads(before)
