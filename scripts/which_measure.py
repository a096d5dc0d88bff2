"""Which measure answers which question, on two .npy files of features. docs/comparing.md reports the results."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from pnka import compare_features
from pnka.measures import nearest_neighbors

MEASURES = ["pnka", "neighbor_overlap", "aligned_cosine"]
NEIGHBORS = 10
PLANTED_SHARE = 0.02
TRIALS = 5


def scores(A: np.ndarray, B: np.ndarray) -> pd.DataFrame:
    return compare_features(A, B, neighbors=NEIGHBORS, aligned_cosine=True).to_frame()[MEASURES]


def finds(table: pd.DataFrame, truth: np.ndarray) -> pd.Series:
    """The AUC: how often a point for which `truth` holds scores below one for which it does not."""
    return table.apply(lambda column: roc_auc_score(truth, -column))


def finds_planted(A: np.ndarray, B: np.ndarray, replacements: np.ndarray, generator: np.random.Generator) -> pd.Series:
    """In B, a few points get the features of the point that `replacements` names."""
    planted = generator.permutation(len(A)) < PLANTED_SHARE * len(A)
    return finds(scores(A, np.where(planted[:, None], B[replacements], B)), planted)


def steadiness(A: np.ndarray, B: np.ndarray, generator: np.random.Generator) -> pd.Series:
    """The rank correlation of a tenth of the points' scores, between two disjoint sets of other points."""
    order = generator.permutation(len(A))
    kept, others = order[: len(A) // 10], np.array_split(order[len(A) // 10 :], 2)
    first, second = (scores(A[np.r_[kept, rows]], B[np.r_[kept, rows]])[: len(kept)] for rows in others)
    return first.corrwith(second, method="spearman")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path, nargs=2)
    parser.add_argument("--predictions", type=Path, nargs=2, help="each model's predicted classes, as .npy files")
    options = parser.parse_args()
    A, B = map(np.load, options.features)
    generator, rows, table = np.random.default_rng(0), np.arange(len(A)), scores(A, B)
    near_a, near_b = (nearest_neighbors(features, rows, 2 * NEIGHBORS, centered=False) for features in (A, B))
    answers = {
        "mean": table.mean(),
        "mean with B's rows shuffled": scores(A, generator.permutation(B)).mean(),
        "rank correlation with PNKA": table.apply(lambda column: spearmanr(column, table.pnka).statistic),
        "AUC, the nearest neighbor differs": finds(table, near_a[:, 0] != near_b[:, 0]),
    }
    if options.predictions:
        answers["AUC, the predictions differ"] = finds(table, np.not_equal(*map(np.load, options.predictions)))
    trials = {
        "AUC, moved onto a random point": lambda: finds_planted(A, B, generator.permutation(rows), generator),
        "AUC, moved onto its 20th neighbor": lambda: finds_planted(A, B, near_b[:, -1], generator),
        "rank correlation among other points": lambda: steadiness(A, B, generator),
    }
    answers |= {name: sum(trial() for _ in range(TRIALS)) / TRIALS for name, trial in trials.items()}
    print(pd.DataFrame(answers).T.round(2).to_string())


if __name__ == "__main__":
    main()
