"""What the image studies compute on: the outputs of models, paired into runs."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from pnka.datasets.stored import labels_fit, load_labels
from pnka.engine.job import Job
from pnka.engine.store import Artifact
from pnka.models.inference import ModelOutputs
from pnka.models.stages import load_outputs

Item = TypeVar("Item")
Run = tuple[ModelOutputs, ModelOutputs]


def in_pairs(models: Sequence[Item]) -> list[tuple[Item, Item]]:
    """Models 0 to 5 form the runs (0, 1), (2, 3) and (4, 5)."""
    return list(zip(models[::2], models[1::2], strict=True))


def load_runs(job: Job, features: list[Artifact]) -> list[Run]:
    """The artifacts of `Subject.features`, on the job's device."""
    return in_pairs([load_outputs(artifact, job.runtime.device) for artifact in features])


def rows_of(run: Run, rows: np.ndarray) -> Run:
    """The same models on some of the points."""
    chosen = rows.tolist()
    first, second = (ModelOutputs(model.features[chosen], model.logits[chosen]) for model in run)
    return first, second


def units_of(run: Run) -> np.ndarray:
    """(N,) whole numbers, which copies of one image share."""
    features = torch.cat([model.features.cpu() for model in run], dim=1)
    return np.unique(features.numpy(), axis=0, return_inverse=True)[1]


def right_answers(data: Artifact, runs: list[Run]) -> np.ndarray | None:
    """(N,) labels, if predictions can be held against them."""
    fit = all(labels_fit(data, model.logits.shape[1]) for run in runs for model in run)
    return load_labels(data).numpy() if fit else None


def to_numpy(values: Tensor) -> np.ndarray:
    return values.cpu().numpy()


def share_of(total: int, fraction: float) -> int:
    return min(max(1, round(fraction * total)), total - 1)
