"""The statistics of all models' neurons."""

import numpy as np
import pandas as pd

from pnka.studies.neurons.probes import CHOSEN, LOGISTIC
from pnka.studies.statistics import Statistics, Tables, estimate_anew, over_runs, t_intervals

RANDOM = "random/random"
ACCURACIES = ("pnka/most", "activation/most", RANDOM, "pnka/least", "activation/least")
DIFFERENCES = {
    "most_minus_random": ("pnka/most", RANDOM),
    "random_minus_least": (RANDOM, "pnka/least"),
    "activation_minus_random": ("activation/most", RANDOM),
    "pnka_minus_activation": ("pnka/most", "activation/most"),
}
_WITH_RANDOM = [RANDOM, *(name for name, terms in DIFFERENCES.items() if RANDOM in terms)]


def combine_models(models: dict[int, Tables], protocol: str = LOGISTIC) -> Tables:
    """Join the tables of each seed, and add `estimates`: over the models or, for a pair, over neurons and classes.

    `probes` keeps only those of `protocol`.
    """
    joined = {
        name: pd.concat([tables[name].assign(seed=seed) for seed, tables in models.items()], ignore_index=True)
        for name in ("neurons", "probes")
    }
    specific = [_specific(tables["neurons"]) for tables in models.values()]
    by_class = [_accuracies(tables["probes"]) for tables in models.values()]
    if len(models) > 2:
        per_model = [_shares(flags) | dict(own.mean()) for flags, own in zip(specific, by_class, strict=True)]
        estimates = [over_runs(per_model)]
    else:
        estimates = [_over_neurons(np.concatenate(specific)), _over_classes(by_class, joined["probes"])]
    joined["probes"] = joined["probes"][joined["probes"].protocol == protocol].drop(columns="protocol")
    unconverged = over_runs([{"unconverged": 1 - joined["probes"].converged.mean()}])
    table = pd.concat([*estimates, unconverged], ignore_index=True)
    # A protocol that these models do not allow gets NaN.
    chosen = table.set_index("statistic").reindex([f"{protocol}/{name}" for name in DIFFERENCES]).reset_index()
    chosen["statistic"] = [f"{CHOSEN}/{name}" for name in DIFFERENCES]
    return joined | {"estimates": pd.concat([table, chosen], ignore_index=True)}


def _over_neurons(specific: np.ndarray) -> pd.DataFrame:
    return estimate_anew([_shares(specific)], lambda rows: _shares(specific[rows]), np.arange(len(specific)), "neurons")


def _over_classes(by_class: list[pd.DataFrame], probes: pd.DataFrame) -> pd.DataFrame:
    """Each class has its own images and its own chosen neurons, so the spread between classes holds the luck of both.

    The random sets of neurons serve all classes alike, and their luck is added.
    """
    accuracies = (sum(by_class[1:], by_class[0]) / len(by_class)).dropna(axis="columns")
    errors = accuracies.sem()
    random_sets = probes[(probes.method == "random") & (probes["class"] == "overall")]
    for protocol, own in random_sets.groupby("protocol"):
        random_error = np.sqrt(own.groupby("seed").accuracy.var().mean() / len(own))
        for name in errors.index.intersection([f"{protocol}/{name}" for name in _WITH_RANDOM]):
            errors[name] = np.hypot(errors[name], random_error)
    return t_intervals(accuracies.mean(), errors, len(accuracies) - 1, "classes")


def _specific(neurons: pd.DataFrame) -> np.ndarray:
    """(d, 2): whether over half of the top images share a class, for each neuron and each rotated direction."""
    by_neuron = neurons.groupby(["method", "neuron"])
    flags = (by_neuron.share.max() > 0.5).astype(float).where(by_neuron.images.sum() > 1)  # one image always does
    return np.stack([flags["pnka"], flags["rotated"]], axis=1)


def _shares(specific: np.ndarray) -> Statistics:
    neurons, rotated = specific.mean(axis=0)
    return {"specific_share": neurons, "specific_excess": neurons - rotated}


def _accuracies(probes: pd.DataFrame) -> pd.DataFrame:
    """A row for each target class: its accuracy under each kind of probe, and the differences between those."""
    on_target = probes.target == probes["class"]
    at_random = (probes.method == "random") & probes["class"].isin(probes.target)
    kinds = probes.protocol + "/" + probes.method + "/" + probes.selection
    table = probes.assign(kind=kinds)[on_target | at_random].pivot_table("accuracy", "class", "kind")
    for protocol in probes.protocol.unique():
        for name, (first, second) in DIFFERENCES.items():
            table[f"{protocol}/{name}"] = table[f"{protocol}/{first}"] - table[f"{protocol}/{second}"]
    return table
