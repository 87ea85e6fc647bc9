"""Whether a real training step on a GPU is kept fed."""

import time

from benchmarks.race import Workload
from benchmarks.workloads.images import CORES, MEAN, SIZE, STD, photo_files, torch_photos

BATCH = 256
STEPS = 60
WARM_UP = 12  # steps that are not timed, so that the start of workers is left out


def training(model_name, batches):
    import torch
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = getattr(torchvision.models, model_name)().cuda().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)

    def run():
        for step, (images, labels) in zip(range(WARM_UP + STEPS), batches(), strict=False):
            if step == WARM_UP:
                torch.cuda.synchronize()
                began = time.perf_counter()
            images = images.cuda(non_blocking=True).contiguous(memory_format=torch.channels_last)
            with torch.autocast("cuda", torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(
                    model(images), labels.cuda(non_blocking=True)
                )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step == WARM_UP + STEPS - 1:
                torch.cuda.synchronize()
                seconds = time.perf_counter() - began
        return {"rows": STEPS * BATCH, "seconds": seconds}

    return run


def with_colds(folder):
    import colds

    image = colds.Image(size=SIZE, mean=MEAN, std=STD, layout="chw")
    schema = colds.Schema({"image": image, "label": "int64"}, target="label")
    augment = [colds.RandomResizedCrop(), colds.RandomFlip()]
    loader = colds.Loader(
        folder / "table.csv", schema, BATCH, shuffle=True, epochs=None, augment=augment, to="torch"
    )
    return lambda: ((features["image"], labels) for features, labels in loader)


def with_dataloader(folder):
    import torch

    files = torch_photos(folder, augment=True)
    endless = torch.utils.data.RandomSampler(files, num_samples=10**6)
    return lambda: torch.utils.data.DataLoader(
        files, BATCH, sampler=endless, num_workers=CORES, pin_memory=True
    )


def without_loading(folder):
    import itertools

    import torch

    batch = torch.randn(BATCH, 3, *SIZE).pin_memory(), torch.zeros(BATCH).long().pin_memory()
    return lambda: itertools.repeat(batch)


SOURCES = {"colds": with_colds, "torchvision": with_dataloader, "no loading": without_loading}

for model in ("resnet18", "resnet50"):
    title = f"training {model} on a GPU with the ImageNet recipe, batches of {BATCH}"
    race = Workload(f"gpu-{model}", title, photo_files, rounds=3, tenfold=False, by_default=False)
    for name, source in SOURCES.items():
        race.contender(name)(lambda folder, m=model, s=source: training(m, s(folder)))
