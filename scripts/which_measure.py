"""What each pointwise measure tells of two .npy files of features, or without files what it costs.

python scripts/which_measure.py A.npy B.npy
"""

import argparse
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.studies.statistics import auroc_of_low

FAR_NEIGHBOR = 20  # twice the 10 that the neighbor measures look at
PLANTED_SHARE = 0.02
TRIALS = 5
TIMED_SHAPE = (10_000, 512)


def scores(A: np.ndarray, B: np.ndarray) -> pd.DataFrame:
    pair = Pair(A, B)
    names = [name for name in MEASURES if name != "cosine" or pair.a.width == pair.b.width]
    return pd.DataFrame({name: MEASURES[name].scores(pair) for name in names})


def finds_planted(A: np.ndarray, B: np.ndarray, replacements: np.ndarray, generator: np.random.Generator) -> pd.Series:
    """In B, a few points get the features of the point that `replacements` names."""
    planted = generator.permutation(len(A)) < PLANTED_SHARE * len(A)
    return scores(A, np.where(planted[:, None], B[replacements], B)).apply(auroc_of_low, marked=planted)


def steadiness(A: np.ndarray, B: np.ndarray, generator: np.random.Generator) -> pd.Series:
    """The rank correlation of a tenth of the points' scores, between two disjoint sets of other points."""
    order = generator.permutation(len(A))
    kept, others = order[: len(A) // 10], np.array_split(order[len(A) // 10 :], 2)
    first, second = (scores(A[np.r_[kept, rows]], B[np.r_[kept, rows]])[: len(kept)] for rows in others)
    return first.corrwith(second, method="spearman")


def answers(A: np.ndarray, B: np.ndarray, predictions: list[np.ndarray]) -> dict[str, pd.Series]:
    generator, rows, table = np.random.default_rng(0), np.arange(len(A)), scores(A, B)
    spaces = (Directions(Matrix.of(features, "features"), centered=False) for features in (A, B))
    near_a, near_b = (nearest(space, rows, FAR_NEIGHBOR)[0] for space in spaces)
    found = {
        "Mean": table.mean(),
        "Mean with B's rows shuffled": scores(A, generator.permutation(B)).mean(),
        "Rank correlation with PNKA": table.corrwith(table.pnka, method="spearman"),
        "Finds a changed nearest neighbor": table.apply(auroc_of_low, marked=near_a[:, 0] != near_b[:, 0]),
    }
    if predictions:
        found["Finds a changed prediction"] = table.apply(auroc_of_low, marked=np.not_equal(*predictions))
    trials = {
        "Finds a point moved onto a random one": lambda: finds_planted(A, B, generator.permutation(rows), generator),
        "Finds a point moved onto its 20th neighbor": lambda: finds_planted(A, B, near_b[:, -1], generator),
        "Ranks alike among other points": lambda: steadiness(A, B, generator),
    }
    return found | {name: sum(trial() for _ in range(TRIALS)) / TRIALS for name, trial in trials.items()}


def costs() -> dict[str, pd.Series]:
    """Process time on one thread, the least of three runs. No measure finds another's work done."""
    A, noise = np.random.default_rng(0).standard_normal((2, *TIMED_SHAPE), dtype=np.float32)
    B = A + noise
    torch.set_num_threads(1)

    def seconds(name: str) -> float:
        return min(
            timeit.repeat(lambda: MEASURES[name].scores(Pair(A, B)), timer=time.process_time, repeat=3, number=1)
        )

    with threadpool_limits(1):
        return {"CPU seconds for {:,} x {}".format(*TIMED_SHAPE): pd.Series({name: seconds(name) for name in MEASURES})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features", type=Path, nargs="*", help="two files, or none")
    parser.add_argument("--predictions", type=Path, nargs=2, default=[], help="each model's classes, as .npy files")
    parser.add_argument("--out", type=Path, help="a CSV file for the table")
    options = parser.parse_args()
    if len(options.features) not in (0, 2):
        parser.error("give two files of features, or none")
    predictions = [np.load(path) for path in options.predictions]
    found = answers(*map(np.load, options.features), predictions) if options.features else costs()
    table = pd.DataFrame(found).T.rename_axis("question")
    print(table.round(2).to_string())
    if options.out:
        table.to_csv(options.out, float_format="%.4f")


if __name__ == "__main__":
    main()
