"""Scored points, and the tables that follow from them. The terminal, the notebook, the page and the gate read this."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd

from pnka.compare.clusters import changed_clusters
from pnka.compare.groups import interval, ranked_groups
from pnka.compare.many import Models
from pnka.compare.noise import aspects
from pnka.compare.scoring import NEIGHBORS, Scoring
from pnka.compare.vectors import Vectors, compare_vectors
from pnka.errors import require
from pnka.measures.directions import nearest
from pnka.measures.intervals import estimate
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.measures.rows import ACCURACY
from pnka.points.groups import group_table
from pnka.points.points import Points
from pnka.points.selection import column_of

TYPICAL = 3  # members of a cluster
BEYOND, IN_REFERENCE = "beyond_dominant", "in_reference"


@dataclass(frozen=True, eq=False, repr=False)
class Scored:
    """Two representations of N points, scored point by point. Everything is in the order of the points.

    Attributes:
        pair: A and B. Of more than two models, the two whose maps and neighbors are shown.
        measures: (N, measures) scores, NaN where a point has none. Of more than two models, means over their pairs.
        noise: With baselines, each point's `seed_pnka`, `drop`, `p_value` and `beyond_noise`.
        compared: What was compared, such as the layer, the pooling or the id column.
        doubts: What can be said against the scores, by kind.
    """

    pair: Pair
    points: Points
    scoring: Scoring
    measures: pd.DataFrame
    compared: dict[str, str]
    doubts: dict[str, str]
    noise: pd.DataFrame | None = None
    baseline_count: int = 0
    models: Models | None = None  # if there are more than two

    @property
    def ids(self) -> list[str]:
        return self.points.ids

    @property
    def annotations(self) -> pd.DataFrame:
        """Labels, predictions and metadata."""
        return self.points.columns

    @property
    def spaces(self) -> tuple[Matrix, Matrix]:
        return self.pair.a, self.pair.b

    @property
    def names(self) -> tuple[str, ...]:
        return (self.pair.a.name, self.pair.b.name) if self.models is None else tuple(self.models.matrix.index)

    @property
    def matrix(self) -> pd.DataFrame:
        """The mean unbiased score of each pair of models."""
        if self.models is not None:
            return self.models.matrix.copy()
        mean = self.measures.unbiased.mean()
        return pd.DataFrame([[1, mean], [mean, 1]], self.names, self.names)

    @property
    def odd_one_out(self) -> str | None:
        """The model that stands apart from the others by more than chance, if one does."""
        return None if self.models is None else self.models.odd_one_out

    @property
    def scores(self) -> np.ndarray:
        """(N,) the measure that was chosen with `score`, which is PNKA by default."""
        return self.measures[self.scoring.score].to_numpy()

    @property
    def score_title(self) -> str:
        return MEASURES[self.scoring.score].title

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.scores))

    @property
    def undefined(self) -> int:
        """How many points have no score."""
        return int(np.isnan(self.scores).sum())

    @property
    def cka(self) -> float:
        """The similarity of the two representations as a whole. More than two have none."""
        return self.pair.cka if self.models is None else np.nan

    @property
    def chance(self) -> float:
        """Mean PNKA over all shuffles of B's rows. More than two models have none."""
        return self.pair.chance if self.models is None else np.nan

    @property
    def top_direction_share(self) -> tuple[float, ...]:
        """For A and B, how much of the linear kernel one direction holds at least."""
        return self.pair.top_shares

    @cached_property
    def unbiased_interval(self) -> tuple[float, float]:
        """The 95% interval of the mean unbiased score, over draws of as many points."""
        found = estimate(self._only_pair, "unbiased", self.measures.unbiased.to_numpy(), units=self.points.rows)
        (low,), (high,) = interval(found.overall.means)
        return float(np.maximum(low, -1)), float(np.minimum(high, 1))

    def pairs(self) -> Iterator[Pair]:
        """Every pair of models that was scored."""
        return iter([self.pair]) if self.models is None else self.models.pairs()

    @property
    def _only_pair(self) -> Pair | None:
        return self.pair if self.models is None else None

    @cached_property
    def vectors(self) -> Vectors:
        """How B's vectors differ from A's as they are given."""
        return compare_vectors(*self.spaces)

    @cached_property
    def same_geometry(self) -> bool:
        """Whether the scores are all 1 but for rounding, beyond any dominant directions too."""
        scores = self.measures.filter(["pnka", self.scoring.score, BEYOND])
        return not (scores < 1 - ACCURACY).any(axis=None) and not self.lost.any()

    @property
    def unchanged(self) -> bool:
        """Whether no point is missing, and the features have the same values but for rounding."""
        is_whole = self.models is None and not self.points.missing
        return is_whole and self.same_geometry and self.vectors.are_equal

    @cached_property
    def lost(self) -> np.ndarray:
        """(N,) whether a point has no score, unless it has no direction in either model."""
        lost = np.isnan(self.scores)
        if (rows := np.flatnonzero(lost)).size:
            sides = self.pair.products.first, self.pair.products.second
            at_centroid = (sides[0].undefined & sides[1].undefined).cpu().numpy()[rows]
            a, b = (space.select(rows).read().any(dim=1).cpu().numpy() for space in self.spaces)
            lost[rows] = ~at_centroid & (a | b)
        return lost

    @property
    def cautions(self) -> list[str]:
        """Every warning that was given."""
        return [*self.points.cautions, *self.doubts.values()]

    @property
    def can_flag(self) -> bool:
        """Whether the baselines give enough scores for a p-value to reach the false-alarm rate."""
        tests = len(aspects(self.pair, self.scoring.score))
        return tests / (1 + self.baseline_count * (len(self.ids) - self.undefined)) <= self.scoring.false_alarm_rate

    @property
    def labels(self) -> np.ndarray | None:
        return self.annotations["label"].to_numpy() if "label" in self.annotations else None

    @property
    def predictions(self) -> np.ndarray | None:
        """(N, 2): the classes that A and B predict, if both models return logits."""
        columns = ["prediction_a", "prediction_b"]
        return self.annotations[columns].to_numpy() if set(columns) <= set(self.annotations) else None

    def to_frame(self) -> pd.DataFrame:
        """One row a point: `id`, the measures, the columns of `noise`, `in_reference`, and the `annotations`."""
        frame = pd.concat([pd.DataFrame({"id": self.ids}), self.measures, self.noise, self._in_reference], axis=1)
        names = list(frame)
        for name in self.annotations:
            while name in names:
                name = f"{name} (metadata)"
            names.append(name)
        return pd.concat([frame, self.annotations], axis=1).set_axis(names, axis=1)

    def most_changed(self, count: int = 10) -> pd.DataFrame:
        """The `count` rows of `to_frame` with the lowest scores, or none if the geometry is the same."""
        frame = self.to_frame().dropna(subset=self.scoring.score)
        return frame[:0] if self.same_geometry else frame.nsmallest(count, self.scoring.score)

    @property
    def _in_reference(self) -> pd.DataFrame | None:
        rows = self.pair.reference
        return None if rows is None else pd.DataFrame({IN_REFERENCE: np.isin(np.arange(len(self.ids)), rows)})

    @cached_property
    def members(self) -> pd.DataFrame:
        """(N, columns to group by): each point's group, as text. What sets a reference apart is always among them."""
        members = group_table(self.annotations, self.scoring.group_by)
        if self._in_reference is None:
            return members
        column = column_of(self.points, self.scoring.reference)
        own = group_table(self.annotations, [column]) if column else self._in_reference.astype(str)
        return own.join(members.drop(columns=own.columns, errors="ignore"))

    def groups(self) -> pd.DataFrame:
        """The groups of every column in `members`, with the strongest evidence of a lower score first.

        Returns:
            `column`, `group`, `points`, the `mean` score and its 95% interval from `low` to `high`; `p_value`,
            adjusted for false discoveries, and `stands_out`. With a reference, the `difference` from it, between
            `difference_low` and `difference_high`. With baselines, the share of the group that is `beyond_noise`.
        """
        return self._groups.copy()

    @cached_property
    def _groups(self) -> pd.DataFrame:
        groups = self.groups_by(self.members)
        if self.noise is not None:
            shares = {name: self.noise.beyond_noise.groupby(own).mean() for name, own in self.members.items()}
            groups["beyond_noise"] = [shares[own.column][own.group] for own in groups.itertuples()]
        return groups

    def groups_by(self, members: pd.DataFrame) -> pd.DataFrame:
        """As `groups`, for any (N, columns) table of each point's group or None."""
        score, units = self.scoring.score, self.points.rows
        return ranked_groups(self._only_pair, self.measures, score, members, units, self.pair.reference)

    def clusters(self) -> pd.DataFrame:
        """Clusters in A among the tenth of the points that changed most. There are none if those are scattered.

        Returns:
            `cluster`, `points`, `mean`, `low` and `high`, as for `groups`; the ids of a few `typical` members; and
            the `rows` of all members, the most typical first.
        """
        return self._clusters.copy()

    @cached_property
    def _clusters(self) -> pd.DataFrame:
        eligible = self.scores < 1 - ACCURACY if self.noise is None else self.noise.beyond_noise.to_numpy()
        clusters = changed_clusters(self.pair, self.measures.pnka.to_numpy(), eligible)
        members = np.full(len(self.ids), None)
        for number, rows in enumerate(clusters):
            members[rows] = number
        table = self.groups_by(pd.DataFrame({"cluster": members}) if clusters else pd.DataFrame())
        table = table[table["mean"] < self.mean].sort_values("mean", ignore_index=True)
        rows = pd.Series([clusters[number] for number in table["group"]], dtype=object)
        typical = rows.map(lambda own: [self.ids[row] for row in own[:TYPICAL]])
        table = table[["points", "mean", "low", "high"]].assign(typical=typical, rows=rows)
        return table.set_axis(table.index + 1).reset_index(names="cluster")

    def neighbors(self, id: object, k: int | None = None) -> pd.DataFrame:
        """One point's nearest neighbors in each model, by the cosine of the features, as a search would find them.

        Args:
            id: The point's id.
            k: How many. By default as many as the neighbor measures look at.

        Returns:
            A row for each rank: the ids `a` and `b`, and whether each is also among the other model's k
            (`a_in_b`, `b_in_a`). If the points have a `text`, also `text_a` and `text_b`.
        """
        require(str(id) in self.ids, f"There is no point with the id {str(id)!r}. The first id is {self.ids[0]!r}.")
        among = self.pair.reference_rows
        k = (self.scoring.k or min(NEIGHBORS, len(among) - 1)) if k is None else k
        require(isinstance(k, Integral) and 1 <= k < len(among), f"k must be from 1 to {len(among) - 1}, not {k!r}")
        rows = np.array([self.ids.index(str(id))])
        for side in self.pair.sides:
            require(side.directions.read(rows).any(), f"{id!r} is all zeros in {side.matrix.name}: it has no cosine")
        (a,), (b,) = (nearest(side.directions, rows, k, among=among)[0] for side in self.pair.sides)
        table = {"a": [self.ids[row] for row in a], "b": [self.ids[row] for row in b]}
        table |= {"a_in_b": np.isin(a, b).tolist(), "b_in_a": np.isin(b, a).tolist()}
        if "text" in self.annotations:
            table |= {"text_a": self.annotations["text"][a].tolist(), "text_b": self.annotations["text"][b].tolist()}
        return pd.DataFrame(table, pd.RangeIndex(1, k + 1, name="rank"))
