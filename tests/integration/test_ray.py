import json
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import colds
from tests.media_sets import ROWS, batches, scene_schema, write_scenes
from tests.web_server import Server, running

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore")]

ROOT = Path(__file__).parents[2]
SCHEMA = scene_schema()


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata services where it runs, even with reports off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with running(Server(home)) as proxy, pytest.MonkeyPatch.context() as patch:
        settings = {
            "HOME": home,
            "PYTHONPATH": ROOT,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,  # binds to loopback, on Linux too
            "GLOO_SOCKET_IFNAME": "lo",
            "http_proxy": proxy.url,
            "https_proxy": proxy.url,
            "no_proxy": "127.0.0.1,localhost",
        }
        for name, value in settings.items():
            patch.setenv(name, str(value))
        import ray

        ray.init(
            address="local",
            num_cpus=2,
            include_dashboard=False,
            object_store_memory=100 << 20,
            _node_ip_address="127.0.0.1",
        )
        try:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield
        finally:
            ray.shutdown()
        assert [request.path for request in proxy.requests] == []


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_killed_worker_changes_no_byte_of_the_pack(scenes, tmp_path, monkeypatch):
    from colds.jobs.pack.shard import Packing

    driver, killed = os.getpid(), tmp_path / "killed"

    class Dying(Packing):
        def fetch(self, first_row, frame, threads):
            for row in super().fetch(first_row, frame, threads):
                yield row
                if os.getpid() != driver and first_row == 4 and not killed.exists():
                    killed.touch()
                    os.kill(os.getpid(), 9)

    colds.pack(scenes, SCHEMA, tmp_path / "threads", shard_rows=2)
    monkeypatch.setattr("colds.jobs.pack.Packing", Dying)
    colds.pack(scenes, SCHEMA, tmp_path / "ray", shard_rows=2, executor="ray")
    assert killed.exists()
    assert contents(tmp_path / "ray") == contents(tmp_path / "threads")
    assert batches(tmp_path / "ray") == batches(scenes, SCHEMA)


def test_errors_are_those_of_threads(scenes, tmp_path):
    (tmp_path / "rgb/7.png").write_bytes(b"text")
    report = colds.check(scenes, SCHEMA, executor="ray")
    assert report.height == 1
    assert report.equals(colds.check(scenes, SCHEMA))
    with pytest.raises(colds.DataError) as caught:
        colds.pack(scenes, SCHEMA, tmp_path / "pack", shard_rows=2, executor="ray")
    assert type(caught.value) is colds.DataError
    assert (caught.value.path, caught.value.column) == (str(tmp_path / "rgb/7.png"), "rgb")


def test_the_example_trains_on_disjoint_slices(scenes, tmp_path):
    import ray.train
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    colds.pack(scenes, SCHEMA, tmp_path / "pack")
    shutil.rmtree(tmp_path / "rgb")

    # Sent to the workers by value, as it is when the example runs as a script.
    train = runpy.run_path(str(ROOT / "examples/ray_train.py"))["train"]

    def loop():
        import torch

        # TorchTrainer would meet at a port on every interface; a file keeps this on loopback.
        rank = ray.train.get_context().get_world_rank()
        torch.distributed.init_process_group(
            "gloo", f"file://{tmp_path}/meeting", rank=rank, world_size=2
        )
        seen, loader = [], colds.Loader

        def watch(batch):
            seen.extend(np.asarray(batch[0]["rgb"]).reshape(len(batch[1]), -1).tolist())
            return batch

        colds.Loader = lambda *given, **options: map(watch, loader(*given, **options))
        rows = train({"pack": str(tmp_path / "pack"), "batch_size": 2, "epochs": 1})
        (tmp_path / f"{rank}.json").write_text(json.dumps([rows, seen]))

    DataParallelTrainer(
        loop,
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(storage_path=str(tmp_path / "runs")),
    ).fit()
    (rows, one), (other_rows, other) = (
        json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1)
    )
    assert rows == other_rows == ROWS / 2
    assert len(set(map(tuple, one + other))) == ROWS
