"""Which models do not belong with the others: one among many that stands apart, or a baseline that would mislead.

docs/findings.md gives the reasoning.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pnka.compare.groups import LEVEL, MARGIN, chance_of_exceeding, interval
from pnka.compare.noise import beside, log_loss
from pnka.compare.vectors import compare_vectors
from pnka.errors import require
from pnka.measures.intervals import Estimates, estimate
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.measures.rows import ACCURACY

NEAR_COPY = 20  # a baseline that is this many times nearer to B than to A was made from B
FARTHER = 1.5  # one that changes the typical point this many times as much as the others is of another kind
MIN_TAIL = 10  # points, from which to tell how far a seed's largest changes reach


class OddModel(NamedTuple):
    name: str
    score: float  # its mean unbiased score with the ordinary models
    others: float  # theirs with each other
    p_value: float


def standing_apart(matrix: pd.DataFrame) -> list[OddModel]:
    """The models that lie farther out than the scatter among the others explains, the farthest first.

    Two odd models would hide each other. So the farthest is set aside in turn, up to just under half of the models,
    and all are named up to the last one that stands apart from those left. That is Rosner's test for outliers.

    Args:
        matrix: The mean unbiased score of each pair, by the models' names, and NaN for a pair that was not scored.
            There is a test if all pairs were scored, or all models against one.
    """
    left, farthest, p_values = matrix, [], []
    for _ in range((len(matrix) - 1) // 2):
        distances = np.log(_own_distances(left).clip(lower=ACCURACY))
        if len(distances) < 3:
            break
        name = distances.idxmax()
        others = distances.drop(name)
        error = max(others.std(), ACCURACY) * np.sqrt(1 + 1 / len(others))
        gap = Estimates(distances[name] - others.mean(), error, np.array(len(others) - 1))
        farthest.append(name)
        is_far_enough = gap.values > np.log(MARGIN)
        p_values.append(len(distances) * float(chance_of_exceeding(gap, 0)) if is_far_enough else 1.0)
        left = left.drop(index=name, columns=name)

    p_values = np.minimum.accumulate(p_values[::-1])[::-1].tolist()
    odd = {name: p_value for name, p_value in zip(farthest, p_values, strict=True) if p_value <= LEVEL}
    ordinary = matrix.mask(np.eye(len(matrix), dtype=bool)).drop(columns=list(odd))
    among = float(ordinary.drop(index=list(odd)).stack().mean())
    return [OddModel(name, float(ordinary.loc[name].mean()), among, p_value) for name, p_value in odd.items()]


def _own_distances(matrix: pd.DataFrame) -> pd.Series:
    """How far each model lies from what the models share, or else from the one that all were scored against."""
    distances, count = 1 - matrix, len(matrix)
    scored_with_all = distances.dropna().index
    if len(scored_with_all) == count:
        # 1 - score is a squared distance, which is about the sum of the two models' own.
        sums = distances.sum()
        return (sums - sums.sum() / (2 * count - 2)) / (count - 2)
    if len(scored_with_all) == 1:
        return distances[scored_with_all[0]].drop(scored_with_all)
    return pd.Series(dtype=float)


@dataclass(frozen=True, eq=False)
class Baselines:
    """Other seeds of A, which show how much the points change when nothing was meant to.

    Attributes:
        used: Those to test against. One that would hide real changes is left out.
        levels: The mean unbiased score with A of each that was given, by its name.
        level: The mean of that over those that are used.
        doubt: That one was left out, or that they disagree.
    """

    used: list[Matrix]
    levels: dict[str, float]
    level: float
    doubt: str | None

    @classmethod
    def of(cls, pair: Pair, seeds: Sequence[Matrix]) -> "Baselines":
        """Check one or more baselines, each with a row for every point of the pair.

        Raises:
            InputError: One is a copy of A or of B, or no more like A than chance.
        """
        scores = np.array([_checked_scores(pair, seed) for seed in seeds])
        levels = np.nanmean(scores, axis=1)
        losses = log_loss(scores, pair, MEASURES["unbiased"])[:, pair.units.distinct]
        is_farther, is_bad = _outvoted(losses, _is_farther), _outvoted(losses, _is_damaged)
        if len(seeds) > 2 and not (is_bad | is_farther).all():  # of two, either could have the usual level
            is_bad |= is_farther

        names = np.array([seed.name for seed in seeds])
        doubt = None
        if is_bad.any():
            doubt = (
                f"The baselines disagree, so {' and '.join(names[is_bad])} is left out: some or all of the points "
                f"change far more under it than under {' and '.join(names[~is_bad])}, and it would hide such changes "
                f"in {pair.b.name}."
            )
        elif is_farther.any():
            doubt = (
                f"The baselines disagree: {names[0]} scores {levels[0]:.2f} with {pair.a.name}, and {names[1]} "
                f"scores {levels[1]:.2f}. Both are used, so fewer changes are found. A third would tell which is usual."
            )
        used = [seed for seed, left_out in zip(seeds, is_bad, strict=True) if not left_out]
        return cls(used, dict(zip(names.tolist(), levels.tolist(), strict=True)), float(levels[~is_bad].mean()), doubt)


def is_chance(pair: Pair) -> bool:
    """Whether two models are no more alike than if their rows were paired at random.

    The interval of the mean unbiased score then holds 0. With very few points it may do so for a high mean too.
    """
    means = estimate(pair, "unbiased", MEASURES["unbiased"].scores(pair)).overall.means
    (low,), _ = interval(means)
    return bool(low <= 0 and means.values[0] < 0.5)


def _checked_scores(pair: Pair, seed: Matrix) -> np.ndarray:
    """(N,) a baseline's unbiased scores with A."""
    unbiased, with_a = MEASURES["unbiased"], beside(pair, seed)
    scores = unbiased.scores(with_a)
    if compare_vectors(pair.a, pair.b).are_equal:  # as in a frozen layer: there is no change to hide
        return scores

    copy = "The baseline {} is {} over again. Give only other seeds of A."
    from_a = 1 - pd.Series(scores).mean()
    is_turned_a = from_a <= ACCURACY and np.nanmean(MEASURES["beyond_dominant"].scores(with_a)) >= 1 - ACCURACY
    require(not (is_turned_a or compare_vectors(pair.a, seed).are_equal), copy.format(seed.name, pair.a.name))
    from_b = 1 - pd.Series(unbiased.scores(beside(Pair(*pair.sides[::-1]), seed))).mean()
    is_near_b = from_a > ACCURACY and from_b < from_a / NEAR_COPY
    require(not (is_near_b or compare_vectors(pair.b, seed).are_equal), copy.format(seed.name, pair.b.name))

    require(
        not is_chance(with_a),
        f"The baseline {seed.name} is no more like {pair.a.name} than chance: it scores {1 - from_a:z.2f}. "
        "It must be another seed of A, with its rows in the same order or joined by id.",
    )
    return scores


def _outvoted(losses: np.ndarray, is_worse: Callable[[np.ndarray], bool]) -> np.ndarray:
    """From (seeds, N) log losses: which seeds are worse than most of the others, going by the differences."""
    losses = losses[:, ~np.isnan(losses).any(axis=0)]
    if losses.shape[1] <= 2 * MIN_TAIL:
        return np.zeros(len(losses), bool)
    votes = [sum(is_worse(own - other) for other in losses) for own in losses]
    return np.array(votes) > (len(losses) - 1) / 2


def _is_farther(differences: np.ndarray) -> bool:
    return np.median(differences) > np.log(FARTHER)


def _is_damaged(differences: np.ndarray) -> bool:
    """Whether the differences reach farther up than down. Between two sound seeds, they reach equally far."""
    centered, count = differences - np.median(differences), max(len(differences) // 100, MIN_TAIL)
    (up, up_error), (down, down_error) = (_mean_of_largest(side, count) for side in (centered, -MARGIN * centered))
    gap = Estimates(up - down, np.hypot(up_error, down_error) + ACCURACY, np.array(count - 1))
    return bool(chance_of_exceeding(gap, 0) <= LEVEL)


def _mean_of_largest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """And its standard error."""
    bar = np.sort(values)[-count - 1]
    above = np.maximum(values - bar, 0)
    return bar + above.sum() / count, above.std() * np.sqrt(len(values)) / count
