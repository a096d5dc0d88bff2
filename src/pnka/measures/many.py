"""Three or more models: how well each pair agrees, how steady each point is, and whether one model stands apart."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from pnka.errors import require
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import Measure
from pnka.measures.rows import ACCURACY
from pnka.measures.side import sides_of
from pnka.measures.table import product_table, through_kernel_rows


class Agreement(NamedTuple):
    """One measure's scores over pairs of models."""

    of_points: np.ndarray  # (N,) means over the pairs; NaN if any pair gives the point no score
    of_models: np.ndarray  # (M, M) means over the points; 1 on the diagonal, and NaN for a pair that was not scored


class Many:
    """Several models' features of the same points. Each model's own work is done once.

    Args:
        matrices: (N, ...) for each model, in the same order of points.
        options: The keywords of `sides_of`.
    """

    def __init__(self, matrices: Sequence[Matrix], **options: Any) -> None:
        require(len(matrices) >= 2, f"There must be two or more models, not {len(matrices)}")
        self._sides = sides_of(matrices, **options)

    def pair(self, first: int, second: int) -> Pair:
        return Pair(self._sides[first], self._sides[second])

    def agreement(
        self, measures: Sequence[Measure], pairs: Sequence[tuple[int, int]] | None = None
    ) -> dict[str, Agreement]:
        """For each measure by name, over `pairs` or else over all. A pair's scores are added up and not kept."""
        sides, count = self._sides, len(self._sides[0].matrix)
        pairs = list(combinations(range(len(sides)), 2)) if pairs is None else pairs
        # Where kernel rows are the cheaper route, the points are few, and each kernel is then worked out only once.
        table = product_table(sides, sides) if through_kernel_rows(sides, sides) else None
        found = {m.name: Agreement(np.zeros(count), np.where(np.eye(len(sides)), 1, np.nan)) for m in measures}
        for first, second in pairs:
            pair = self.pair(first, second)
            if table:
                pair.forms = table[first][second]
            for measure in measures:
                (of_points, of_models), scores = found[measure.name], measure.scores(pair)
                of_points += scores / len(pairs)
                if (defined := np.isfinite(scores)).any():
                    of_models[first, second] = of_models[second, first] = scores[defined].mean()
        return found


class Farthest(NamedTuple):
    """If the M models are alike but for chance, the p-value is M times the upper tail of Student's t."""

    model: int
    statistic: float
    freedom: int


def farthest(of_models: np.ndarray) -> Farthest:
    """The model that is least like the others, and Grubbs's test of it against the scatter among those.

    Args:
        of_models: (M, M) mean scores of all pairs of three or more models. With any NaN, the statistic is NaN.
    """
    count = len(of_models)
    require(count >= 3, "It takes three models for one to stand apart")
    sums = (1 - of_models).sum(axis=1)
    # 1 - score is a squared distance, which is about the sum of the two models' own from what they all share.
    own = (sums - sums.sum() / (2 * count - 2)) / (count - 2)
    model, logarithms = int(own.argmax()), np.log(own.clip(ACCURACY))
    others = np.delete(logarithms, model)
    scatter = max(others.std(ddof=1), ACCURACY / own.max(initial=ACCURACY)) * np.sqrt(count / (count - 1))
    return Farthest(model, float((logarithms[model] - others.mean()) / scatter), count - 2)
