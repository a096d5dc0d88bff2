"""More than two models: each point's mean over their pairs, and how the models stand to each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import Measure


@dataclass(frozen=True, eq=False)
class Models:
    """`matrix` has the mean unbiased score of each pair, by the models' names, and NaN for one that is not scored."""

    matrix: pd.DataFrame
    odd_one_out: str | None = None
    finding: str = ""

    @property
    def pair_count(self) -> int:
        return (int(self.matrix.count().sum()) - len(self.matrix)) // 2

    @property
    def least_similar(self) -> tuple[int, int]:
        values = np.where(np.tri(len(self.matrix)), np.inf, self.matrix.fillna(np.inf))
        first, second = np.unravel_index(values.argmin(), values.shape)
        return (int(first), int(second)) if first < second else (0, 1)


def over_pairs(
    matrices: Sequence[Matrix], pairs: Sequence[tuple[int, int]], measures: Sequence[Measure], **options: Any
) -> tuple[dict[str, np.ndarray], Models]:
    """Each measure's (N,) means over some of the pairs. `options` are the keywords of `Pair`."""
    means = {measure.name: np.zeros(len(matrices[0])) for measure in measures}
    table = np.where(np.eye(len(matrices)), 1, np.nan)
    for first, second in pairs:
        pair = Pair(matrices[first], matrices[second], **options)
        scores = {measure.name: measure.scores(pair) for measure in measures}
        means = {name: total + scores[name] / len(pairs) for name, total in means.items()}
        table[first, second] = table[second, first] = pd.Series(scores["unbiased"]).mean()
    names = [matrix.name for matrix in matrices]
    return means, Models(pd.DataFrame(table, names, names))


def over_all_pairs(
    matrices: Sequence[Matrix], measures: Sequence[Measure], **options: Any
) -> tuple[dict[str, np.ndarray], Models]:
    return over_pairs(matrices, list(combinations(range(len(matrices)), 2)), measures, **options)
