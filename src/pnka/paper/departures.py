"""How a run differs from the paper, worked out from its settings rather than from its profile's name."""

from collections.abc import Iterator, Mapping
from typing import Any

from pnka.paper.grid import DATASETS, MODELS

Config = Mapping[str, Any]  # a run's settings, as its manifest has them

# Stated here and not read from configs/, so that editing a config file cannot redefine the paper.
# What is not listed is null in the paper.
MODEL: Config = {
    "width": 1,
    "stem_stride": 1,
    "epoch_factor": 1,
    "rate_factor": 1,
    "batch_factor": 1,
    "padding_factor": 1,
}
TRAINING: Config = {
    "epochs": 150,
    "batch_size": 128,
    "learning_rate": 0.1,
    "momentum": 0.9,
    "weight_decay": 5e-4,
    "schedule": "steps",
    "step_epochs": 50,
    "step_factor": 0.1,
    "warmup": 0.2,
    "augmentation": {"padding": 4, "flip": True, "jitter": 0.25, "rotation": 2},
    "validate_every": 5,
    "holdout": 0,
    "snapshots": 5,
    "precision": "auto",
}
PERTURBATION: Config = {
    "blur": {"kernel_size": 9, "min_sigma": 0.5, "max_sigma": 2.5},
    "elastic": {"alpha": 80, "sigma": 5},
    "attack": {"epsilon": 1, "step_size": 0.5, "steps": 100},
    "attacked": "first",
}
ANALYSIS: Config = {
    "score": "pnka",
    "kernel": {"name": "linear", "bandwidth": 1},
    "ablation": {
        "image_fraction": 0.01,
        "neuron_fraction": 0.098,
        "random_draws": 5,
        "probe_iterations": 200,
        "probe": "logistic",
    },
}
SEEDS: Config = {
    "seed": 0,
    "runs": 3,
    "weights": "best",
    "adversary": {"epsilon": 0.5, "step_size": 0.18, "steps": 7, "epoch_factor": 1},
}

CHOICES_WHERE_SILENT = [
    "Architectures, augmentation and momentum follow the robustness package, since the paper does not give them.",
    "The attack is taken to be L2, untargeted and without a random start.",
    "By default, probes are logistic regressions on standardized training-set features. Their neurons are chosen on "
    "the test set, as in the paper, which flatters the chosen sets.",
    "Verdicts on agreement and errors use each pair's own predictions, so that runs are independent. "
    "The figures use those of all models, as the paper's do.",
]


def departures(config: Config) -> list[str]:
    return list(_differences(config)) + (CHOICES_WHERE_SILENT if config["dataset"]["names"] else [])


def analysis_departures(config: Config) -> Iterator[str]:
    """The differences that do not depend on how the models were made."""
    yield from _sentence("Perturbation", config["perturbation"], PERTURBATION)
    yield from _sentence("Analysis", {name: config[name] for name in ANALYSIS}, ANALYSIS)


def notices(config: Config) -> list[str]:
    """What a reader must know before any number."""
    found, profile = [], config["profile"]
    if profile == "smoke":
        found.append(
            "This is the smoke profile. It shows that the pipeline works, and carries no verdicts on the paper."
        )
    elif profile != "paper":
        found.append(f"This is the {profile} profile, not the paper's. Its verdicts hold at this smaller scale.")
    elif any(_differences(config)):
        found.append("These settings are not all the paper's. See the departures.")
    if config["words"]["source"] not in ("published", "none"):
        found.append("The word embeddings are not the paper's.")
    return found


def _differences(config: Config) -> Iterator[str]:
    words = config["words"]
    if not config["verify_data"]:
        yield "Data files were not required to have the published checksums."
    if config["dataset"]["names"]:
        yield from _image_differences(config)
    else:
        yield from _sentence("Analysis", {name: config[name] for name in ("score", "kernel")}, ANALYSIS)
    if words["source"] in ("trained", "toy"):
        glove = words["glove"]
        yield f"Word embeddings are ours: {glove['dimensions']} dimensions, {glove['epochs']} epochs (paper: 300, 100)."
    elif words["source"] == "own":
        yield "Word embeddings are the user's own."


def _image_differences(config: Config) -> Iterator[str]:
    dataset = config["dataset"]
    if dataset["source"] == "digits":
        yield "Handwritten digits stand in for CIFAR."
    elif dataset["train_size"] or dataset["test_size"]:
        yield "Subsets of the data are used."
    others = [name for name in dataset["names"] if name not in DATASETS or name in dataset["folders"]]
    others += [name for name in config["model"]["names"] if name not in MODELS]
    if others:
        yield f"The paper did not study {', '.join(others)}."
    for name in config["model"]["names"]:
        if name in MODELS:
            yield from _sentence(MODELS[name], config["model"][name], MODEL)
    yield from _sentence("Training", config["training"], TRAINING)
    yield from _sentence("Runs", {name: config[name] for name in SEEDS}, SEEDS)
    yield from analysis_departures(config)


def _sentence(topic: str, ours: Config, paper: Config) -> Iterator[str]:
    if changes := list(_changes(ours, paper)):
        yield f"{topic}: {', '.join(changes)}."


def _changes(ours: Config, paper: Config, prefix: str = "") -> Iterator[str]:
    for name, value in ours.items():
        if isinstance(value, Mapping):
            yield from _changes(value, paper.get(name, {}), f"{prefix}{name}.")
        elif value != paper.get(name):
            yield f"{prefix}{name} {'unset' if value is None else value} (paper profile: {paper.get(name, 'unset')})"
