"""How to score: the options that every way of comparing takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Integral
from pathlib import PurePath
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from pnka.errors import nearest_name, require, require_choice
from pnka.measures.alignment import require_kernel
from pnka.measures.matrix import MIN_ROWS
from pnka.measures.rbf import require_affordable
from pnka.measures.registry import MEASURES, Measure
from pnka.points.groups import category_names, require_columns
from pnka.points.points import Points, selected

ALWAYS = ("pnka", "unbiased")
BEYOND_DOMINANT = "beyond_dominant"
NEIGHBORS = 10
MIN_REFERENCE = 4  # the unbiased score of a reference point needs three others
FALSE_ALARM_RATE = 0.01


class Options(TypedDict, total=False):
    """The keywords that every `compare_` function takes. Each is also a flag of the commands.

    Attributes:
        score: The measure that ranks, groups, colors and gates the points, and that `scores` and `mean` hold.
            Without it, "unbiased" decides, while `scores` and `mean` are the paper's PNKA.
        measures: Further measures. Each becomes a column.
        reference: The points that all are placed among: a mask, their ids, or "COLUMN=VALUE". By default, all.
        unit: A column of the metadata. Points with the same value in it, such as the chunks of one document, are
            not independent, and count once.
        neighbors: How many neighbors the neighbor measures look at, if not 10. It adds `neighbor_overlap`.
        kernel: "linear", the default, or "rbf".
        bandwidth: The RBF kernel's sigma, as a multiple of the median distance between two points. By default, 1.
        standardize: Give each feature unit variance first.
        group_by: The columns whose groups are tested. A tuple in the list crosses its columns, as in
            `[("race", "sex")]`. By default, each column that divides the points into groups.
        false_alarm_rate: With baselines, the share of points that would be flagged if B were just another seed.
            By default, 0.01.
    """

    score: str | None
    measures: Sequence[str]
    reference: Any
    unit: str | None
    neighbors: int | None
    kernel: str
    bandwidth: float
    standardize: bool
    group_by: Sequence[str | tuple[str, ...]] | None
    false_alarm_rate: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Scoring:
    """The `Options` of one comparison, checked and with their defaults. A result keeps them as `scoring`."""

    score: str | None = None
    measures: Sequence[str] = ()
    reference: Any = None
    unit: str | None = None
    neighbors: int | None = None
    kernel: str = "linear"
    bandwidth: float = 1.0
    standardize: bool = False
    group_by: Sequence[str | tuple[str, ...]] | None = None
    false_alarm_rate: float = FALSE_ALARM_RATE

    @classmethod
    def of(cls, options: Mapping[str, Any], function: Callable[..., Any] | None = None) -> "Scoring":
        """Check the keywords that `function` got. A mistyped one is told the nearest of all that it takes."""
        known = list(Options.__annotations__)
        others = [] if function is None else list(signature(function).parameters)
        for name in options:
            hint = nearest_name(name, [*known, *others]) or f" The options are: {', '.join(known)}."
            if name in MEASURES:
                hint = f" To add that measure, pass measures=[{name!r}]."
            require(name in known, f"There is no option {name!r}.{hint}")
        return cls(**options)

    def __post_init__(self) -> None:
        if isinstance(self.measures, str):
            object.__setattr__(self, "measures", [self.measures])
        if isinstance(self.group_by, str):
            object.__setattr__(self, "group_by", [self.group_by])
        for name in (self.deciding, *self.measures):
            require_choice("A measure", name, MEASURES)
        require_kernel(self.kernel, self.bandwidth)
        require(self.unit is None or isinstance(self.unit, str), "unit must be the name of a column of the metadata")
        rate = self.false_alarm_rate
        require(0 < rate < 0.5, f"the false-alarm rate must be between 0 and 0.5, not {rate}")
        if self.neighbors is not None:
            is_whole = isinstance(self.neighbors, Integral) and not isinstance(self.neighbors, bool)
            is_count = is_whole and self.neighbors >= 1
            require(is_count, f"neighbors must be a whole number from 1, not {self.neighbors!r}")

    @property
    def deciding(self) -> str:
        """The measure behind the conclusion, the ranking, the groups, the colors and the gate."""
        return self.score or "unbiased"

    @property
    def quoted(self) -> str:
        """The measure that a result's `scores` and `mean` hold."""
        return self.score or "pnka"

    @property
    def chosen(self) -> list[Measure]:
        """Every measure to compute, in the order of the columns."""
        names = {*ALWAYS, self.deciding, *self.measures}
        if self.neighbors is not None:
            names.add("neighbor_overlap")
        return [measure for name, measure in MEASURES.items() if name in names]

    @property
    def k(self) -> int | None:
        """How many neighbors are looked at, or None if no measure looks at any."""
        if any(measure.uses_neighbors for measure in self.chosen):
            return self.neighbors or NEIGHBORS
        return None

    @property
    def kernel_title(self) -> str:
        """The kernel in words."""
        return "linear" if self.kernel == "linear" else f"RBF, bandwidth {self.bandwidth:g}"

    @property
    def columns(self) -> list[str]:
        """The columns of the metadata that `group_by` and `unit` name."""
        return self._grouping_columns + ([] if self.unit is None else [self.unit])

    @property
    def _grouping_columns(self) -> list[str]:
        columns: list[str] = []
        for grouping in self.group_by or ():
            columns += grouping if isinstance(grouping, list | tuple) else [grouping]
        return columns

    def settled(self, scores: Mapping[str, np.ndarray]) -> "Scoring":
        """Check that some point has a score. With too few units for an unbiased one, PNKA decides."""
        undefined = MEASURES[self.quoted].undefined
        require(np.isfinite(scores[self.quoted]).any(), f"No point has a score under {self.quoted}: {undefined}")
        return self if np.isfinite(scores[self.deciding]).any() else replace(self, score=self.quoted)

    def require_fits(self, points: Points) -> None:
        """Refuse options that these points cannot serve. It needs no features, so it can come before them."""
        reference = self._reference_rows(points)
        if reference is None:
            count, least, kind = len(points), MIN_ROWS, "points"
        else:
            count, least, kind = len(reference), MIN_REFERENCE, "reference points"
        require(count >= least, f"There are {count:,} {kind}, and at least {least} are needed")
        require(
            self.k is None or self.k < count,
            f"There are {count:,} {kind}, so each has at most {count - 1:,} neighbors, not {self.k}. "
            "Lower neighbors= or --neighbors.",
        )
        if self.kernel == "rbf":
            require_affordable(len(points), count)
        require_columns(list(points.columns), self._grouping_columns, "to group by")
        if self.unit is not None:
            require_columns(list(points.columns), [self.unit], "to take the units from")

    def pair_options(self, points: Points) -> dict[str, Any]:
        """The keywords with which `Pair` scores these points."""
        self.require_fits(points)
        return {
            "kernel": self.kernel,
            "bandwidth": self.bandwidth,
            "k": self.k or NEIGHBORS,
            "reference": self._reference_rows(points),
            "units": self._units(points),
        }

    def _reference_rows(self, points: Points) -> np.ndarray | None:
        if self.reference is None:
            return None
        return np.flatnonzero(selected(points, self.reference, "the reference"))

    def _units(self, points: Points) -> np.ndarray:
        """(N,) a number for each unit. The tokens of a text share one, also if the column has no value for them."""
        if self.unit is None:
            return points.rows
        values = category_names(points.columns[self.unit]).to_numpy()
        named, _ = pd.factorize(values)
        return np.where(values == "", len(points) + points.rows, named)


def place_of(model: str, names: Sequence[str]) -> int:
    """A model's position among the names. One that is named by its path may also be called by its file's name."""
    if model in names:
        return names.index(model)
    places = [place for place, name in enumerate(names) if model in (PurePath(name).name, PurePath(name).stem)]
    require(len(places) == 1, f"{model!r} is not one of the models, which are: {', '.join(names)}")
    return places[0]


def model_names(names: Sequence[str] | None, defaults: Sequence[str]) -> list[str]:
    """What the results call the models."""
    if names is None:
        return list(defaults)
    count = "two" if len(defaults) == 2 else len(defaults)
    are_strings = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    require(
        are_strings and len(names) == len(defaults),
        f'names must be {count} strings, such as ("before", "after"), not {names!r}',
    )
    return list(names)
