import numpy as np
import pytest

from examples import serving
from tests.examples.reference import alike, close, lines, pixels, resized, same, text_rows, whole


def test_serving_rows_get_the_training_defaults(write):
    features, fare = whole(serving.fares_for_training(write("9.5,r1,Tue,4,2\n6,r2,,,\n")))
    same(fare, [9.5, 6], "float32")
    for batch in (features, serving.fares_for_serving(["Tue,4,2", ",,"])):
        assert list(batch) == ["day", "kilometres", "passengers"]
        same(batch["day"], [1, 6], "int64")
        same(batch["kilometres"], [4, 2.5], "float32")
        same(batch["passengers"], [2, 1], "int32")


def test_an_image_in_memory_is_prepared_as_in_training(data, write):
    path = data / "rgbd/other/TUM_color.png"
    trained, _ = whole(serving.photos_for_training(write(f"{path},3\n")))
    expected = resized(pixels(path), (256, 256))[16:-16, 16:-16] / 127.5 - 1
    alike(trained["image"][0], expected, white=2)
    for image in (path.read_bytes(), pixels(path)):
        same(serving.photo_for_serving(image)["image"], trained["image"])


@pytest.mark.parametrize(("smaller_last_batch", "count"), [(True, 250), (False, 200)])
def test_an_analysis_pass_transforms_other_files(data, write, tmp_path, smaller_last_batch, count):
    train = text_rows(data / "adult/adult.data", 15)[:6000]
    test = text_rows(data / "adult/adult.test", 15)[:250]
    for name, rows in zip(["a-0", "a-1", "b-0"], np.split(train, 3), strict=True):
        write(lines(rows), name)
    serving.analyse_census([tmp_path / "a-*", tmp_path / "b-*"], tmp_path / "census.toml")
    loader = serving.analysed_census(
        [write(lines(test))], tmp_path / "census.toml", smaller_last_batch
    )
    features, over = whole(loader)

    test = test[:count]
    ages, hours = train[:, 0].astype(float), train[:, 12].astype(float)
    close(features["age"], (test[:, 0].astype(float) - ages.mean()) / ages.std())
    close(features["hours_per_week"], (test[:, 12].astype(float) - hours.min()) / np.ptp(hours))
    same(features["occupation"], test[:, [6]] == np.setdiff1d(train[:, 6], "?"), "float32")
    countries, counts = np.unique(train[:, 13], return_counts=True)
    common = np.setdiff1d(countries[counts >= 100], "?").tolist()
    ids = [common.index(name) if name in common else len(common) for name in test[:, 13]]
    same(features["native_country"], ids, "int64")
    same(over, test[:, 14] == ">50K.")
