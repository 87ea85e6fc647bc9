"""The Loader under PyTorch, torchrun, Lightning, JAX and Keras."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import colds

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore")]

SCHEMA = colds.Schema({"x": colds.Array(2), "y": "float32"}, target="y")
POINTS = np.random.default_rng(0).normal(size=(512, 2))
LINE = {"x": POINTS, "y": POINTS @ [2, -1], "id": np.arange(512)}


def line(**options):
    return colds.Loader(LINE, SCHEMA, 16, shuffle=True, **options)


@pytest.mark.parametrize("rows", [2, 200])
def test_tensors_of_every_dtype(rows):
    import torch

    table = {
        "depth": np.full(rows, 65_535, np.uint16),
        "text": ["a"] * rows,
        "day": np.full(rows, "1970-01-03", "datetime64[D]"),
        "flag": [True] * rows,
    }
    for batch in colds.Loader(table, None, 2, to="torch", last="pad"):
        assert (batch["depth"] + 1).tolist() == [65_536] * 2
        assert (batch["text"], batch["day"].tolist()) == (["a", "a"], [2, 2])
        assert batch["flag"].dtype == batch["row_valid"].dtype == torch.bool
        assert batch["flag"].is_pinned() == torch.cuda.is_available()


def test_tensors_share_the_batchs_memory():
    import torch

    loader = line(to="torch", batch_transform=lambda b: (b[1], b[1].ctypes.data, b[1][::-1]))
    tensor, address, flipped = loader.peek()
    assert torch.cuda.is_available() or tensor.data_ptr() == address
    assert flipped.equal(tensor.flip(0))


def test_a_plain_pytorch_loop():
    import torch

    weights = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.SGD([weights], 0.1)
    for features, target in line(epochs=3, to="torch"):
        optimizer.zero_grad()
        (features["x"] @ weights - target).square().mean().backward()
        optimizer.step()
    assert weights.tolist() == pytest.approx([2, -1], abs=1e-3)


def test_in_forked_dataloader_workers_it_is_refused():
    import torch

    class Wrapped(torch.utils.data.IterableDataset):
        loader = line()

        def __iter__(self):
            return iter(self.loader)

    workers = torch.utils.data.DataLoader(
        Wrapped(), batch_size=None, num_workers=1, multiprocessing_context="fork", timeout=60
    )
    with pytest.raises(colds.ColdsError, match="iterate it directly"):
        list(workers)


def test_lightning_trains_and_resumes_within_an_epoch(tmp_path):
    import lightning
    import torch

    class Line(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weights, self.seen = torch.nn.Parameter(torch.zeros(2)), []

        def training_step(self, batch, _):
            self.seen += batch[0]["id"].tolist()
            return (batch[0]["x"] @ self.weights - batch[1]).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def fit(**options):
        saver = lightning.pytorch.callbacks.ModelCheckpoint(
            tmp_path, "{step}", every_n_train_steps=40, save_top_k=-1
        )
        trainer = lightning.Trainer(
            max_epochs=3,
            accelerator="cpu",
            logger=False,
            callbacks=saver,
            enable_progress_bar=False,
        )
        trainer.fit(model := Line(), line(to="torch", keep="id"), **options)
        return model

    whole = fit()
    assert whole.seen == [row for x, _ in line(keep="id", epochs=3) for row in x["id"]]
    assert whole.weights.tolist() == pytest.approx([2, -1], abs=1e-3)
    assert fit(ckpt_path=tmp_path / "step=40.ckpt").seen == whole.seen[40 * 16 :]


def test_jax():
    import jax

    @jax.jit
    def step(weights, features, target):
        return weights - 0.1 * jax.grad(lambda w: ((features["x"] @ w - target) ** 2).mean())(
            weights
        )

    weights = np.zeros(2)
    for batch in line(epochs=3):
        weights = step(weights, *batch)
    assert weights.tolist() == pytest.approx([2, -1], abs=1e-3)


def test_keras_fit(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    import keras

    x = keras.Input((2,), name="x")
    model = keras.Model({"x": x}, keras.layers.Dense(1, use_bias=False)(x))
    model.compile(keras.optimizers.SGD(0.1), "mse")
    loader = line(epochs=None)
    model.fit(iter(loader), steps_per_epoch=loader.steps_per_epoch, epochs=3, verbose=0)
    assert model.get_weights()[0].ravel() == pytest.approx([2, -1], abs=1e-3)


WATCHED_RUN = """
import os, signal, sys
from examples.train_mnist import train

*arguments, log = sys.argv[1:]
steps = 0

def after_step(loader, features):
    global steps
    steps += 1
    with open(f"{log}.{loader.rank}", "a") as file:
        print(*features["number"].tolist(), file=file)
    if log.endswith("killed") and steps == 200:
        os.kill(os.getpid(), signal.SIGKILL)

train(*arguments, after_step)
"""


def test_a_torchrun_job_is_killed_resumes_and_sees_no_row_twice(data, tmp_path, write):
    def run(log):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        command += [
            "--master-addr=127.0.0.1",
            f"--master-port={port}",
            write(WATCHED_RUN, "run.py"),
        ]
        command += [*sorted((data / "mnist").glob("t10k-*")), tmp_path, tmp_path / log]
        settings = {"PYTHONPATH": str(Path(__file__).parents[2]), "GLOO_SOCKET_IFNAME": "lo"}
        result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        return result, [(tmp_path / f"{log}.{rank}").read_text().splitlines() for rank in range(2)]

    killed, before = run("killed")
    resumed, after = run("resumed")
    assert killed.returncode != 0
    assert resumed.returncode == 0, resumed.stderr
    assert float(resumed.stdout.split()[-1]) > 0.9
    # An epoch has 141 steps, so the last checkpoint was after 191; the model forgot those beyond.
    ranks = [first[:191] + second for first, second in zip(before, after, strict=True)]
    assert [len(steps) for steps in ranks] == [3 * 141] * 2
    for start in range(0, 3 * 141, 141):
        rows = [
            row for steps in ranks for step in steps[start : start + 141] for row in step.split()
        ]
        assert len(rows) == len(set(rows)) == 9000
