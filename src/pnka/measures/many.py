"""Three or more models: how well each pair agrees, and how steady each point is."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from pnka.errors import require
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair, prepare_pairs
from pnka.measures.registry import Measure
from pnka.measures.side import sides_of

MAX_KEPT_SCORES = 4_000_000


class Agreement(NamedTuple):
    """One measure's scores over pairs of models."""

    of_points: np.ndarray  # (N,) means over the pairs; NaN if any pair gives the point no score
    of_models: np.ndarray  # (M, M) means over the points; 1 on the diagonal, and NaN for a pair that was not scored
    by_model: np.ndarray  # (N, M) means over the pairs that each model is in; NaN for a model that is in none
    of_pairs: dict[tuple[int, int], np.ndarray]  # (N,) each pair's own scores; empty if they would be too many


class Many:
    """Several models' features of the same points. Each model's own work is done once.

    Args:
        matrices: (N, ...) for each model, in the same order of points.
        options: As for `Pair`.
    """

    def __init__(self, matrices: Sequence[Matrix], **options: Any) -> None:
        require(len(matrices) >= 2, f"There must be two or more models, not {len(matrices)}")
        self._sides = sides_of(matrices, **options)
        self.units = self._sides[0].units

    def pair(self, first: int, second: int) -> Pair:
        return Pair(self._sides[first], self._sides[second])

    def agreement(
        self, measures: Sequence[Measure], pairs: Sequence[tuple[int, int]] | None = None
    ) -> dict[str, Agreement]:
        """For each measure, by its name.

        Args:
            pairs: The pairs of models to score, by their places. By default, all. To hold each model against one
                chosen model, give its pairs with that one.
        """
        models, count = len(self._sides), len(self._sides[0].matrix)
        pairs = list(combinations(range(models), 2)) if pairs is None else pairs
        firsts, seconds = ([self._sides[place] for place in sorted(set(places))] for places in zip(*pairs, strict=True))
        prepare_pairs(firsts, seconds)
        pairs_of_model = np.bincount(np.ravel(pairs), minlength=models)
        found = {measure.name: _no_agreement_yet(count, pairs_of_model) for measure in measures}
        for first, second in pairs:
            pair = self.pair(first, second)
            for measure in measures:
                scores = measure.scores(pair)
                of_points, of_models, by_model, of_pairs = found[measure.name]
                of_points += scores / len(pairs)
                for model in (first, second):
                    by_model[:, model] += scores / pairs_of_model[model]
                if not np.isnan(scores).all():
                    of_models[first, second] = of_models[second, first] = np.nanmean(scores)
                if len(pairs) * count <= MAX_KEPT_SCORES:
                    of_pairs[first, second] = scores
        return found


def _no_agreement_yet(count: int, pairs_of_model: np.ndarray) -> Agreement:
    of_models = np.where(np.eye(len(pairs_of_model)), 1, np.nan)
    by_model = np.zeros((count, len(pairs_of_model)), order="F")
    by_model[:, pairs_of_model == 0] = np.nan
    return Agreement(np.zeros(count), of_models, by_model, {})
