"""Ways to read classes off a few neurons, since the paper does not say which it used."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn import functional as F

from pnka.studies.runs import to_numpy

LOGISTIC, SGD, OWN_HEAD = "logistic regression", "SGD on raw features", "own last layer"
PENALIZED = "penalized regression on raw features"
PROTOCOLS = (LOGISTIC, PENALIZED, SGD, OWN_HEAD)
CHOSEN = "chosen"  # the estimates repeat those of the protocol that decides the verdicts under this name
SGD_EPOCHS, SGD_BATCH, SGD_RATE, SGD_MOMENTUM = 10, 128, 0.1, 0.9


class Labeled(NamedTuple):
    features: Tensor  # (N, d)
    labels: np.ndarray  # (N,)


class Head(NamedTuple):
    weight: Tensor  # (classes, d)
    bias: Tensor  # (classes,)


def protocol_of(probe: str | float) -> str:
    """What a value of `ablation.probe` stands for."""
    return {"logistic": LOGISTIC, "sgd": SGD, "own_layer": OWN_HEAD}[probe] if isinstance(probe, str) else PENALIZED


def logistic_predictions(
    train: Labeled, test: Tensor, neurons: np.ndarray, iterations: int, penalty: float | None = None
) -> tuple[np.ndarray, bool]:
    """(N,) classes from a logistic regression on the standardized `neurons`, and whether it converged.

    With a `penalty`, they stay raw, and so many times half the squared weights is added to the mean loss.
    """
    inputs, held_out = (to_numpy(features)[:, neurons].astype(float) for features in (train.features, test))
    probe = LogisticRegression(max_iter=iterations)
    if penalty is None:
        scaler = StandardScaler().fit(inputs)
        inputs, held_out = scaler.transform(inputs), scaler.transform(held_out)
    else:
        probe.set_params(C=1 / (penalty * len(inputs)))  # C multiplies the summed loss
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        probe.fit(inputs, train.labels)
    return probe.predict(held_out), bool(probe.n_iter_.max() < iterations)


@torch.enable_grad()
def sgd_predictions(
    train: Labeled, test: Tensor, neurons: np.ndarray, class_count: int, weight_decay: float, seed: int
) -> np.ndarray:
    """(probes, N) classes from a linear layer on each row of the (probes, k) `neurons`, all trained side by side.

    The layers start at 0, and the rate falls linearly to 0.
    """
    device, generator = test.device, torch.Generator().manual_seed(seed)
    columns, labels = torch.as_tensor(neurons).to(device), torch.as_tensor(train.labels).to(device)
    weight = test.new_zeros(*neurons.shape, class_count).requires_grad_()
    bias = test.new_zeros(len(neurons), 1, class_count).requires_grad_()

    def logits(features: Tensor) -> Tensor:
        return features[:, columns].transpose(0, 1) @ weight + bias  # (probes, B, classes)

    orders = (torch.randperm(len(labels), generator=generator).to(device) for _ in range(SGD_EPOCHS))
    batches = [rows for order in orders for rows in order.split(SGD_BATCH)]
    optimizer = torch.optim.SGD([weight, bias], SGD_RATE, SGD_MOMENTUM, weight_decay=weight_decay)
    for step, rows in enumerate(batches):
        optimizer.param_groups[0]["lr"] = SGD_RATE * (1 - step / len(batches))
        optimizer.zero_grad()
        losses = F.cross_entropy(logits(train.features[rows]).flatten(0, 1), labels[rows].repeat(len(neurons)))
        (len(neurons) * losses).backward()  # each probe descends its own mean loss
        optimizer.step()
    return to_numpy(torch.cat([logits(batch).argmax(dim=2) for batch in test.split(SGD_BATCH)], dim=1))


def own_head_predictions(head: Head, test: Tensor, neurons: np.ndarray) -> np.ndarray:
    """(N,) classes from the model's own last layer, with every other neuron at 0."""
    columns = torch.as_tensor(neurons).to(test.device)
    return to_numpy(F.linear(test[:, columns], head.weight[:, columns], head.bias).argmax(dim=1))
