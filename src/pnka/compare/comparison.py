"""From features whose rows are aligned to a `Comparison`. Every way of comparing ends here."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from pnka.compare.cautions import cautions_of
from pnka.compare.noise import beyond_noise
from pnka.compare.result import Comparison
from pnka.compare.scoring import Scoring
from pnka.errors import require, warn
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.points.points import Points


def compare(
    matrices: Sequence[Matrix],
    points: Points,
    scoring: Scoring,
    baselines: Sequence[Matrix] = (),
    facts: Mapping[str, str] | None = None,
) -> Comparison:
    """Score the points, and warn of what can be said against the scores.

    Args:
        matrices: A's and B's (N, ...) features, with a row for each of the `points` in their order.
        baselines: The same from other seeds of A.
        facts: What the features are, such as their layer and pooling.
    """
    a, b = (matrix.standardized(scoring.standardize) for matrix in matrices)
    result = compare_pair(Pair(a, b, **scoring.pair_options(points)), points, scoring, baselines, facts or {})
    for caution in result.doubts.values():
        warn(caution)
    return result


@torch.no_grad()
def compare_pair(
    pair: Pair, points: Points, scoring: Scoring, baselines: Sequence[Matrix], facts: Mapping[str, str]
) -> Comparison:
    """As `compare`, for a caller that has many pairs, and gives their warnings together."""
    scores = {measure.name: measure.scores(pair) for measure in scoring.chosen}
    require(
        np.isfinite(scores[scoring.score]).any(),
        f"No point has a {scoring.score} score between {pair.a.name} and {pair.b.name}: "
        f"{next(measure.undefined for measure in scoring.chosen if measure.name == scoring.score)}",
    )
    return Comparison(
        pair=pair,
        points=points,
        scoring=scoring,
        measures=pd.DataFrame(scores),
        noise=beyond_noise(pair, baselines, scoring.score, scoring.false_alarm_rate) if baselines else None,
        baseline_count=len(baselines),
        compared={**facts, **points.facts},
        doubts=cautions_of(pair, scores, points.ids),
    )
