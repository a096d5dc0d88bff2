"""What the page shows. Rows always count all N points, whether or not the page lists them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pnka.explorer.axis import ScoreAxis
from pnka.measures.registry import Measure


@dataclass(frozen=True, eq=False)
class Map:
    """One layer of one model."""

    positions: np.ndarray  # (N, 2), on a map that is aligned with the other spaces'
    neighbors: np.ndarray  # (detailed, k) rows, nearest first
    cosines: np.ndarray  # (detailed, k)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One way to split the points into groups."""

    name: str
    members: pd.Series  # (N,) the name of each point's group, or None
    groups: pd.DataFrame  # group, points, mean, low, high; perhaps stands_out, beyond_noise, and typical (a row)
    finding: str = ""


@dataclass(frozen=True, eq=False)
class View:
    """One comparison. The page shows one at a time."""

    names: tuple[str, str]
    layers: tuple[str, str]
    spaces: tuple[Map, Map]
    points: pd.DataFrame  # id, the measures, then any other columns
    scores: np.ndarray  # (N,) the measure that ranks
    cka: float
    chance: float | None  # only PNKA has one
    alike: bool  # every score is 1, so there is nothing to rank
    figures: Sequence[tuple[str, str, str]]  # a name, a value and a note
    findings: Sequence[str]
    compared: Mapping[str, str]
    cautions: Sequence[str]
    breakdowns: Sequence[Breakdown]

    @property
    def shown_names(self) -> list[str]:
        """The page puts A or B before each name, so a name that is only that is left out."""
        return ["" if name == side else name for side, name in zip("AB", self.names, strict=True)]

    @cached_property
    def axis(self) -> ScoreAxis:
        return ScoreAxis.fitting(self.scores[~np.isnan(self.scores)], self.chance)


@dataclass(frozen=True, eq=False)
class Content:
    views: Sequence[View]
    cautions: Sequence[str]  # about the layers together
    listed: np.ndarray  # the rows on the page, ascending
    detailed: np.ndarray  # the rows with neighbors, ascending
    pictures: Mapping[int, str | None]  # data URLs, for the rows whose picture was looked for
    score: Measure
    meanings: Mapping[str, str]  # of the figures and columns
    standardized: bool
    centered_neighbors: bool
    has_reference: bool
    matrix: pd.DataFrame | None  # with more than two models, the mean score of each pair
    back: tuple[str, str] | None  # the address and the text of a link

    @property
    def total(self) -> int:
        return len(self.views[0].points)

    @property
    def spaces(self) -> list[Map]:
        return list(dict.fromkeys(space for view in self.views for space in view.spaces))
