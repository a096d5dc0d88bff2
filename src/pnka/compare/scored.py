"""Scored points, and the tables that follow from them. The terminal, the notebook, the page and the gate read this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pnka.compare.cautions import DOMINANCE
from pnka.compare.clusters import changed_clusters
from pnka.compare.groups import leading_groups, ranked_groups
from pnka.compare.scoring import NEIGHBORS, Scoring
from pnka.errors import require
from pnka.measures import nearest_neighbors
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.points.groups import group_table
from pnka.points.points import Points

ROUNDING = 1e-5  # scores are only this accurate


@dataclass(frozen=True, eq=False, repr=False)
class Scored:
    """Two representations of N points, scored point by point. Everything is in the order of the points.

    Attributes:
        measures: (N, measures) scores, NaN where a point has none.
        noise: With baselines, each point's `seed_pnka`, `drop`, `p_value` and `beyond_noise`.
        compared: What was compared, such as the layer, the pooling or the id column.
        doubts: What can be said against the scores, by kind.
    """

    pair: Pair
    points: Points
    scoring: Scoring
    measures: pd.DataFrame
    noise: pd.DataFrame | None
    baseline_count: int
    compared: dict[str, str]
    doubts: dict[str, str]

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
    def names(self) -> tuple[str, str]:
        return self.pair.a.name, self.pair.b.name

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
        """The similarity of the two representations as a whole."""
        return float(self.pair.products.alignment())

    @property
    def chance(self) -> float:
        """Mean PNKA over all shuffles of B's rows."""
        return self.pair.products.chance()

    @property
    def top_direction_share(self) -> tuple[float, ...]:
        """For A and B, how much of the linear kernel one direction holds at least."""
        return tuple(shares.direction for shares in self.pair.dominance)

    @property
    def unchanged(self) -> bool:
        """Whether every score is 1 but for rounding, with no dominant direction that could hide a change."""
        return bool(np.nanmin(self.scores) >= 1 - ROUNDING) and DOMINANCE not in self.doubts

    @property
    def cautions(self) -> list[str]:
        """Every warning that was given."""
        return [*self.points.cautions, *self.doubts.values()]

    @property
    def can_flag(self) -> bool:
        """Whether the baselines give enough scores for a p-value to reach the false-alarm rate."""
        return 1 / (1 + self.baseline_count * (len(self.ids) - self.undefined)) <= self.scoring.false_alarm_rate

    @property
    def labels(self) -> np.ndarray | None:
        return self.annotations["label"].to_numpy() if "label" in self.annotations else None

    @property
    def predictions(self) -> np.ndarray | None:
        """(N, 2): the classes that A and B predict, if both models return logits."""
        columns = ["prediction_a", "prediction_b"]
        return self.annotations[columns].to_numpy() if set(columns) <= set(self.annotations) else None

    def to_frame(self) -> pd.DataFrame:
        """One row a point: `id`, the measures, the columns of `noise`, and the `annotations`."""
        frame = pd.concat([pd.DataFrame({"id": self.ids}), self.measures, self.noise], axis=1)
        names = list(frame)
        for name in self.annotations:
            while name in names:
                name = f"{name} (metadata)"
            names.append(name)
        return pd.concat([frame, self.annotations], axis=1).set_axis(names, axis=1)

    def most_changed(self, count: int = 10) -> pd.DataFrame:
        """The `count` rows of `to_frame` with the lowest scores, or none if nothing changed beyond rounding."""
        frame = self.to_frame().dropna(subset=self.scoring.score)
        return frame[:0] if self.unchanged else frame.nsmallest(count, self.scoring.score)

    @cached_property
    def members(self) -> pd.DataFrame:
        """(N, columns to group by): each point's group, as text. Amounts are binned."""
        return group_table(self.annotations, self.scoring.group_by)

    def groups(self) -> pd.DataFrame:
        """The groups of every column in `members`, most changed first.

        Returns:
            `column`, `group`, `points`, the `mean` score and its 95% interval from `low` to `high`. With baselines,
            `beyond_noise` is the share of the group that is flagged.
        """
        return self._groups.copy()

    def leading_groups(self, count: int) -> pd.DataFrame:
        """The first `count` of `groups`, passing over those of fewer than 5 points if there are larger ones."""
        return leading_groups(self._groups, count).copy()

    @cached_property
    def _groups(self) -> pd.DataFrame:
        return ranked_groups(self.scores, self.members, None if self.noise is None else self.noise.beyond_noise)

    def clusters(self) -> pd.DataFrame:
        """Clusters in A among the tenth of the points that changed most. There are none if those are scattered.

        Returns:
            `cluster`, `points`, `mean`, `low` and `high`, as for `groups`; the ids of a few `typical` members; and
            the `rows` of all members, the most typical first.
        """
        return self._clusters.copy()

    @cached_property
    def _clusters(self) -> pd.DataFrame:
        eligible = self.scores < 1 - ROUNDING if self.noise is None else self.noise.beyond_noise.to_numpy()
        # In B, points that were merely damaged lie together too, away from all the others.
        return changed_clusters(self.scores, eligible, self.pair.a, self.ids)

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
        k = (self.scoring.k or min(NEIGHBORS, len(self.ids) - 1)) if k is None else k
        rows = np.array([self.ids.index(str(id))])
        (a,), (b,) = (nearest_neighbors(space, rows, k, centered=False) for space in self.spaces)
        table = {"a": [self.ids[row] for row in a], "b": [self.ids[row] for row in b]}
        table |= {"a_in_b": np.isin(a, b).tolist(), "b_in_a": np.isin(b, a).tolist()}
        if "text" in self.annotations:
            table |= {"text_a": self.annotations["text"][a].tolist(), "text_b": self.annotations["text"][b].tolist()}
        return pd.DataFrame(table, pd.RangeIndex(1, k + 1, name="rank"))
