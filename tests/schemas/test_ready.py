"""The ready schemas. Those that a recipe uses as they are have more tests in tests/examples."""

import numpy as np
import pytest

import colds
from colds.schema.schema import READY
from tests.examples.reference import (
    alike,
    close,
    cropped_or_padded,
    idx,
    kitti_files,
    lines,
    pixels,
    resized,
    same,
    save,
    text_rows,
    whole,
)
from tests.pictures import noise

NAMES = [
    "adult", "cells", "dcase", "fer2013", "hdrnet", "imagenet", "iris", "kitti-flow", "mnist",
    "nyu-depth", "titanic", "tum-rgbd",
]  # fmt: skip


def load(source, name, **options):
    return whole(colds.Loader(source, colds.Schema.load(name), 4096, **options))


def test_every_ready_schema_is_listed_here():
    assert sorted(file.stem for file in READY.glob("*.toml")) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_it_needs_no_fit_and_survives_saving(name):
    schema = colds.Schema.load(name)
    assert schema.target and not any(schema[column].needs_fit for column in schema)
    assert colds.Schema.from_toml(schema.to_toml()) == schema


@pytest.mark.parametrize(("name", "count"), [("adult.data", 32_561), ("adult.test", 16_281)])
def test_adult(data, name, count):
    train, rows = (text_rows(data / "adult" / each, 15) for each in ("adult.data", name))
    features, over = load(data / "adult" / name, "adult")
    assert (len(features), len(over)) == (14, count)
    same(over, np.char.startswith(rows[:, 14], ">"))
    for values, cells, known in zip(features.values(), rows.T, train.T, strict=False):
        if cells[0].isdigit():
            same(values, cells, "int32")
        else:
            classes = np.setdiff1d(known, "?")
            same(values, np.where(cells == "?", len(classes), np.searchsorted(classes, cells)))


def test_iris(data):
    features, species = load(data / "iris/iris.data", "iris")
    lengths = text_rows(data / "iris/iris.data", 5)[:, :4]
    same(np.column_stack(list(features.values())), lengths, "float32")
    same(species, np.arange(3).repeat(50), "int64")


def test_titanic(data):
    header, *rows = text_rows(data / "csv/wild/titanic.csv", 11)
    cells = dict(zip(header, np.transpose(rows), strict=True))
    features, survived = load(data / "csv/wild/titanic.csv", "titanic")
    same(survived, cells["survived"] == "1")
    same(features["pclass"], cells["pclass"].astype(int) - 1)
    same(features["sex"], cells["sex"] == "male", "int64")
    same(features["embarked"], [["C", "Q", "S", ""].index(port) for port in cells["embarked"]])
    for name in ("age", "fare"):
        same(features[name], np.where(cells[name] == "", "0", cells[name]), "float32")
        same(features[f"{name}_valid"], cells[name] != "")
    for name in ("sibsp", "parch"):
        same(features[name], cells[name], "int32")


def test_titanic_fits_kaggles_test_file(write):
    table = write(
        "PassengerId,Pclass,Name,Sex,Age,SibSp,Parch,Ticket,Fare,Cabin,Embarked\n"
        "1044,3,,male,60.5,0,0,3701,,,S\n"
    )
    batch = whole(colds.Loader(table, colds.Schema.load("titanic").drop("survived")))
    assert (batch["age"], batch["pclass"], batch["fare_valid"]) == (60.5, 2, False)


def test_mnist_gives_the_same_from_csv_and_idx(data):
    paths, images, labels = idx(data)
    for source in (data / "mnist/mnist_test_10.csv", colds.scan_idx(*paths).head(10)):
        features, digits = load(source, "mnist")
        close(features["image"], images[:10, ..., None] / 255)
        same(digits, labels[:10], "int64")


def test_mnist_with_kaggles_header(write):
    rows = np.column_stack([[7, 0], noise(2, 784)])
    table = write(lines([["label", *(f"pixel{n}" for n in range(784))], *rows]))
    features, digits = whole(colds.Loader(table, colds.Schema.load("mnist").replace(header=True)))
    close(features["image"], rows[:, 1:].reshape(2, 28, 28, 1) / 255)
    same(digits, [7, 0], "int64")


def test_nyu_depth_refuses_depth_that_was_saved_as_8_bits(write, tmp_path):
    save(tmp_path / "rgb.png", noise(48, 64, 3))
    save(tmp_path / "depth.png", noise(48, 64))
    with pytest.raises(colds.DataError, match="depth.png"):
        load(write("rgb.png depth.png\n"), "nyu-depth")


@pytest.mark.parametrize(
    ("name", "columns"), [("kitti-flow", ["first", "second"]), ("hdrnet", ["input", "low_input"])]
)
def test_serving_needs_only_the_images(name, columns):
    schema = colds.Schema.load(name)
    images = {column: noise(*schema[column].size, 3) for column in columns}
    batch = colds.parse(images, schema)
    assert list(batch) == columns
    for column, image in images.items():
        close(batch[column], [image / 255])


def test_tum_rgbd(data, write, tmp_path):
    path, schema = data / "csv/wild/tum_associations.txt", colds.Schema.load("tum-rgbd")
    rows, table = np.loadtxt(path, str), colds.scan(path, schema).collect()
    same(table.select("rgb_time", "depth_time").to_numpy(), rows[:, ::2], "float64")
    files = [data / f"rgbd/other/TUM_{part}.png" for part in ("color", "depth")]
    for name, file in zip(rows[0, 1::2], files, strict=True):
        write(file.read_bytes(), name)
    features, target = load(colds.scan(path, schema, root=tmp_path).head(1), "tum-rgbd")
    same(features["rgb"], [pixels(files[0])])
    close(target["depth"], [pixels(files[1]) / 5000])
    same(target["depth_valid"], [pixels(files[1]) > 0])


def test_kitti_flow_from_a_list_of_ids(write, tmp_path):
    row = kitti_files(tmp_path, "000007", (9, 20), seed=0)
    first, second, flow, valid = ([cropped_or_padded(each, (376, 1242))] for each in row)
    features, target = load(write("000007\n", "ids.txt"), "kitti-flow")
    close(features["first"], first)
    close(features["second"], second)
    same(target["flow"], flow, "float32")
    same(target["flow_valid"], valid)


def test_cells(data, write):
    names = ["dsb2018/img2d.tif", "dsb2018/mask2d.tif"]
    features, masks = load(write(lines([names])), "cells", root=data / "cells")
    same(features["image"], [pixels(data / "cells" / names[0])], "float32")
    same(masks, [pixels(data / "cells" / names[1])], "int64")


def test_cells_refuses_a_mask_in_colour(data, write):
    with pytest.raises(colds.DataError, match="label.png.*colors"):
        load(write("bbbc039/image.tif,bbbc039/label.png\n"), "cells", root=data / "cells")


def test_imagenet(data, write):
    features, labels = load(write("exif/Landscape_1.jpg 999\n"), "imagenet", root=data)
    expected = resized(pixels(data / "exif/Landscape_1.jpg"), (256, 384))[16:240, 80:304] / 255
    alike(features["image"][0] * [0.229, 0.224, 0.225] + [0.485, 0.456, 0.406], expected, white=1)
    same(labels, [999], "int64")


def test_hdrnet_without_a_crop_shows_the_whole_picture_at_both_sizes(write, tmp_path):
    picture = noise(4, 4, 3).repeat(256, axis=0).repeat(128, axis=1)
    save(tmp_path / "input/a.png", picture)
    save(tmp_path / "output/a.png", 255 - picture)
    features, output = load(write("a.png\n", "filelist.txt"), "hdrnet")
    alike(features["low_input"][0], resized(picture, (256, 256)) / 255, white=1)
    alike(features["input"][0], resized(picture, (512, 512)) / 255, white=1)
    alike(output[0], 1 - resized(picture, (512, 512)) / 255, white=1)


def test_dcase_classes_are_in_the_baselines_order():
    classes = colds.Schema.load("dcase")["label"].classes
    assert len(classes) == 41 and list(classes) == sorted(classes)
