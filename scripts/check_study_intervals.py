"""Count how often each kind of 95% interval behind a verdict holds the truth.

    python scripts/check_study_intervals.py --checkpoints checkpoints/tiny10/*.pt --data data

Each draw runs a study on some of CIFAR-10's test images under the first two Tiny10s, with its own seed; or on three
pairs of all the Tiny10s; or on generated word vectors. The truth is the mean value over the draws. Draws from one pool
overlap, which makes that easier to hit, so their intervals are shrunk to match.
"""

import argparse
import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torchvision.datasets import CIFAR10

from pnka.datasets.words.lists import WordLists
from pnka.measures.memory import CPU
from pnka.models.external import Wrapped
from pnka.models.inference import ModelOutputs, infer
from pnka.models.network import CIFAR_MEAN, CIFAR_STD
from pnka.paper.cases import paper_cases
from pnka.pipeline.config import load_settings
from pnka.studies.debiasing.audit import GLOVE, GN, GP, audit, combine_audits
from pnka.studies.debiasing.effect import BASELINE, MEASURABLE
from pnka.studies.debiasing.embedding import Embedding
from pnka.studies.neighbors import study_neighbors
from pnka.studies.neurons.ablation import probe_neurons, rank_neurons
from pnka.studies.neurons.estimates import combine_models
from pnka.studies.neurons.probes import Labeled
from pnka.studies.perturbation.scores import study_perturbation
from pnka.studies.runs import Run, in_pairs, rows_of
from pnka.studies.score import Kernel, Score
from pnka.studies.similarity.scores import study_similarity

Tiny10 = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "cifar_networks.py"))["Tiny10"]
SETTINGS = load_settings("profile=study").for_studies
JUDGED = {case.claim.estimate for case in paper_cases()} | {f"{BASELINE}_{name}" for name in MEASURABLE}
PAIRS = 3


def outputs(checkpoint: Path, images: torch.Tensor) -> ModelOutputs:
    model = Tiny10()
    model.load_state_dict(torch.load(checkpoint, CPU, weights_only=True))
    return infer(Wrapped(model, CIFAR_MEAN, CIFAR_STD, channels_last=True).eval(), images.split(64), CPU)


def similarity(runs: list[Run], labels: np.ndarray) -> pd.DataFrame:
    return study_similarity(runs, labels, Score(), list(map(str, range(len(labels)))))["estimates"]


def of_images(clean: Run, blurred: Run, labels: np.ndarray, size: int, seed: int) -> pd.DataFrame:
    rows = np.random.default_rng(seed).permutation(len(labels))[:size]
    before, after = [rows_of(clean, rows)], [rows_of(blurred, rows)]
    neighbors = study_neighbors(before, Score(), ["cosine"])
    perturbation = study_perturbation(before, after, labels[rows], Score(), seed)
    return pd.concat([similarity(before, labels[rows]), neighbors["estimates"], perturbation["estimates"]])


def of_neurons(clean: Run, labels: np.ndarray, size: int, seed: int) -> pd.DataFrame:
    """The probes are fitted on as many other images."""
    order = np.random.default_rng(seed).permutation(len(labels))
    classes, models = list(map(str, np.unique(labels))), {}
    for number, model in enumerate(clean):
        test, train = (Labeled(model.features[rows], labels[rows]) for rows in (order[:size], order[-size:]))
        own_seed = 2 * seed + number
        ranked, chosen = rank_neurons(test, classes, SETTINGS.ablation, Kernel(), own_seed)
        iterations, decay = SETTINGS.ablation.probe_iterations, SETTINGS.weight_decay
        probes = probe_neurons(train, test, classes, chosen, None, iterations, decay, own_seed)
        models[number] = {"neurons": ranked, "probes": probes}
    return combine_models(models)["estimates"]


def of_seeds(models: list[ModelOutputs], labels: np.ndarray, seed: int) -> pd.DataFrame:
    chosen = np.random.default_rng(seed).permutation(len(models))[: 2 * PAIRS]
    return similarity(in_pairs([models[number] for number in chosen]), labels)


def of_words(lists: WordLists, seed: int) -> pd.DataFrame:
    """Gender is the first axis. Each pair of words has its own amount of it, which a method changes in its own way."""
    random, words = np.random.default_rng(seed), sorted(lists.words())
    rows = {word: row for row, word in enumerate(words)}
    vectors, growth = random.normal(size=(len(words), 20)), np.ones(len(words))
    for place, usual_amount, usual_growth in ((0, 1.5, 1.5), (-1, 1.0, 0.8)):
        for male, female in sorted({line[place] for line in lists.sembias}):
            both = [rows[male], rows[female]]
            vectors[both, 0] += random.normal(usual_amount, 0.5) * np.array([1, -1])
            growth[both] = random.normal(usual_growth, 0.3)
    embeddings = {GLOVE: vectors}
    for name, noise in ((GN, 1.4), (GP, 0.5)):
        embeddings[name] = vectors + noise * random.normal(size=vectors.shape)
        embeddings[name][:, 0] = vectors[:, 0] * growth
    for own in embeddings.values():
        own[[rows["he"], rows["she"]]] = np.outer([1, -1], np.eye(20)[0])
    tables = audit({name: Embedding(words, own) for name, own in embeddings.items()}, lists, "sembias", Score())
    estimates = combine_audits([tables])["estimates"]
    return estimates[(estimates.model == GN) | (estimates.statistic == "mean_minus_gn")]


def report(title: str, draw: Callable[[int], pd.DataFrame], draws: int, share_of_pool: float = 0) -> None:
    found = pd.concat(map(draw, range(draws)), ignore_index=True)
    found = found[found.statistic.isin(JUDGED)]
    miss = found.groupby("statistic")["value"].transform("mean") - found["value"]
    reach = (found.high.where(miss > 0, found.low) - found["value"]).abs() * np.sqrt(1 - share_of_pool)
    covered = (miss.abs() <= reach).groupby(found.statistic, sort=False).mean()
    print(f"{title}, {draws} draws", *(f"  {share:6.1%}  {name}" for name, share in covered.items()), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checkpoints", nargs="+", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True, help="the folder with cifar-10-batches-py and words")
    parser.add_argument("--size", type=int, default=1000, help="images in a draw (default: %(default)s)")
    parser.add_argument("--draws", type=int, default=100)
    options = parser.parse_args()
    test, size, draws = CIFAR10(options.data, train=False), options.size, options.draws
    images, labels = torch.from_numpy(test.data).permute(0, 3, 1, 2), np.array(test.targets)
    torch.manual_seed(0)
    blurred_images = torch.stack(list(map(SETTINGS.perturbations["blur"], images)))
    clean, blurred = (tuple(outputs(own, seen) for own in options.checkpoints[:2]) for seen in (images, blurred_images))
    seeds = [outputs(own, images[:size]) for own in options.checkpoints]

    share = size / len(labels)
    report(f"One pair on {size:,} images", partial(of_images, clean, blurred, labels, size), draws, share)
    report("Words, one run", partial(of_words, WordLists.read(options.data / "words")), draws)
    report(f"{PAIRS} pairs", partial(of_seeds, seeds, labels[:size]), draws, 2 * PAIRS / len(seeds))
    report(f"One pair's neurons on {size:,} images", partial(of_neurons, clean, labels, size), draws, share)


if __name__ == "__main__":
    main()
