"""Scored points, and the tables that follow from them. The conclusion, the gate and every view read this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pnka.capture.outputs import OUTPUT_CHANGED
from pnka.compare.groups import interval, ranked_groups
from pnka.compare.odd_models import standing_apart
from pnka.compare.scoring import BEYOND_DOMINANT, NEIGHBORS, Scoring
from pnka.compare.vectors import compare_vectors
from pnka.errors import require
from pnka.measures.changes import Axes, axes_of, group_pulls, pulls_on
from pnka.measures.directions import nearest
from pnka.measures.intervals import estimate
from pnka.measures.many import Agreement, Many
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.rows import ACCURACY
from pnka.points.groups import CLUSTER, LENGTH_COLUMNS, Clusters, clusters_of, group_table
from pnka.points.points import Points, column_of

AnyScored = TypeVar("AnyScored", bound="Scored")
IN_REFERENCE, IS_REPEAT, NO_DIRECTION = "in_reference", "is_repeat", "no_direction"
SCORE_DECIMALS = 9  # as they are saved and gated
TYPICAL_MEMBERS = 3  # of a cluster
AXES, POINTS_AT_AN_END = 3, 5
# These come from looking at B, so their groups have changed most even between two seeds. They are tested on request.
_OUTCOMES = [OUTPUT_CHANGED, "same_prediction", "prediction_b"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scored:
    """N points with their scores: what a `Comparison` and a `ManyComparison` share. All is in the points' order.

    Attributes:
        names: What the models are called.
        measures: (N, measures) scores, and NaN where a point has none. Of many models, the means over their pairs.
        compared: What was compared, such as the layer, the pooling or the id column.
        scoring: The options, with their defaults.
        points: The ids, metadata and pictures.
        pair: The features of A and B. Of many models, those of the two that are least alike.
        doubts: The warnings about the scores, by their kind. `cautions` also has those about the inputs.
    """

    names: tuple[str, ...]
    measures: pd.DataFrame
    compared: dict[str, str]
    scoring: Scoring
    points: Points
    pair: Pair
    doubts: dict[str, str]

    @property
    def ids(self) -> list[str]:
        """The points' names."""
        return self.points.ids

    @property
    def annotations(self) -> pd.DataFrame:
        """(N, columns) labels, texts, predictions and metadata."""
        return self.points.columns

    @property
    def cautions(self) -> list[str]:
        """Every warning that was given."""
        return [*self.points.cautions, *self.doubts.values()]

    @property
    def scores(self) -> np.ndarray:
        """(N,) the paper's PNKA, or the measure that was chosen with `score`."""
        return self.measures[self.scoring.quoted].to_numpy()

    @property
    def mean(self) -> float:
        """The mean of the `scores`."""
        return float(np.nanmean(self.scores))

    @cached_property
    def unbiased_interval(self) -> tuple[float, float]:
        """The 95% interval of the mean unbiased score, over draws of as many points."""
        pair = self.pair if len(self.names) == 2 else None
        found = estimate(pair, "unbiased", self.measures.unbiased.to_numpy(), units=self.pair.units.codes)
        (low,), (high,) = interval(found.overall.means)
        return float(np.maximum(low, -1)), float(np.minimum(high, 1))

    @cached_property
    def same_geometry(self) -> bool:
        """Whether every score is 1 but for rounding, also beyond any dominant directions."""
        scores = self.measures.filter(["pnka", self.scoring.deciding, BEYOND_DOMINANT])
        is_lost = np.isnan(self.scores) & ~self._has_no_direction
        return not (scores < 1 - ACCURACY).any(axis=None) and not is_lost.any()

    @property
    def changed_outputs(self) -> np.ndarray | None:
        """(N,) whether the models' outputs for a point differ, or None if only features were seen."""
        column = self.annotations.get(OUTPUT_CHANGED)
        return None if column is None or column.dtype != bool else column.to_numpy()

    @cached_property
    def ranking(self) -> np.ndarray:
        """(N,) the rows, from the point that changed most to the one that changed least. Those with no score last."""
        column, is_ascending = ranked_by(self)
        values = self._own_columns[column].to_numpy()
        return np.argsort(values if is_ascending else -values, kind="stable")

    def most_changed(self, count: int = 10) -> pd.DataFrame:
        """The rows of `to_frame` for the `count` points that changed most. There are none if the geometry is the same.

        They are ranked by the unbiased score, or by `score` if it was given. With baselines, they are ranked by their
        `excess` over those.
        """
        column, _ = ranked_by(self)
        rows = self.ranking[: 0 if self.same_geometry else count]
        return self.to_frame().iloc[rows].dropna(subset=column)

    def to_frame(self) -> pd.DataFrame:
        """One row for each point: its `id`, the measures, what else was found about it, and the `annotations`."""
        names = ["id", *self._own_columns]
        for name in self.annotations:
            while name in names:
                name = f"{name} (metadata)"
            names.append(name)
        frame = pd.concat([pd.Series(self.ids), self._own_columns, self.annotations], axis=1)
        return frame.set_axis(names, axis=1)

    @cached_property
    def members(self) -> pd.DataFrame:
        """(N, groupings) each point's group, as text. If no column of the user's makes any, clusters of A do."""
        asked = self.scoring.group_by
        columns = self.annotations.drop(columns=_OUTCOMES, errors="ignore") if asked is None else self.annotations
        members = group_table(columns, asked)
        if self.pair.reference is None:
            is_described = len(members.columns.difference(LENGTH_COLUMNS)) > 0 or (asked and len(members.columns))
            return members if is_described else self._clusters.members.join(members)
        # What sets the reference apart is always among the groupings.
        column = column_of(self.points, self.scoring.reference)
        sides = group_table(self.annotations, [column]) if column else self._marks[[IN_REFERENCE]].astype(str)
        return sides.join(members.drop(columns=sides.columns, errors="ignore"))

    def groups(self) -> pd.DataFrame:
        """A row for each group of each grouping in `members`. Those that changed more than noise would come first.

        Returns:
            The `column`, the `group` and its number of `points`. Its `mean` unbiased score (or `score`), with a 95%
            interval from `low` to `high`. The `ratio` says how many times as much it changed as the other points,
            once noise is allowed for, with an interval from `ratio_low` to `ratio_high`. Its `p_value`, and whether it
            `stands_out`. With a reference, the `difference` from it, from `difference_low` to `difference_high`.
            With baselines, the share of the group that is `beyond_noise`.
        """
        return self._groups.copy()

    def clusters(self) -> pd.DataFrame:
        """The clusters of A that changed more than noise would change them. It needs no metadata.

        Returns:
            The `cluster` and the columns of `groups`; the ids of a few `typical` members; and the `rows` of all
            members, the most typical first.
        """
        tested = self._groups if clustering(self) else self._tested(self._clusters.members)
        found = (
            tested[tested.stands_out & (tested.column == CLUSTER)]
            .drop(columns="column")
            .rename(columns={"group": "cluster"})
        )
        rows = [self._clusters.rows(name) for name in found.cluster]
        typical = [[self.ids[row] for row in own[:TYPICAL_MEMBERS]] for own in rows]
        described = pd.DataFrame({"typical": typical, "rows": rows}, dtype=object)
        return found.reset_index(drop=True).join(described)

    @property
    def _details(self) -> pd.DataFrame | None:
        """The columns that only this kind of result has."""
        return None

    @cached_property
    def _own_columns(self) -> pd.DataFrame:
        return pd.concat([self.measures, self._details, self._marks], axis=1)

    @cached_property
    def _marks(self) -> pd.DataFrame:
        """Which points are `in_reference`, are a repeat of an earlier row, or have `no_direction` in any model.

        A column is left out if it marks no point.
        """
        rows = np.arange(len(self.ids))
        marks = {
            IN_REFERENCE: np.isin(rows, () if self.pair.reference is None else self.pair.reference),
            IS_REPEAT: self.pair.units.originals != rows,
            NO_DIRECTION: self._has_no_direction,
        }
        return pd.DataFrame({name: marked for name, marked in marks.items() if marked.any()}, rows)

    @cached_property
    def _has_no_direction(self) -> np.ndarray:
        """(N,) whether a point lacks a score only because it is all zeros, or at the centroid, in every model."""
        unscored = self.measures.isna().any(axis=1).to_numpy(copy=True)
        for pair in scored_pairs(self) if unscored.any() else ():
            unscored &= _are_directionless(pair, unscored)
        return unscored

    @cached_property
    def _clusters(self) -> Clusters:
        return clusters_of(self.pair)

    @cached_property
    def _groups(self) -> pd.DataFrame:
        return self._tested(self.members)

    def _tested(self, members: pd.DataFrame, baselines: Sequence[Matrix] = ()) -> pd.DataFrame:
        score = self.scoring.deciding
        return ranked_groups(scored_pairs(self), members, baselines, score, self.measures[score].to_numpy())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScoredPair(Scored):
    """What only two models have.

    Attributes:
        baselines: The features of the other seeds of A that the change is held against.
        noise: With baselines, each point's `seed_pnka`, `seed_unbiased`, `drop`, `excess`, `p_value` and
            `beyond_noise`.
    """

    baselines: Sequence[Matrix] = ()
    noise: pd.DataFrame | None = None

    @property
    def cka(self) -> float:
        """The similarity of the two representations as a whole."""
        return self.pair.cka

    @property
    def chance(self) -> float:
        """The mean PNKA over all shuffles of B's rows."""
        return self.pair.chance

    @property
    def top_direction_share(self) -> tuple[float, float]:
        """For A and for B, how much of the linear kernel its largest direction holds."""
        return self.pair.top_shares

    @cached_property
    def unchanged(self) -> bool:
        """Whether the features have the same values but for rounding, no output changed, and no point is missing."""
        if self.points.missing or np.any(self.changed_outputs):
            return False
        return self.same_geometry and compare_vectors(self.pair.a, self.pair.b).are_equal

    def axes(self, count: int = AXES) -> pd.DataFrame:
        """What changed: the contrasts between the points that one model draws more strongly than the other.

        The axes split the whole change, 1 - CKA, exactly. There are none if the geometry is the same.

        Args:
            count: How many, from the largest on.

        Returns:
            A row for each axis, numbered from 1: its `share` of the change, the name of the model that it is
            `stronger_in`, and the ids of the points at its `low` and its `high` end, the most extreme first.

        See also:
            `axis_positions` places every point on each axis.
        """
        found = self._axes(count)
        names = self.names if self.names[0] != self.names[1] else ("A", "B")
        ends = [self._ends(positions) for positions in found.positions.T]
        table = {
            "share": found.shares,
            "stronger_in": [names[int(is_b)] for is_b in found.stronger_in_b],
            "low": [low for low, _ in ends],
            "high": [high for _, high in ends],
        }
        return pd.DataFrame(table, _axis_numbers(found))

    def axis_positions(self, count: int = AXES) -> pd.DataFrame:
        """(N, count) each point's position on each of the `axes`, by id. Each axis has mean 0 and deviation 1."""
        found = self._axes(count)
        return pd.DataFrame(found.positions, pd.Index(self.ids, name="id"), _axis_numbers(found))

    def pulls(self, id: object, by: str | tuple[str, ...] | None = None) -> pd.Series:
        """Why one point's score is low: how far it moved toward each other point, or away from it if negative.

        Half the sum of the squared pulls is 1 - PNKA.

        Args:
            id: The point's id.
            by: A column of the metadata, to get the mean pull of each of its groups.

        Returns:
            The pulls by id, in A's order, and NaN for a point outside the reference. With `by`, they are by group.
        """
        row = self._row_of(id)
        if by is None:
            return pd.Series(pulls_on(self.pair, row), pd.Index(self.ids, name="id"), name="pull")
        ((column, members),) = group_table(self.annotations, [by]).items()
        codes, groups = pd.factorize(members, sort=True)
        (pulls,) = group_pulls(self.pair, codes, np.array([row]))
        return pd.Series(pulls, pd.Index(groups, name=column), name="pull")

    def neighbors(self, id: object, k: int | None = None) -> pd.DataFrame:
        """One point's nearest neighbors in each model, by the cosine of the features, as a search would find them.

        Args:
            id: The point's id.
            k: How many. By default as many as the neighbor measures look at.

        Returns:
            A row for each rank: the ids `a` and `b`, and whether each is also among the other model's k
            (`a_in_b`, `b_in_a`). If the points have a `text`, also `text_a` and `text_b`.
        """
        rows = np.array([self._row_of(id)])
        among = self.pair.reference_rows
        most = len(among) - 1
        if k is None:
            k = self.scoring.k or min(NEIGHBORS, most)
        require(isinstance(k, Integral) and 1 <= k <= most, f"k must be from 1 to {most}, not {k!r}")
        found = []
        for name, side in zip(self.names, self.pair.sides, strict=True):
            require(side.directions.read(rows).any(), f"{id!r} is all zeros in {name}: it has no cosine")
            (neighbors,), _ = nearest(side.directions, rows, k, among=among)
            found.append(neighbors)
        in_a, in_b = found
        table = {
            "a": [self.ids[row] for row in in_a],
            "b": [self.ids[row] for row in in_b],
            "a_in_b": np.isin(in_a, in_b),
            "b_in_a": np.isin(in_b, in_a),
        }
        if "text" in self.annotations:
            texts = self.annotations["text"].to_numpy()
            table |= {"text_a": texts[in_a], "text_b": texts[in_b]}
        return pd.DataFrame(table, pd.RangeIndex(1, k + 1, name="rank"))

    @property
    def _details(self) -> pd.DataFrame | None:
        return self.noise

    def _tested(self, members: pd.DataFrame, baselines: Sequence[Matrix] = ()) -> pd.DataFrame:
        groups = super()._tested(members, self.baselines)
        if self.noise is not None:
            shares = {column: self.noise.beyond_noise.groupby(own).mean() for column, own in members.items()}
            groups["beyond_noise"] = [shares[row.column][row.group] for row in groups.itertuples()]
        return groups

    def _row_of(self, id: object) -> int:
        require(str(id) in self.ids, f"There is no point with the id {str(id)!r}. The first id is {self.ids[0]!r}.")
        return self.ids.index(str(id))

    @cached_property
    def _first_axes(self) -> Axes:
        return axes_of(self.pair, AXES)

    def _axes(self, count: int) -> Axes:
        require(isinstance(count, Integral) and count >= 1, f"count must be a whole number from 1, not {count!r}")
        found = self._first_axes if count <= AXES else axes_of(self.pair, count)
        return found._replace(
            shares=found.shares[:count], stronger_in_b=found.stronger_in_b[:count], positions=found.positions[:, :count]
        )

    def _ends(self, positions: np.ndarray) -> tuple[list[str], list[str]]:
        """The ids at the low end and at the high end. Of a row that repeats, only the first is listed."""
        distinct = self.pair.units.distinct
        ascending = distinct[np.argsort(positions[distinct], kind="stable")]
        count = min(POINTS_AT_AN_END, len(ascending) // 2)
        return [self.ids[row] for row in ascending[:count]], [self.ids[row] for row in ascending[::-1][:count]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScoredModels(Scored):
    """What only a set of models has.

    Attributes:
        features: Each model's features.
        agreement: The unbiased scores of the pairs that were scored, as `matrix` and `by_model` show them.
        places: The positions in `names` of the two models of each pair that was scored.
        target: The position of the model that the others were held `against`, if there is one.
    """

    features: Many
    agreement: Agreement
    places: Sequence[tuple[int, int]]
    target: int | None = None

    @property
    def against(self) -> str | None:
        """The model that each of the others was compared with, or None if each was compared with all."""
        return None if self.target is None else self.names[self.target]

    @property
    def matrix(self) -> pd.DataFrame:
        """(models, models) the mean unbiased score of each pair, and NaN for a pair that was not scored."""
        return pd.DataFrame(self.agreement.of_models, list(self.names), list(self.names), copy=True)

    @property
    def by_model(self) -> pd.DataFrame:
        """(N, models) each model's unbiased score at each point, by id.

        It is the mean over the other models, or else the score `against` the one that was named, which itself has 1.
        """
        scores = self.agreement.by_model.copy()
        if self.target is not None:
            scores[:, self.target] = 1
        return pd.DataFrame(scores, pd.Index(self.ids, name="id"), list(self.names))

    @property
    def odd_models(self) -> list[str]:
        """The models that stand apart from the others by more than chance, the farthest first."""
        return [model.name for model in standing_apart(self.matrix)]

    @property
    def odd_one_out(self) -> str | None:
        """The first of the `odd_models`, or None."""
        return next(iter(self.odd_models), None)

    def pair_of(self, first: int, second: int) -> Pair:
        """The features of two models, by their positions in `names`."""
        return self.features.pair(first, second)

    @property
    def _details(self) -> pd.DataFrame:
        return self.by_model.rename(columns=model_column).reset_index(drop=True)


def scored_pairs(result: Scored) -> list[Pair]:
    """The features of each pair of models that was scored."""
    if isinstance(result, ScoredModels):
        return [result.pair_of(*places) for places in result.places]
    return [result.pair]


def ranked_by(result: Scored) -> tuple[str, bool]:
    """The column of `to_frame` that ranks the points, and whether its lowest values changed most."""
    if isinstance(result, ScoredPair) and result.noise is not None:
        return "excess", False
    return result.scoring.deciding, True


def own_columns(result: Scored) -> pd.DataFrame:
    """(N, columns) all that was worked out for each point: `to_frame` without the ids and the annotations."""
    return result._own_columns


def clustering(result: Scored) -> Clusters | None:
    """The clusters of A, if they are the result's `members` for want of metadata."""
    is_clustered = CLUSTER in result.members and CLUSTER not in result.annotations
    return result._clusters if is_clustered else None


def described_anew(result: AnyScored, **fields: Any) -> AnyScored:
    """The same scores under other names or with other metadata. Work that still holds is not done again."""
    changed = replace(result, **fields)
    stale = {"conclusion", "_own_columns"}
    if not changed.annotations.equals(result.annotations):
        stale |= {"members", "_groups", "unchanged"}
    known = {name: value for name, value in vars(result).items() if name not in stale}
    vars(changed).update(known | fields)
    return changed


def model_column(name: str) -> str:
    """What `to_frame` calls a column of `by_model`."""
    return f"unbiased of {name}"


def _axis_numbers(axes: Axes) -> pd.Index:
    return pd.RangeIndex(1, len(axes.shares) + 1, name="axis")


def _are_directionless(pair: Pair, candidates: np.ndarray) -> np.ndarray:
    """(N,) whether a point is at the centroid in both models, or is one of the candidates and all zeros in both."""
    at_centroid = (pair.products.first.undefined & pair.products.second.undefined).cpu().numpy()
    is_zero = candidates.copy()
    for matrix in (pair.a, pair.b):
        if (rows := np.flatnonzero(is_zero)).size:
            is_zero[rows] = ~matrix.select(rows).read().any(dim=1).cpu().numpy()
    return at_centroid | is_zero
