"""One model's neurons: the classes that each matters for, and how well the chosen ones tell a class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.stats import ortho_group
from torch import Tensor

from pnka.measures.ablation import neuron_ablation
from pnka.studies.neurons import probes
from pnka.studies.neurons.probes import LOGISTIC, OWN_HEAD, PENALIZED, SGD, Head, Labeled
from pnka.studies.runs import share_of, to_numpy
from pnka.studies.score import Kernel
from pnka.studies.settings import Ablation

NO_TARGET = -1


class Selection(NamedTuple):
    method: str  # pnka, activation or random
    kind: str  # most, least or random
    target: int  # the class that the neurons were chosen for
    neurons: np.ndarray


def rank_neurons(
    test: Labeled, classes: list[str], settings: Ablation, kernel: Kernel, seed: int
) -> tuple[pd.DataFrame, list[Selection]]:
    """The classes of each neuron's top images, and the sets of neurons to probe."""
    generator = np.random.default_rng(seed)
    width, images = test.features.shape[1], share_of(len(test.labels), settings.image_fraction)
    # A rotation keeps all that the layer knows and leaves no neuron special: what it shows is not due to neurons.
    rotation = torch.as_tensor(ortho_group.rvs(width, random_state=generator)).to(test.features)

    def ablated(features: Tensor) -> np.ndarray:
        return to_numpy(neuron_ablation(features, kernel=kernel.name, bandwidth=kernel.bandwidth))

    rankings = {
        "pnka": ablated(test.features),
        "rotated": ablated(test.features @ rotation),
        "activation": -to_numpy(test.features),
    }
    counts = {name: top_image_classes(ranking, test.labels, images, len(classes)) for name, ranking in rankings.items()}
    neurons = [
        {"method": method, "neuron": neuron, "class": classes[label], "images": count, "share": count / images}
        for method, table in counts.items()
        for (neuron, label), count in np.ndenumerate(table)
    ]
    del counts["rotated"]  # its directions are no neurons to probe
    return pd.DataFrame(neurons), list(_selections(counts, np.unique(test.labels), settings, generator))


def top_image_classes(ranking: np.ndarray, labels: np.ndarray, images: int, class_count: int) -> np.ndarray:
    """(d, classes): for each column of `ranking`, the classes of its `images` lowest rows."""
    lowest = ranking.argsort(axis=0, kind="stable")[:images]
    return np.stack([np.bincount(column, minlength=class_count) for column in labels[lowest].T])


def _selections(
    counts: dict[str, np.ndarray], labels: np.ndarray, settings: Ablation, generator: np.random.Generator
) -> Iterator[Selection]:
    width = len(counts["pnka"])
    size = share_of(width, settings.neuron_fraction)
    spread = np.linspace(0, len(labels) - 1, min(len(labels), settings.probe_classes or len(labels)))
    for _ in range(settings.random_draws):
        yield Selection("random", "random", NO_TARGET, generator.permutation(width)[:size])
    for method, table in counts.items():
        for label in labels[spread.round().astype(int)].tolist():
            # Most neurons have no image of a given class, so ties are the rule and are broken at random.
            order = np.lexsort((generator.random(width), table[:, label]))
            yield Selection(method, "most", label, order[-size:])
            yield Selection(method, "least", label, order[:size])


def probe_neurons(
    train: Labeled,
    test: Labeled,
    classes: list[str],
    selections: list[Selection],
    head: Head | None,
    iterations: int,
    weight_decay: float,
    seed: int,
    penalty: float | None = None,
) -> pd.DataFrame:
    """Each probe's accuracy on each class. With a `penalty`, a regression on raw features replaces the usual one."""
    neurons = np.stack([chosen.neurons for chosen in selections])
    fitted = [probes.logistic_predictions(train, test.features, row, iterations, penalty) for row in neurons]
    regression = LOGISTIC if penalty is None else PENALIZED
    predictions = {
        regression: np.stack([predicted for predicted, _ in fitted]),
        SGD: probes.sgd_predictions(train, test.features, neurons, len(classes), weight_decay, seed),
    }
    if head is not None:
        predictions[OWN_HEAD] = np.stack([probes.own_head_predictions(head, test.features, row) for row in neurons])

    rows = []
    for protocol, predicted in predictions.items():
        for chosen, own, (_, converged) in zip(selections, predicted, fitted, strict=True):
            right = pd.Series(own == test.labels)
            by_class = right.groupby(test.labels).mean().reindex(range(len(classes)))
            target = "" if chosen.target == NO_TARGET else classes[chosen.target]
            probe = {"protocol": protocol, "method": chosen.method, "selection": chosen.kind, "target": target}
            fit = {"converged": converged or protocol != regression}
            accuracies = zip(["overall", *classes], [right.mean(), *by_class], strict=True)
            rows += [probe | fit | {"class": name, "accuracy": accuracy} for name, accuracy in accuracies]
    return pd.DataFrame(rows)
