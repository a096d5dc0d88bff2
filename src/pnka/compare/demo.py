"""`pnka demo`: a whole comparison that needs no files and no network."""

import copy
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from pnka.compare.command import FILES, shown_warnings
from pnka.compare.models import compare_models
from pnka.errors import printable

TRAINING_IMAGES = 900  # the other half is compared
INTRODUCTION = """\
A is a small network, trained just now on handwritten digits (the UCI set, which scikit-learn embeds).
B is A after more training on the same images, in which every 7 was labeled as a 1 by mistake.
pnka is not told that. It sees the two networks, and images that neither was trained on.
As a yardstick, it also gets three other seeds of A: the same training from other random starts.
"""


def run_demo(folder: Path) -> None:
    """Train the networks, print their comparison, and save it in `folder`."""
    print(INTRODUCTION, flush=True)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    seen_images, seen_labels = images[:TRAINING_IMAGES], labels[:TRAINING_IMAGES]

    before, *other_seeds = (_new_network(seed) for seed in range(4))
    for model in (before, *other_seeds):
        _train(model, seen_images, seen_labels, steps=200)
    after = copy.deepcopy(before)
    _train(after, seen_images, torch.where(seen_labels == 7, 1, seen_labels), steps=100)

    batches = zip(images[TRAINING_IMAGES:].split(256), labels[TRAINING_IMAGES:].split(256), strict=True)
    with shown_warnings():
        names = ("before", "after")
        result = compare_models(
            before, after, batches, names=names, baselines=other_seeds, group_by=["label"], progress=False
        )
        print(result, end="\n\n", flush=True)
        result.save(folder)
    print(f"Wrote {', '.join(FILES)} to {printable(folder)}. Open report.html in a browser.")


def _new_network(seed: int) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        hidden = [nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()]
        return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(64, 10))


def _train(model: nn.Module, images: Tensor, labels: Tensor, steps: int) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=1e-3)
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
