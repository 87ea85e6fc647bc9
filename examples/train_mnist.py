"""Train a digit classifier on several processes, and go on after a crash where it stopped.

torchrun --nproc-per-node 2 examples/train_mnist.py IMAGES.gz LABELS.gz FOLDER
"""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

import colds

EPOCHS = 3
SCHEMA = colds.Schema(
    {"image": colds.Array((28, 28), dtype="uint8", scale=1 / 255), "label": "int64"}, "label"
)


def train(images, labels, folder, after_step=lambda loader, features: None):
    dist.init_process_group("gloo")
    table = colds.scan_idx(images, labels).with_row_index("number")
    training, held_out = colds.split(table, [0.9, 0.1], stratify="label")
    loader = colds.Loader(
        training, SCHEMA, 32, shuffle=True, keep="number", world_size="auto", to="torch"
    )
    torch.manual_seed(0)
    layers = [torch.nn.Linear(784, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10)]
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(torch.nn.Flatten(), *layers)
    )
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)

    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    checkpoint = Path(folder, "checkpoint.pt")
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    while loader.epoch < EPOCHS:
        for step, (features, label) in enumerate(loader, 1):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(features["image"]), label).backward()
            optimizer.step()
            if step % 50 == 0:
                if loader.rank == 0:
                    states = {name: part.state_dict() for name, part in parts.items()}
                    torch.save(states, checkpoint.with_suffix(".new"))
                    checkpoint.with_suffix(".new").replace(checkpoint)
                dist.barrier()
            after_step(loader, features)

    features, label = colds.Loader(held_out, SCHEMA, 10_000, world_size=1, to="torch").peek()
    accuracy = (model.module(features["image"]).argmax(1) == label).float().mean()
    if loader.rank == 0:
        print(f"accuracy {accuracy:.3f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    train(*sys.argv[1:])
