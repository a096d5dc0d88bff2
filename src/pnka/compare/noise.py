"""Whether a point changed by more than it does between seeds. docs/comparing.md gives the reasoning."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pnka.compare.vectors import compare_vectors
from pnka.errors import require
from pnka.measures.matrix import MIN_ROWS, Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.measures.rows import ACCURACY

RESCORINGS = 2
UNRELATED, APART = 0.05, 0.05  # an unbiased score near 0, and a distance from 1 that is more than rounding
_COPY = "The baseline {} is {} over again. Give only other seeds of A."


def beyond_noise(pair: Pair, seeds: Sequence[Matrix], score: str, false_alarm_rate: float) -> pd.DataFrame:
    """Judge each point's change from A to B by its changes from A to other seeds of A.

    Returns:
        A row for each point: `seed_<score>` (its mean score against the seeds), `drop` (how far its score against B
        lies below that), `p_value` and `beyond_noise`.
    """
    others = [pair.b, *(seed.standardized(pair.a.standardize) for seed in seeds)]

    def judged(reference: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pairs = [pair.against(other, reference) for other in others]
        found = [np.array(list(map(aspect, pairs))) for aspect in aspects(pair, score)]
        return found[0], *_judge(found, false_alarm_rate)

    scores, p_value, flagged = judged(pair.reference)
    # A point that moves is in every other point's kernel row, and drags their scores down too. So the points are
    # judged again, against the unflagged ones only; or, if those are too few, against the steadier half.
    for _ in range(RESCORINGS if pair.reference is None else 0):
        if flagged.any():
            count = max(int((~flagged).sum()), len(flagged) // 2, MIN_ROWS + 1, pair.k + 1)
            steadiest_first = np.lexsort((-scores[0], flagged))
            _, p_value, flagged = judged(np.sort(steadiest_first[:count]))
    usual = scores[1:].mean(axis=0)
    return pd.DataFrame(
        {f"seed_{score}": usual, "drop": usual - scores[0], "p_value": p_value, "beyond_noise": flagged}
    )


def unbiased_beyond(pair: Pair) -> np.ndarray:
    """(N,) unbiased scores, without any dominant directions."""
    return MEASURES["unbiased"].scores(pair.beyond or pair)


def aspects(pair: Pair, score: str) -> list[Callable[[Pair], np.ndarray]]:
    """The scores in which to look for change. Dominance hides some, and neighbors are few even between seeds."""
    measure = MEASURES[score]
    return [measure.scores, unbiased_beyond] if pair.beyond or measure.uses_neighbors else [measure.scores]


def require_seeds(pair: Pair, seeds: Sequence[Matrix]) -> None:
    """A baseline that is A or B over again, or has its rows out of order, makes any change look like noise."""
    if not seeds or compare_vectors(pair.a, pair.b).are_equal:
        return
    placed = [seed.standardized(pair.a.standardize) for seed in seeds]
    for seed in placed:
        require(not compare_vectors(pair.a, seed).are_equal, _COPY.format(seed.name, pair.a.name))
    to_a = [pd.Series(MEASURES["unbiased"].scores(Pair(pair.a, seed))) for seed in placed]
    least = min(1 - scores.mean() for scores in to_a)
    for seed, scores in zip(placed, to_a, strict=True):
        distance, from_b = 1 - scores.mean(), 1 - pd.Series(MEASURES["unbiased"].scores(Pair(pair.b, seed))).mean()
        is_b = compare_vectors(pair.b, seed).are_equal or (distance > APART and from_b < distance / 20)
        require(not is_b, _COPY.format(seed.name, pair.b.name))
        way_out = "It must be another seed of A, with its rows in the same order or joined by id."
        require(
            not scores.quantile(0.1) < max(UNRELATED, scores.median() / 4),
            f"The baseline {seed.name} is all but unrelated to {pair.a.name} on a tenth of the points or more. "
            f"{way_out}",
        )
        require(
            not distance > max(APART, 2 * least),
            f"The baseline {seed.name} scores {scores.mean():.2f} with {pair.a.name}, and another {1 - least:.2f}. "
            f"{way_out}",
        )


def _judge(aspects: list[np.ndarray], rate: float) -> tuple[np.ndarray, np.ndarray]:
    """p-values and flags. A change may show in any of several kinds of score, which share the false alarms."""
    p_values, are_lower = zip(*map(_test, aspects), strict=True)
    shared = np.minimum(len(aspects) * np.array(p_values), 1)
    return np.fmin.reduce(shared), ((shared <= rate) & are_lower).any(axis=0)


def _test(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (1 + seeds, N) scores, B's first: each point's p-value, and whether B's is lower than the seeds'."""
    # Noise grows with the distance from 1, so distances are compared by their ratio. The tiniest are all alike.
    distances = np.log(np.maximum(1 - scores, ACCURACY))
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
