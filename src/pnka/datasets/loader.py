"""A user's loader as a data set. It is read once, so shuffling and random transforms do no harm."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from pnka.datasets import stored
from pnka.datasets.dataset import Dataset
from pnka.engine.job import Job
from pnka.engine.stage import Opaque, step
from pnka.errors import require

INPUT_KEYS = ("pixel_values", "image", "images", "img", "inputs", "input", "x")
LABEL_KEYS = ("labels", "label", "target", "y")
ID_KEYS = ("id", "ids", "idx", "index")


def loader_dataset(
    test: Iterable[Any], train: Iterable[Any] | None, classes: list[str] | None, outputs: int
) -> Dataset:
    """Its stage has no lasting key, so it belongs in a store of its own.

    Without the names of the `classes`, labels are taken to be positions among the models' `outputs`.
    """
    loaders = {"test": test} | ({} if train is None else {"train": train})
    stage = loader_inputs.of("loader", loaders=Opaque(loaders), classes=classes, outputs=outputs)
    return Dataset("loader", "your loader", stage, stage, stage)


def batch_parts(batch: Any) -> tuple[Tensor, Tensor | None, list[Any] | None]:
    """A batch's inputs, labels and ids."""
    inputs, labels, ids = batch, None, None
    if isinstance(batch, Mapping):
        inputs, labels, ids = (
            next((batch[key] for key in keys if key in batch), None) for keys in (INPUT_KEYS, LABEL_KEYS, ID_KEYS)
        )
    elif isinstance(batch, tuple | list) and batch:
        inputs, labels, ids = [*batch, None, None][:3]
    require(
        isinstance(inputs, Tensor) and inputs.ndim >= 2,
        "The loader must give tensors of inputs: alone, as (inputs, labels) or (inputs, labels, ids), or in a dict "
        f"under one of {', '.join(INPUT_KEYS)}",
    )
    if labels is not None:
        require(
            isinstance(labels, Tensor) and labels.numel() == len(inputs) and (labels == labels.long().abs()).all(),
            "The loader's labels must be a tensor with one class number, from 0, for each input",
        )
    return inputs, labels, ids.tolist() if isinstance(ids, Tensor) else ids


@step(version=1)
def loader_inputs(job: Job, loaders: dict[str, Iterable[Any]], classes: list[str] | None, outputs: int) -> None:
    ids: dict[str, list[Any]] = {split: [] for split in loaders}
    labels: set[int] = set()
    for split, loader in loaders.items():
        job.save_batches(split, _batches(loader, ids[split], labels))
    count = len(ids["test"])
    require(stored.NO_LABEL not in labels or len(labels) == 1, "Some batches have labels, and others have none")
    names = classes or [str(number) for number in range(max(outputs, max(labels) + 1))]
    require(max(labels) < len(names), f"There is a label {max(labels)}, but there are only {len(names)} classes")
    job.save_json("classes", [] if stored.NO_LABEL in labels else names)
    stored.save_ids(job, ids["test"], range(count))
    stored.save_about(job, f"your loader ({count:,} inputs)")


def _batches(loader: Iterable[Any], ids: list[Any], seen_labels: set[int]) -> Iterator[dict[str, Tensor]]:
    """What to store of each batch. Collects the ids and the labels on the way."""
    shape = None
    for batch in loader:
        inputs, labels, own_ids = batch_parts(batch)
        shape = shape or inputs.shape[1:]
        require(
            inputs.shape[1:] == shape,
            f"The loader's inputs must share one shape, but it gave {tuple(shape)} and {tuple(inputs.shape[1:])}",
        )
        labels = torch.full([len(inputs)], stored.NO_LABEL) if labels is None else labels.flatten().long()
        seen_labels.update(labels.tolist())
        ids += range(len(ids), len(ids) + len(inputs)) if own_ids is None else own_ids
        if inputs.dtype != torch.uint8:
            inputs = inputs.float() if inputs.is_floating_point() else inputs.long()
        yield {"images": inputs, "labels": labels}
