import numpy as np
import PIL.Image
import polars as pl
import pytest

import colds
from tests.media_sets import ROWS, batches, depth, rgb, scene_schema, write_scenes

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hf")))
        for name in ["HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"]:
            patch.setenv(name, "1")
        patch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
        import datasets

        assert datasets.config.HF_HUB_OFFLINE
        yield datasets


@pytest.mark.parametrize("presize", [False, True])
@pytest.mark.parametrize("shard_rows", [5, 100])
def test_datasets_opens_a_pack_with_its_images(datasets, tmp_path, presize, shard_rows):
    schema = scene_schema(size=(12, 16)) | {"clip": colds.Image(expr=pl.concat_list("rgb", "rgb"))}
    colds.pack(
        write_scenes(tmp_path), schema, tmp_path / "p", presize=presize, shard_rows=shard_rows
    )
    rows = datasets.load_dataset(str(tmp_path / "p"), split="train")
    assert list(rows["id"]) == list(range(ROWS))
    assert isinstance(rows[7]["rgb"], PIL.Image.Image)
    assert np.array_equal(rows[7]["rgb"], rgb(7))
    assert np.array_equal(rows[7]["depth"], depth(7))
    assert np.array_equal(rows[7]["clip"][1], rgb(7))


def test_colds_loads_what_datasets_writes(datasets, tmp_path):
    images = [PIL.Image.fromarray(rgb(row)) for row in range(ROWS)]
    features = datasets.Features({"rgb": datasets.Image()})
    written = datasets.Dataset.from_dict({"rgb": images}, features)
    written.to_parquet(tmp_path / "t.parquet", batch_size=5)
    written.save_to_disk(tmp_path / "saved")
    schema = colds.Schema({"rgb": colds.Image()})
    expected = batches(write_scenes(tmp_path), schema)
    assert batches(tmp_path / "t.parquet", schema) == expected
    assert batches(tmp_path / "saved", schema) == expected
