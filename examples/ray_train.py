"""Train on a pack with Ray Train: every worker opens the same pack and takes its own slice.

    colds demo
    colds pack colds-demo/scenes.csv -s colds-demo/scenes.toml -o scenes.pack
    python examples/ray_train.py scenes.pack

Needs `torch`, `ray[train]`, and a pack with an image column `rgb` and a label `room`.
On a cluster, the pack is in a bucket or on a file system that all nodes share.
"""

import sys

import ray.train
import ray.train.torch
import torch

import colds
from colds.files import absolute


def count_rooms(schema):
    # Apart from `train`: Ray's pickler would take `.classes` there for the module `torch.classes`.
    return len(schema["room"].classes)


def train(config):
    context = ray.train.get_context()
    schema = colds.Schema.load(config["pack"]).select("rgb", "room")
    loader = colds.Loader(
        config["pack"],
        colds.Schema(schema.columns, target="room"),
        batch_size=config["batch_size"],
        shuffle=True,
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
        to="torch",
    )
    layers = torch.nn.Sequential(
        torch.nn.AdaptiveAvgPool2d(4),
        torch.nn.Flatten(),
        torch.nn.LayerNorm(3 * 4 * 4),
        torch.nn.Linear(3 * 4 * 4, count_rooms(schema)),
    )
    model, device = ray.train.torch.prepare_model(layers), ray.train.torch.get_device()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    rows = 0
    for epoch in range(config["epochs"]):
        for features, rooms in loader:  # a new order each time, and as many batches on each worker
            images = features["rgb"].to(device).permute(0, 3, 1, 2).float()
            loss = torch.nn.functional.cross_entropy(model(images), rooms.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            rows += len(rooms)
        ray.train.report({"epoch": epoch, "loss": loss.item()})
    print(f"worker {context.get_world_rank()} saw {rows} rows; its last loss is {loss.item():.3f}")
    return rows


if __name__ == "__main__":
    ray.train.torch.TorchTrainer(
        train,
        train_loop_config={"pack": absolute(sys.argv[1]), "batch_size": 16, "epochs": 3},
        scaling_config=ray.train.ScalingConfig(num_workers=2),
    ).fit()
