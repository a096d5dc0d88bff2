"""The statistics of all models' neurons."""

import numpy as np
import pandas as pd

from pnka.studies.neurons.probes import CHOSEN, LOGISTIC
from pnka.studies.statistics import Tables, draws, over_resamples, over_runs

ACCURACIES = ("pnka/most", "activation/most", "random/random", "pnka/least", "activation/least")
DIFFERENCES = {
    "most_minus_random": ("pnka/most", "random/random"),
    "random_minus_least": ("random/random", "pnka/least"),
    "activation_minus_random": ("activation/most", "random/random"),
    "pnka_minus_activation": ("pnka/most", "activation/most"),
}


def combine_models(models: dict[int, Tables], protocol: str = LOGISTIC) -> Tables:
    """Join the tables of each seed, and add `estimates`: over the models, or for a single pair by resampling.

    `probes` keeps only those of `protocol`.
    """
    joined = {
        name: pd.concat([tables[name].assign(seed=seed) for seed, tables in models.items()], ignore_index=True)
        for name in ("neurons", "probes")
    }
    joined["probes"] = joined["probes"][joined["probes"].protocol == protocol].drop(columns="protocol")
    specific = [_specific(tables["neurons"]) for tables in models.values()]
    hits = [tables["hits"] for tables in models.values()]
    columns = [name for name in hits[0].columns.drop(["point", "label"]) if all(name in own for own in hits)]
    labels, values = hits[0].label.to_numpy(), np.stack([own[columns].to_numpy(float) for own in hits])
    if len(models) > 2:
        per_model = [
            _shares(own) | _accuracies(right, labels, columns) for own, right in zip(specific, values, strict=True)
        ]
        estimates = [over_runs(per_model)]
    else:
        estimates = _resampled(np.concatenate(specific), values.mean(axis=0), labels, columns)
    unconverged = over_runs([{"unconverged": 1 - joined["probes"].converged.mean()}])
    table = pd.concat([*estimates, unconverged], ignore_index=True)
    # A protocol that these models do not allow gets NaN.
    chosen = table.set_index("statistic").reindex([f"{protocol}/{name}" for name in DIFFERENCES]).reset_index()
    chosen["statistic"] = [f"{CHOSEN}/{name}" for name in DIFFERENCES]
    return joined | {"estimates": pd.concat([table, chosen], ignore_index=True)}


def _resampled(specific: np.ndarray, right: np.ndarray, labels: np.ndarray, columns: list[str]) -> list[pd.DataFrame]:
    generator = np.random.default_rng(0)
    shares = [_shares(specific[rows]) for rows in draws(len(specific), generator)]
    accuracies = [_accuracies(right[rows], labels[rows], columns) for rows in draws(len(right), generator)]
    return [
        over_resamples(_shares(specific), shares, "neurons"),
        over_resamples(_accuracies(right, labels, columns), accuracies, "images"),
    ]


def _specific(neurons: pd.DataFrame) -> np.ndarray:
    """(d, 2): whether over half of the top images share a class, for each neuron and each rotated direction."""
    by_neuron = neurons.groupby(["method", "neuron"])
    flags = (by_neuron.share.max() > 0.5).astype(float).where(by_neuron.images.sum() > 1)  # one image always does
    return np.stack([flags["pnka"], flags["rotated"]], axis=1)


def _shares(specific: np.ndarray) -> dict[str, float]:
    neurons, rotated = specific.mean(axis=0)
    return {"specific_share": neurons, "specific_excess": neurons - rotated}


def _accuracies(right: np.ndarray, labels: np.ndarray, columns: list[str]) -> dict[str, float]:
    """Target-class accuracies, with every class weighing the same, and the differences between them."""
    accuracy = dict(zip(columns, np.average(right, axis=0, weights=1 / np.bincount(labels)[labels]), strict=True))
    for protocol in dict.fromkeys(column.partition("/")[0] for column in columns):
        for name, (first, second) in DIFFERENCES.items():
            accuracy[f"{protocol}/{name}"] = accuracy[f"{protocol}/{first}"] - accuracy[f"{protocol}/{second}"]
    return accuracy
