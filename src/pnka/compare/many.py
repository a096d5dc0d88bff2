"""How more than two models stand to each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pnka.measures.many import Many, farthest
from pnka.measures.pair import Pair

LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Models:
    """`matrix` has the mean unbiased score of each pair, by the models' names, and NaN for one that is not scored."""

    matrix: pd.DataFrame
    many: Many

    def pairs(self) -> Iterator[Pair]:
        firsts, seconds = np.triu(self.matrix.notna(), 1).nonzero()
        return map(self.many.pair, firsts, seconds)

    @property
    def pair_count(self) -> int:
        return (int(self.matrix.count().sum()) - len(self.matrix)) // 2

    @property
    def least_similar(self) -> tuple[int, int]:
        firsts, seconds = np.triu_indices(len(self.matrix), 1)
        lowest = self.matrix.fillna(np.inf).to_numpy()[firsts, seconds].argmin()
        return int(firsts[lowest]), int(seconds[lowest])

    @cached_property
    def _farthest(self) -> tuple[str, float]:
        """The model, and how often one of so many models of a kind lies as far out. NaN if pairs are missing."""
        from scipy.special import stdtr

        model, statistic, freedom = farthest(self.matrix.to_numpy())
        return self.matrix.index[model], float(np.minimum(1, len(self.matrix) * stdtr(freedom, -statistic)))

    @property
    def odd_one_out(self) -> str | None:
        name, p_value = self._farthest
        return name if p_value <= LEVEL else None

    @property
    def finding(self) -> str:
        name, p_value = self._farthest
        if self.odd_one_out is None:
            return "" if np.isnan(p_value) else f"No model stands apart by more than chance (p = {p_value:.2g})."
        others = self.matrix.drop(index=name)
        among = others.drop(columns=name).to_numpy()[np.triu_indices(len(others), 1)]
        return (
            f"{name} stands apart (p = {p_value:.2g}): it scores {others[name].mean():.3f} with the others, "
            f"and they score {among.mean():.3f} with each other."
        )
