"""The result of comparing two representations of the same points."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pnka.compare import notebook
from pnka.compare.clusters import changed_clusters
from pnka.compare.gate import Verdict, judge
from pnka.compare.groups import group_names, leading_groups, ranked_groups
from pnka.compare.page import comparison_page, layers_page
from pnka.compare.summary import json_text, summarize
from pnka.compare.terminal import printable, summary, what_was_compared
from pnka.errors import require
from pnka.measures import nearest_neighbors
from pnka.measures.matrix import Matrix
from pnka.points.thumbnails import Thumbnails
from pnka.report.explorer import forwarding_page
from pnka.report.spreadsheets import csv_text
from pnka.saving import require_replaceable, write_together

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROUNDING = 1e-5  # scores are only this accurate
FLOAT_FORMAT = "%.9g"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two representations of N points, scored point by point. Everything is in the order of the points.

    Attributes:
        scores: (N,) PNKA, NaN for a point at the centroid.
        cka: The similarity of the two representations as a whole.
        chance: The mean score over all shuffles of B's rows.
        unchanged: Whether every score is 1 but for rounding, with no dominant direction that could hide a change.
        top_direction_share: For A and B, how much of the linear kernel one direction holds at least.
        annotations: Labels, predictions and metadata.
        opinions: The measures asked for beside PNKA: `neighbor_overlap` and `aligned_cosine`.
        noise: With baselines, each point's `seed_pnka`, `drop`, `p_value` and `beyond_noise`.
        compared: What was compared, such as the layer, the pooling or the id column.
        cautions: The warnings about how to read the scores.
        inputs: The files that were read, which `save` never overwrites.
    """

    scores: np.ndarray
    cka: float
    chance: float
    unchanged: bool
    top_direction_share: tuple[float, float]
    kernel: str
    standardize: bool
    ids: list[str]
    annotations: pd.DataFrame
    opinions: pd.DataFrame
    neighbor_count: int | None
    noise: pd.DataFrame | None
    baseline_count: int
    false_alarm_rate: float
    group_by: list[str]
    compared: dict[str, str]
    cautions: list[str]
    spaces: tuple[Matrix, Matrix]
    thumbnails: Thumbnails | None
    inputs: tuple[Path, ...]

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.scores))

    @property
    def undefined(self) -> int:
        """How many points have no score."""
        return int(np.isnan(self.scores).sum())

    @property
    def can_flag(self) -> bool:
        """Whether the baselines give enough scores for a p-value to reach the false-alarm rate."""
        return 1 / (1 + self.baseline_count * (len(self.ids) - self.undefined)) <= self.false_alarm_rate

    @property
    def names(self) -> tuple[str, str]:
        return self.spaces[0].name, self.spaces[1].name

    @property
    def labels(self) -> np.ndarray | None:
        return self.annotations["label"].to_numpy() if "label" in self.annotations else None

    @property
    def predictions(self) -> np.ndarray | None:
        """(N, 2): the classes that A and B predict, if both models return logits."""
        columns = ["prediction_a", "prediction_b"]
        return self.annotations[columns].to_numpy() if set(columns) <= set(self.annotations) else None

    def to_frame(self) -> pd.DataFrame:
        """One row a point: `id`, `pnka`, then the columns of `opinions`, `noise` and `annotations`."""
        scores = pd.DataFrame({"id": self.ids, "pnka": self.scores})
        return pd.concat([scores, self.opinions, self.noise, self.annotations], axis=1)

    def most_changed(self, count: int = 10) -> pd.DataFrame:
        """The `count` rows of `to_frame` with the lowest scores, or none if nothing changed beyond rounding."""
        frame = self.to_frame()
        return frame[:0] if self.unchanged else frame[frame.pnka.notna()].nsmallest(count, "pnka")

    def group_columns(self) -> pd.DataFrame:
        """(N, len(group_by)): each point's group under each column, as text. Amounts are binned."""
        return pd.DataFrame(
            {name: group_names(self.annotations[name]) for name in self.group_by}, self.annotations.index
        )

    def groups(self) -> pd.DataFrame:
        """The groups of every column in `group_by`, most changed first.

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
        return ranked_groups(self.scores, self.group_columns(), None if self.noise is None else self.noise.beyond_noise)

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
        return changed_clusters(self.scores, eligible, self.spaces[0], self.ids)

    def neighbors(self, id: object, k: int | None = None) -> pd.DataFrame:
        """One point's nearest neighbors in each model, by the cosine of the features, as a search would find them.

        Args:
            id: The point's id.
            k: How many. By default as many as the `neighbor_overlap` column uses, or else 10.

        Returns:
            A row for each rank: the ids `a` and `b`, and whether each is also among the other model's k
            (`a_in_b`, `b_in_a`). If the points have a `text`, also `text_a` and `text_b`.
        """
        require(str(id) in self.ids, f"There is no point with the id {str(id)!r}. The first id is {self.ids[0]!r}.")
        k = (self.neighbor_count or min(10, len(self.ids) - 1)) if k is None else k
        rows = np.array([self.ids.index(str(id))])
        (a,), (b,) = (nearest_neighbors(space, rows, k, centered=False) for space in self.spaces)
        table = {"a": [self.ids[row] for row in a], "b": [self.ids[row] for row in b]}
        table |= {"a_in_b": np.isin(a, b).tolist(), "b_in_a": np.isin(b, a).tolist()}
        if "text" in self.annotations:
            table |= {"text_a": self.annotations["text"][a].tolist(), "text_b": self.annotations["text"][b].tolist()}
        return pd.DataFrame(table, pd.RangeIndex(1, k + 1, name="rank"))

    def gate(self, *, changed_below: float | None = None, fail_above: float | None = 0.0) -> Verdict:
        """Count the points that changed, and judge whether they are too many.

        Args:
            changed_below: A point below this score has changed. Without it, those beyond the baselines' noise have.
            fail_above: The share of points that may change. With None they are only counted.

        Returns:
            A `Verdict` with `passed`, `changed` and `share`. It is true if the gate passed.
        """
        return judge(self, changed_below, fail_above)

    def summary(self) -> dict[str, Any]:
        """`points`, `mean`, `cka`, `chance`, what was compared, and what changed most, as plain values."""
        return summarize(self)

    def plot(self) -> "Figure":
        """A matplotlib figure of the scores' distribution, and of the groups that changed most."""
        return notebook.plot_comparison(self)

    def save(self, folder: str | Path, *, gate: Verdict | None = None) -> None:
        """Write scores.csv, summary.json and the self-contained report.html, all of them or none.

        Args:
            folder: Earlier results in it are replaced. Inputs and other people's files never are.
            gate: A verdict to record in summary.json.
        """
        require_replaceable(folder, ("scores.csv", "summary.json", "report.html"), self.inputs)
        write_together(folder, self.files(gate), self.inputs)

    def files(self, gate: Verdict | None = None) -> dict[str, str]:
        """What `save` writes, by file name."""
        return self._tables(gate) | {"report.html": comparison_page(self)}

    def _tables(self, gate: Verdict | None = None) -> dict[str, str]:
        return {
            "scores.csv": csv_text(self.to_frame(), FLOAT_FORMAT),
            "summary.json": json_text(self.summary() | ({} if gate is None else {"gate": asdict(gate)})),
        }

    def __str__(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        facts = "; ".join(f"{name}: {value}" for name, value in what_was_compared(self)[:-1])
        scaling = ", standardized" if self.standardize else ""
        figures = f"mean={self.mean:.4f}, cka={self.cka:.4f}, chance={self.chance:.4f}"
        return printable(f"Comparison({len(self.ids):,} points, {figures}, {self.kernel} kernel{scaling}; {facts})")

    def _repr_html_(self) -> str:
        return notebook.comparison_html(self)


class LayerComparisons(dict[str, Comparison]):
    """One comparison for each pair of layers, by name."""

    def to_frame(self) -> pd.DataFrame:
        """Each comparison's `to_frame` in turn, with a `layer` column."""
        return pd.concat([result.to_frame().assign(layer=name) for name, result in self.items()], ignore_index=True)

    def summary(self) -> dict[str, Any]:
        """Each comparison's `summary`, by name."""
        return {name: result.summary() for name, result in self.items()}

    def plot(self) -> "Figure":
        """A matplotlib figure of each layer's mean score, the range of most of its points, and its chance level."""
        return notebook.plot_layers(self)

    def _repr_html_(self) -> str:
        return notebook.layers_html(self)

    def save(self, folder: str | Path) -> None:
        """Write all or none of scores.csv, summary.json, report.html and a numbered folder for each layer."""
        inputs = [path for result in self.values() for path in result.inputs]
        require_replaceable(folder, ("scores.csv", "summary.json", "report.html"), inputs)
        files = {"scores.csv": csv_text(self.to_frame(), FLOAT_FORMAT), "summary.json": json_text(self.summary())}
        files["report.html"] = layers_page({(name, name): result for name, result in self.items()})
        for number, (name, result) in enumerate(self.items(), start=1):
            place = f"{number}_{''.join(c if c.isalnum() or c == '.' else '_' for c in name)}"
            own = result._tables() | {"report.html": forwarding_page(number - 1)}
            files |= {f"{place}/{file}": content for file, content in own.items()}
        write_together(folder, files, inputs)
