"""What the page shows. Rows always count all N points, whether or not the page lists them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair


@dataclass(frozen=True, eq=False)
class Map:
    """One layer of one model."""

    positions: np.ndarray  # (N, 2), on a map that is aligned with the other spaces'
    neighbors: np.ndarray  # (detailed, k) rows, nearest first
    cosines: np.ndarray  # (detailed, k)


@dataclass(frozen=True, eq=False)
class Pulls:
    """What some points moved toward and away from most. A pull of 0 fills a place that has none."""

    rows: np.ndarray  # (R,)
    others: np.ndarray  # (R, k) rows, or places in a table of groups
    values: np.ndarray  # (R, k)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One way to split the points into groups."""

    name: str
    members: pd.Series  # (N,) the name of each point's group, or None
    groups: pd.DataFrame  # group, points and mean; perhaps what their test found, is_reference, and typical (a row)
    finding: str
    pulls: Pulls | None = None


@dataclass(frozen=True, eq=False)
class Axis:
    """One axis of the change."""

    name: str
    share: float
    stronger_in: str
    is_named: bool  # it stands so clear of the others that a conclusion names it
    positions: np.ndarray  # (N,)
    low: np.ndarray  # the rows at that end, the most extreme first
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two models whose maps and neighbors a view shows."""

    letter: str  # A or B. Among many models there is none, since each goes by its name alone.
    name: str
    features: Matrix

    @property
    def shown_name(self) -> str:
        """The page puts the letter before the name, so a name that is only that letter is left out."""
        return "" if self.name == self.letter else self.name


@dataclass(frozen=True, eq=False)
class View:
    """One score for each point: of a pair of models or layers, of one model among many, or of them all.

    Attributes:
        points: `id`, the measures, then any other columns.
        score: The column that the histogram and the groups show.
        ranked_by: The column that orders and colors the points, and whether its highest values come first.
        flags: (N,) truth values to filter by, under their labels.
        constants: Further columns of an export, which say what layers or models the scores are of.
        is_pair: The scores are those of the two `sides`, so the view could have axes and pulls.
        alike: Every score is 1, so there is nothing to rank.
        figures: A name, a value and a note for each.
        pulling: The features to find the `pulls` in, if this view is to have any.
    """

    title: str
    sides: tuple[Side, Side]
    points: pd.DataFrame
    score: str
    score_title: str
    ranked_by: tuple[str, bool]
    flags: Mapping[str, np.ndarray]
    chance: float | None
    alike: bool
    is_pair: bool
    compared: Mapping[str, str]
    breakdowns: Sequence[Breakdown]
    constants: Mapping[str, str] = field(default_factory=dict)
    conclusion: Sequence[str] = ()
    figures: Sequence[tuple[str, str, str]] = ()
    cautions: Sequence[str] = ()
    axes: Sequence[Axis] = ()
    pulling: Pair | None = None
    pulls: Pulls | None = None

    @property
    def scores(self) -> pd.Series:
        return self.points[self.score]

    @cached_property
    def ranking(self) -> np.ndarray:
        """(N,) rows, the most changed first, and those without a score last."""
        column, highest_first = self.ranked_by
        values = self.points[column].to_numpy()
        return np.argsort(-values if highest_first else values, kind="stable")


@dataclass(frozen=True, eq=False)
class Curve:
    """Views that follow one another, as layers or checkpoints do."""

    noun: str
    steps: Sequence[str]
    cells: Sequence[int]  # each step's view
    measures: Mapping[str, Sequence[float]]  # a value for each step, the mean score first


@dataclass(frozen=True, eq=False)
class Grid:
    """Views of pairs of layers, or of models."""

    noun: str
    corner: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[int | None]]  # the view that each cell opens
    measures: Mapping[str, np.ndarray]  # (rows, columns) values, the mean score first
    scored_columns: int  # the cells of later columns open a view whose scores are not their own
    matched: Sequence[int] = ()  # the views on the diagonal
    apart: Sequence[str] = ()  # the rows that stand out


@dataclass(frozen=True, eq=False)
class Outline:
    """The views, of which the page shows one at a time, and what it says above them all."""

    names: Sequence[str]
    conclusion: Sequence[str]
    cautions: Sequence[str]
    meanings: Mapping[str, str]  # of the figures and columns
    views: Sequence[View]
    opening: int = 0
    overview: Curve | Grid | None = None


@dataclass(frozen=True, eq=False)
class Content:
    outline: Outline
    maps: Mapping[Matrix, Map]
    listed: np.ndarray  # the rows on the page, ascending
    detailed: np.ndarray  # the rows with neighbors, ascending
    pictures: Mapping[int, str | None]  # data URLs, for the rows whose picture was looked for
    standardized: bool
    centered_neighbors: bool
    has_reference: bool
    back: tuple[str, str] | None  # the address and the text of a link

    @property
    def total(self) -> int:
        return len(self.outline.views[0].points)
