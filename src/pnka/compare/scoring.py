"""How to score: the options that every way of comparing takes, as one object."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from pnka.errors import require, require_choice
from pnka.measures.alignment import require_kernel
from pnka.measures.matrix import MIN_ROWS
from pnka.measures.rbf import require_affordable
from pnka.measures.registry import MEASURES, Measure
from pnka.points.groups import require_columns
from pnka.points.points import Points
from pnka.points.selection import selected

ALWAYS = ("pnka", "unbiased")
NEIGHBORS = 10
MIN_REFERENCE = 4  # the unbiased score of a reference point needs three others
FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class Scoring:
    """Each field is a keyword of every `compare_` function, and a flag of both commands.

    Attributes:
        score: The measure that ranks, groups, colors and gates the points.
        measures: Further measures, each of which becomes a column.
        reference: The points that all are placed among: a mask, their ids, or "COLUMN=VALUE". By default, all.
        neighbors: How many neighbors the neighbor measures look at, if not 10. It adds `neighbor_overlap`.
        aligned_cosine: Add that measure.
        kernel: "linear" or "rbf".
        bandwidth: The RBF kernel's sigma, as a multiple of each space's median pairwise distance.
        standardize: Give each feature unit variance first.
        group_by: The columns whose groups are ranked. By default, all that divide the points into groups.
        false_alarm_rate: With baselines, the share of points that would be flagged if B were just another seed.
    """

    score: str = "pnka"
    measures: Sequence[str] = ()
    reference: Any = None
    neighbors: int | None = None
    aligned_cosine: bool = False
    kernel: str = "linear"
    bandwidth: float = 1.0
    standardize: bool = False
    group_by: Sequence[str] | None = None
    false_alarm_rate: float = FALSE_ALARM_RATE

    def __post_init__(self) -> None:
        for field in ("measures", "group_by"):
            if isinstance(name := getattr(self, field), str):
                object.__setattr__(self, field, [name])
        for name in (self.score, *self.measures):
            require_choice("A measure", name, MEASURES)
        require_kernel(self.kernel, self.bandwidth)
        rate = self.false_alarm_rate
        require(0 < rate < 0.5, f"the false-alarm rate must be between 0 and 0.5, not {rate}")
        if self.neighbors is not None:
            whole = isinstance(self.neighbors, Integral) and not isinstance(self.neighbors, bool)
            require(whole and self.neighbors >= 1, f"neighbors must be a whole number from 1, not {self.neighbors!r}")

    @property
    def chosen(self) -> list[Measure]:
        """Every measure to compute, in the order of the columns."""
        names = {*ALWAYS, self.score, *self.measures}
        if self.neighbors is not None:
            names.add("neighbor_overlap")
        if self.aligned_cosine:
            names.add("aligned_cosine")
        return [measure for name, measure in MEASURES.items() if name in names]

    @property
    def k(self) -> int | None:
        """How many neighbors are looked at, or None if no measure does."""
        return (self.neighbors or NEIGHBORS) if any(measure.uses_neighbors for measure in self.chosen) else None

    @property
    def kernel_title(self) -> str:
        return "linear" if self.kernel == "linear" else f"RBF, bandwidth {self.bandwidth:g}"

    def pair_options(self, points: Points) -> dict[str, Any]:
        """The keywords of `Pair`."""
        self.require_fits(points)
        reference = self._reference_rows(points)
        return {"kernel": self.kernel, "bandwidth": self.bandwidth, "k": self.k or NEIGHBORS, "reference": reference}

    def _reference_rows(self, points: Points) -> np.ndarray | None:
        return None if self.reference is None else np.flatnonzero(selected(points, self.reference, "the reference"))

    def require_fits(self, points: Points) -> None:
        """It needs no features, so it can come before they are computed."""
        rows = self._reference_rows(points)
        count, least = (len(points), MIN_ROWS) if rows is None else (len(rows), MIN_REFERENCE)
        there_are = f"There are {count:,} {'points' if rows is None else 'reference points'}"
        require(count >= least, f"{there_are}, and at least {least} are needed")
        require(
            self.k is None or self.k < count,
            f"{there_are}, so each has at most {count - 1:,} neighbors, not {self.k}. Lower neighbors= or --neighbors.",
        )
        if self.kernel == "rbf":
            require_affordable(len(points), count)
        require_columns(list(points.columns), self.group_by or (), "to group by")


def model_names(names: Sequence[str] | None, defaults: Sequence[str]) -> list[str]:
    """What the results call the models."""
    if names is None:
        return list(defaults)
    count = "two" if len(defaults) == 2 else len(defaults)
    fit = isinstance(names, list | tuple) and len(names) == len(defaults) and all(isinstance(own, str) for own in names)
    require(fit, f'names must be {count} strings, such as ("before", "after"), not {names!r}')
    return list(names)
