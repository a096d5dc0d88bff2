"""What the `compare_` functions return: scored points that can conclude, gate, show and save themselves."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
import torch

from pnka.compare import display, plots
from pnka.compare.cautions import cautions_of
from pnka.compare.conclusion import conclude
from pnka.compare.folder import save_folder
from pnka.compare.gate import Thresholds, Verdict, judge
from pnka.compare.layers import ScoredLayers
from pnka.compare.noise import beyond_noise
from pnka.compare.scored import Scored, ScoredModels, ScoredPair
from pnka.compare.scoring import BEYOND_DOMINANT, Scoring, place_of
from pnka.compare.summary import summarize
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.points.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Result:
    """What every kind of comparison can do. Printing one shows what the commands print."""

    @property
    def _scored(self) -> Scored | ScoredLayers:
        return cast(Scored | ScoredLayers, self)

    @cached_property
    def conclusion(self) -> str:
        """At most five plain sentences on how much changed, which inputs, what the change is, and what follows."""
        return " ".join(conclude(self._scored))

    def gate(self, *, changed_below: Thresholds = None, fail_above: float | None = 0.0) -> Verdict:
        """Count the points that changed, and judge whether they are too many.

        A point has changed if it is under the threshold in a gated column, if its output changed, or if it is missing
        or has lost its score. Of many models, any scored pair can show that; of several layers, any `matched` one.

        Args:
            changed_below: A threshold for each measure to gate on, such as `{"cosine": 0.99}`. A plain number is for
                `unbiased` (or `score`), and for `beyond_dominant` where that exists. Without any, the gated column
                is `beyond_noise`, which needs baselines.
            fail_above: The share of the points that may change. With None they are only counted.

        Returns:
            A `Verdict` with `passed`, `changed` and `share`. It is true unless the gate failed.

        Raises:
            InputError: The gate would pass, but so would shuffled rows.
        """
        return judge(self._scored, changed_below, fail_above)

    def summary(self) -> dict[str, Any]:
        """The conclusion, the means, what changed most and what was compared, as plain values."""
        return summarize(self._scored)

    def plot(self, measure: str | None = None, *, ax: "Axes | None" = None) -> "Figure | Axes":
        """Draw the result with matplotlib, at any size down to the width of a paper's column.

        Args:
            measure: What to draw. A pair draws its "scores", or its "groups". Many models draw their "matrix", which
                is a curve if they were held `against` one, or either of those. Layers draw their "unbiased" score, or
                their "mean", "cka" or "chance". If `score` was given, they draw its "mean" by default.
            ax: Where to draw it. By default, in a new figure.

        Returns:
            `ax` if it was given, and otherwise the new figure.
        """
        return plots.plot(self._scored, measure, ax)

    def save(self, folder: str | Path, *, gate: Verdict | None = None, omit: Sequence[str] = ()) -> None:
        """Write scores.csv, summary.json and the self-contained report.html: all of them, or none.

        Many models add matrix.csv. A grid adds mean.csv, cka.csv, and the metadata in points.csv.

        Args:
            folder: An earlier comparison in it is replaced. Inputs and other people's files never are.
            gate: A verdict to record in summary.json. scores.csv then has every column that it judged.
            omit: Columns to leave out of the page, which is made to be passed on. "pictures" leaves those out, and
                "id" numbers the points instead.
        """
        save_folder(self._scored, Path(folder), gate, [omit] if isinstance(omit, str) else omit)

    def __str__(self) -> str:
        return display.as_text(self._scored)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({display.in_one_line(self._scored)})"

    def _repr_html_(self) -> str:
        return display.as_html(self._scored)


class Comparison(Result, ScoredPair):
    """Two models, scored point by point.

    Start with the `conclusion`. `most_changed` and `groups` say which inputs changed, `axes` what the change is, and
    `pulls` why one point moved. `to_frame` has every score.
    """


class ManyComparison(Result, ScoredModels):
    """Several models, scored point by point.

    `matrix` has each pair's score, `by_model` each model's score at each point, and `odd_models` those that stand
    apart. The `measures` are each point's means over the pairs.
    """

    def between(self, first: str, second: str) -> Comparison:
        """The whole comparison of two of the models, by their names. The first is A."""
        pair = self.pair_of(place_of(first, self.names), place_of(second, self.names))
        return compare_pair(pair, self.points, self.scoring, facts=self.compared)


class LayerComparison(Result, ScoredLayers[Any]):
    """Several layers, each with a whole result: `results["h.2"]` in a list, and `grid["h.2", "h.3"]` in a grid.

    `unbiased`, `mean`, `cka` and `chance` are tables over the layers.
    """


@torch.no_grad()
def compare_pair(
    pair: Pair,
    points: Points,
    scoring: Scoring,
    baselines: Sequence[Matrix] = (),
    facts: Mapping[str, str] | None = None,
    doubts: Mapping[str, str] | None = None,
) -> Comparison:
    """Score one pair of features. What can be said against the scores joins the `doubts`, and the caller warns."""
    scores = {measure.name: measure.scores(pair) for measure in scoring.chosen}
    scoring = scoring.settled(scores)
    doubts = {**cautions_of(pair, scores, points.id_of, classes=classes_of(points)), **(doubts or {})}
    if pair.beyond is not None:
        scores[BEYOND_DOMINANT] = MEASURES[BEYOND_DOMINANT].scores(pair)
    noise = None
    if baselines:
        noise = beyond_noise(pair, baselines, scoring.deciding, scoring.false_alarm_rate, shown=scoring.quoted)
    return Comparison(
        names=(pair.a.name, pair.b.name),
        measures=pd.DataFrame(scores),
        compared={**(facts or {}), **points.facts},
        scoring=scoring,
        points=points,
        pair=pair,
        doubts=doubts,
        baselines=baselines,
        noise=noise,
    )


def classes_of(points: Points) -> Any:
    """(N,) the labels, or else A's predictions, or None. The directions that tell classes apart are no fault."""
    known = points.columns.filter(["label", "prediction_a"])
    return None if known.columns.empty else known.iloc[:, 0].to_numpy()
