"""Whether a point changed by more than it does between seeds. docs/comparing.md gives the reasoning."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pnka.compare.vectors import compare_vectors
from pnka.errors import require
from pnka.measures.matrix import MIN_ROWS, Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES

RESCORINGS = 2
UNRELATED = 0.2  # a mean unbiased score
_FLOOR = 1e-5  # scores are only this accurate, so smaller distances from 1 are all alike


def beyond_noise(pair: Pair, seeds: Sequence[Matrix], score: str, false_alarm_rate: float) -> pd.DataFrame:
    """Judge each point's change from A to B by its changes from A to other seeds of A.

    Returns:
        A row for each point: `seed_<score>` (its mean score against the seeds), `drop` (how far its score against B
        lies below that), `p_value` and `beyond_noise`.
    """
    others = [pair.b, *(seed.standardized(pair.a.standardize) for seed in seeds)]

    def pairs_among(reference: np.ndarray | None) -> list[Pair]:
        return [
            Pair(pair.a, other, kernel=pair.kernel, bandwidth=pair.bandwidth, k=pair.k, reference=reference)
            for other in others
        ]

    def judged(pairs: list[Pair]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores = np.array([MEASURES[score].scores(own) for own in pairs])
        if pair.beyond is None:
            return scores, *_judge([scores], false_alarm_rate)
        hidden = np.array([MEASURES["unbiased"].scores(own.beyond or own) for own in pairs])
        return scores, *_judge([scores, hidden], false_alarm_rate)

    scores, p_value, flagged = judged(pairs_among(pair.reference))
    # A point that moves is in every other point's kernel row, and drags their scores down too. So the points are
    # judged again, against the unflagged ones only; or, if those are too few, against the steadier half.
    for _ in range(RESCORINGS if pair.reference is None else 0):
        if flagged.any():
            count = max(int((~flagged).sum()), len(flagged) // 2, MIN_ROWS + 1, pair.k + 1)
            steadiest_first = np.lexsort((-scores[0], flagged))
            _, p_value, flagged = judged(pairs_among(np.sort(steadiest_first[:count])))
    usual = scores[1:].mean(axis=0)
    return pd.DataFrame(
        {f"seed_{score}": usual, "drop": usual - scores[0], "p_value": p_value, "beyond_noise": flagged}
    )


def require_seeds(pair: Pair, seeds: Sequence[Matrix]) -> None:
    """A baseline that is A or B itself, or has nothing to do with A, makes any change look like noise."""
    if not compare_vectors(pair.a, pair.b).differences:
        return
    for seed in seeds:
        placed = Pair(pair.a, seed.standardized(pair.a.standardize))
        for side in (pair.a, pair.b):
            require(
                compare_vectors(side, placed.b).differences,
                f"The baseline {seed.name} has the same values as {side.name}. Give only other seeds of A.",
            )
        mean = np.nan_to_num(MEASURES["unbiased"].scores(placed), nan=1).mean()
        require(
            mean >= UNRELATED,
            f"The baseline {seed.name} is all but unrelated to {pair.a.name}, with an unbiased score of {mean:z.2f}. "
            "It must be another seed of A, with its rows in the same order or joined by id.",
        )


def _judge(aspects: list[np.ndarray], rate: float) -> tuple[np.ndarray, np.ndarray]:
    """p-values and flags. A change may show in any of several kinds of score, which share the false alarms."""
    p_values, are_lower = zip(*map(_test, aspects), strict=True)
    shared = np.minimum(len(aspects) * np.array(p_values), 1)
    return np.fmin.reduce(shared), ((shared <= rate) & are_lower).any(axis=0)


def _test(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (1 + seeds, N) scores, B's first: each point's p-value, and whether B's is lower than the seeds'."""
    # Noise grows with the distance from 1, so distances are compared by their ratio.
    distances = np.log(np.maximum(1 - scores, _FLOOR))
    changed, noise = distances[0], distances[1:]
    if len(noise) == 1:  # nothing to learn a point's own level from, so all points share one
        excess, null = changed, noise[0]
    else:
        # Each seed in turn stands where B does, against the others.
        excess = changed - noise.mean(axis=0)
        null = (noise - (noise.sum(axis=0) - noise) / (len(noise) - 1)).ravel()
    null = np.sort(null[~np.isnan(null)])
    p_value = np.where(np.isnan(excess), np.nan, (1 + len(null) - np.searchsorted(null, excess)) / (1 + len(null)))
    return p_value, changed > noise.mean(axis=0)
