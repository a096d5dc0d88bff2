"""How much more each point changed than noise alone would change it. docs/findings.md gives the reasoning.

The noise is that between seeds if there are baselines. Otherwise it is even: the same on every feature of every point.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES, Measure
from pnka.measures.rows import ACCURACY

RESCORINGS = 2  # of the points against those that were not flagged


def log_loss(scores: np.ndarray, pair: Pair, measure: Measure) -> np.ndarray:
    """log(1 - score). Losses that are too small to measure are all alike: rounding, or less than half a neighbor."""
    least = 0.5 / pair.k if measure.uses_neighbors else ACCURACY
    return np.log(np.maximum(1 - scores, least))


def excess_of(scores: np.ndarray, pairs: Sequence[Pair], baselines: Sequence[Matrix], measure: Measure) -> np.ndarray:
    """(N,) each point's log loss, minus the log loss that noise alone would give it.

    Args:
        scores: (N,) under `measure`, as a mean over `pairs`.
        baselines: Other seeds of A, if there is one pair.
    """
    first = pairs[0]
    if baselines:
        under_noise = [measure.scores(beside(first, seed)) for seed in baselines]
    else:
        pair_of_each_model = {pair.sides[0]: pair for pair in pairs}
        under_noise = [_under_even_noise(pair, measure, scores) for pair in pair_of_each_model.values()]
    return log_loss(scores, first, measure) - log_loss(np.array(under_noise), first, measure).mean(axis=0)


def beside(pair: Pair, other: Matrix) -> Pair:
    """The pair with `other` in B's place."""
    return pair.against(other.standardized(pair.a.standardize), pair.reference)


def beyond_noise(
    pair: Pair, seeds: Sequence[Matrix], score: str, false_alarm_rate: float, shown: str | None = None
) -> pd.DataFrame:
    """Judge each point's change from A to B by its changes from A to other seeds of A.

    Args:
        score: The measure to test.
        shown: The measure of `drop`, if it is another.

    Returns:
        A row for each point: `seed_<shown>` and `seed_<score>` (its mean score against the seeds), `drop` (how far
        its score against B lies below that), `excess` (its log(1 - score), minus the mean of that over the seeds),
        `p_value` and `beyond_noise`.
    """
    shown, tested = shown or score, _tested_measures(pair, score)

    def scored(among: Pair, names: Sequence[str]) -> dict[str, np.ndarray]:
        """For each measure, (1 + seeds, N): the scores against B, and then against each seed."""
        pairs = [among, *(beside(among, seed) for seed in seeds)]
        return {name: np.array([MEASURES[name].scores(own) for own in pairs]) for name in dict.fromkeys(names)}

    def judged(scores: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        losses = [log_loss(scores[name], pair, MEASURES[name]) for name in tested]
        return _judge(losses, pair.units.codes, false_alarm_rate)

    scores = scored(pair, [shown, *tested])
    p_value, flagged = judged(scores)
    distinct = pair.units.distinct
    # A point that moves is in every other point's kernel row, and drags their scores down too. So the points are
    # judged again, against the unflagged ones only; or, if those are too few, against the steadier half.
    for _ in range(RESCORINGS if pair.reference is None else 0):
        if flagged.any():
            steadiest_first = distinct[np.lexsort((-scores[score][0, distinct], flagged[distinct]))]
            count = max(int((~flagged[distinct]).sum()), len(distinct) // 2, pair.k + 1)
            p_value, flagged = judged(scored(pair.among(np.sort(steadiest_first[:count])), tested))

    table = pd.DataFrame({f"seed_{name}": scores[name][1:].mean(axis=0) for name in (shown, score)})
    losses = log_loss(scores[score], pair, MEASURES[score])
    return table.assign(
        drop=table[f"seed_{shown}"] - scores[shown][0],
        excess=losses[0] - losses[1:].mean(axis=0),
        p_value=p_value,
        beyond_noise=flagged,
    )


def can_flag(pair: Pair, seed_count: int, score: str, false_alarm_rate: float) -> bool:
    """Whether the baselines give enough scores for a p-value to reach the false-alarm rate."""
    return len(_tested_measures(pair, score)) / (1 + seed_count * pair.units.count) <= false_alarm_rate


def _tested_measures(pair: Pair, score: str) -> list[str]:
    """The scores in which to look for change. Dominance hides some, and neighbors are few even between seeds."""
    needs_second = pair.beyond is not None or MEASURES[score].uses_neighbors
    return list(dict.fromkeys([score, "beyond_dominant"])) if needs_second else [score]


def _judge(losses: list[np.ndarray], units: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """p-values and flags. A change may show in any of several measures, which share the false alarms."""
    p_values = np.minimum(len(losses) * np.array([_p_values(own[0], own[1:], units) for own in losses]), 1)
    changed_more = [own[0] > own[1:].mean(axis=0) for own in losses]
    return np.fmin.reduce(p_values), ((p_values <= rate) & changed_more).any(axis=0)


def _p_values(changed: np.ndarray, noise: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How often a seed in B's place shows so large an excess, from B's (N,) log losses and the seeds' (seeds, N)."""
    if len(noise) == 1:  # nothing to learn a point's own level from, so all points share one
        excess, by_chance = changed, noise[0]
    else:
        of_the_others = (noise.sum(axis=0) - noise) / (len(noise) - 1)
        excess, by_chance = changed - noise.mean(axis=0), (noise - of_the_others).ravel()
    weights = np.tile(1 / np.bincount(units)[units], len(noise))  # each unit counts once
    ascending = np.argsort(by_chance)[: np.count_nonzero(~np.isnan(by_chance))]
    below = np.append(0, weights[ascending].cumsum())
    as_large = below[-1] - below[np.searchsorted(by_chance[ascending], excess)]
    return np.where(np.isnan(excess), np.nan, (1 + as_large) / (1 + below[-1]))


def _under_even_noise(pair: Pair, measure: Measure, scores: np.ndarray) -> np.ndarray:
    """The scores if B were A with even noise, of the strength that gives the typical point its unbiased score."""
    if measure.name == "unbiased" and pair.kernel == "linear":
        noise = _EvenNoise(pair)
        return noise.scores(noise.strength_for(scores))
    linear = pair if pair.kernel == "linear" else Pair(pair.a, pair.b, reference=pair.reference, units=pair.units.named)
    noise = _EvenNoise(linear)
    strength = noise.strength_for(MEASURES["unbiased"].scores(linear))
    copy = _NoisyCopy(pair.a, noise.deviations(strength), pair.units.originals)
    return measure.scores(beside(pair, replace(pair.a, source=copy, order=None)))


class _EvenNoise:
    """What even noise does to the unbiased score under the linear kernel.

    Noise of variance v on d features adds about n v (|a_i|^2 + mean |a|^2 + d v) to the squared length of the point
    i's kernel row, at a right angle to it. So it turns short rows most. Its strength is d v / mean |a|^2.
    """

    def __init__(self, pair: Pair) -> None:
        self._pair, self._reference = pair, pair.counted_once.reference_rows
        lengths = pair.counted_once.products.first.own.cpu().numpy()
        row_lengths = pair.unbiased_products.first.squares.cpu().numpy()
        self._mean_length = lengths[self._reference].mean()
        self._lengths = lengths / self._mean_length + 1
        self._steadiness = row_lengths.clip(0) * pair.a.width / (len(self._reference) * self._mean_length**2)

    def scores(self, strength: float) -> np.ndarray:
        added = strength * (self._lengths + strength)
        with np.errstate(invalid="ignore"):
            return np.sqrt(self._steadiness / (self._steadiness + added))

    def strength_for(self, scores: np.ndarray) -> float:
        """The median over the reference points of the strength that gives each its score."""
        added = self._steadiness * (1 / scores.clip(ACCURACY) ** 2 - 1)
        strengths = (np.sqrt(self._lengths**2 + 4 * added) - self._lengths)[self._reference] / 2
        strengths = strengths[~np.isnan(strengths)]
        return float(np.median(strengths)) if len(strengths) else 0.0

    def deviations(self, strength: float) -> Tensor:
        """(d,) the noise's standard deviation on each of A's features as they are given."""
        scale = self._pair.counted_once.sides[0].placement.points.scale
        deviation = math.sqrt(strength * self._mean_length / self._pair.a.width)
        return torch.where(scale > 0, deviation / scale, 0)


class _NoisyCopy:
    """A matrix plus Gaussian noise, as an array whose blocks are worked out as they are read.

    A row's noise is one of sqrt(N) random rows times one of sqrt(N) rows of random signs. So every row has its own,
    uncorrelated with the others', and little has to be stored. Copies of a row get the same.
    """

    ndim = 2

    def __init__(self, matrix: Matrix, deviations: Tensor, originals: np.ndarray) -> None:
        self._matrix, self.shape, self.dtype = matrix, (len(matrix), matrix.width), matrix.dtype
        distinct, self._draw_of_row = np.unique(originals, return_inverse=True)
        self._period = math.isqrt(len(distinct)) + 1
        generator = torch.Generator().manual_seed(0)
        draws = torch.randn(2, self._period, matrix.width, generator=generator, device="cpu")
        draws = draws.to(matrix.device, matrix.dtype)
        self._noise, self._signs = draws[0] * deviations.to(matrix.dtype), draws[1].sign()

    def __len__(self) -> int:
        return len(self._matrix)

    def __getitem__(self, index: Any) -> Tensor:
        rows, columns = index
        cycles, places = np.divmod(self._draw_of_row[rows], self._period)
        return self._matrix.read(rows, columns) + self._noise[places, columns] * self._signs[cycles, columns]
