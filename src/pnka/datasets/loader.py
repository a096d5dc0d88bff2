"""A user's loader as a data set. It is read once, so shuffling and random transforms do no harm."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from pnka.datasets import stored
from pnka.datasets.dataset import Dataset
from pnka.engine.job import Job
from pnka.engine.stage import Opaque, step
from pnka.errors import InputError, require
from pnka.points.batches import LABEL_KEYS, Batch, Roster, batches_of

INPUT_KEYS = ("pixel_values", "image", "images", "img", "inputs", "input", "x")


def loader_dataset(
    test: Iterable[Batch], roster: Roster, train: Any, classes: list[str] | None, outputs: int
) -> Dataset:
    """Its stage has no lasting key, so it belongs in a store of its own. It enters the `test` examples in `roster`.

    Without the names of the `classes`, labels are taken to be positions among the models' `outputs`.
    """
    loaders = {"test": (test, roster)} | ({} if train is None else {"train": (batches_of(train), Roster(train))})
    stage = loader_inputs.of("loader", loaders=Opaque(loaders), classes=classes, outputs=outputs)
    return Dataset("loader", "your loader", stage, stage, stage)


def inputs_of(batch: Batch) -> Tensor:
    inputs = next((batch.parts[key] for key in (0, *INPUT_KEYS) if key in batch.parts), None)
    if not isinstance(inputs, Tensor) or inputs.ndim < 2:
        raise InputError(
            "The loader must give tensors of inputs: alone, as (inputs, labels) or (inputs, labels, ids), or in a "
            f"dict under one of {', '.join(INPUT_KEYS)}"
        )
    return inputs


@step(version=1)
def loader_inputs(job: Job, loaders: dict[str, Any], classes: list[str] | None, outputs: int) -> None:
    labels: set[int] = set()
    for split, (batches, roster) in loaders.items():
        job.save_batches(split, _batches(batches, roster, labels))
    ids = loaders["test"][1].points.ids
    require(stored.NO_LABEL not in labels or len(labels) == 1, "Some batches have labels, and others have none")
    names = classes or [str(number) for number in range(max(outputs, max(labels) + 1))]
    require(max(labels) < len(names), f"There is a label {max(labels)}, but there are only {len(names)} classes")
    job.save_json("classes", [] if stored.NO_LABEL in labels else names)
    stored.save_ids(job, ids, range(len(ids)))
    stored.save_about(job, f"your loader ({len(ids):,} inputs)")


def _batches(loader: Iterable[Batch], roster: Roster, seen_labels: set[int]) -> Iterator[dict[str, Tensor]]:
    """What to store of each batch. Collects the ids and the labels on the way."""
    shape = None
    for batch in loader:
        inputs = inputs_of(batch)
        columns = batch.columns(len(inputs))
        shape = shape or inputs.shape[1:]
        require(
            inputs.shape[1:] == shape,
            f"The loader's inputs must share one shape, but it gave {tuple(shape)} and {tuple(inputs.shape[1:])}",
        )
        labels = [stored.NO_LABEL] * len(inputs)
        if not batch.parts.keys().isdisjoint((1, *LABEL_KEYS)):
            labels = columns.get("label", labels)
            require(
                all(isinstance(label, int | float) and label >= 0 and label % 1 == 0 for label in labels),
                "The loader's labels must be one class number, from 0, for each input",
            )
        seen_labels.update(map(int, labels))
        roster.add(batch, len(inputs), columns.get("id", columns.get("part 2")))
        if inputs.dtype != torch.uint8:
            inputs = inputs.float() if inputs.is_floating_point() else inputs.long()
        yield {"images": inputs, "labels": torch.tensor(labels).long()}
