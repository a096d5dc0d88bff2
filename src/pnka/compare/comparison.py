"""From features whose rows are aligned to a `Comparison`. Every way of comparing ends here."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from pnka.compare.cautions import cautions_of
from pnka.compare.many import Models
from pnka.compare.noise import beyond_noise, require_seeds, unbiased_beyond
from pnka.compare.result import Comparison
from pnka.compare.scored import BEYOND
from pnka.compare.scoring import Scoring
from pnka.errors import require, warn
from pnka.measures.many import Many
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.points.points import Points


def compare(
    matrices: Sequence[Matrix],
    points: Points,
    scoring: Scoring,
    baselines: Sequence[Matrix] = (),
    facts: Mapping[str, str] | None = None,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> Comparison:
    """Score the points, and warn of what can be said against the scores.

    Args:
        matrices: Each model's (N, ...) features, with a row for each of the `points` in their order.
        baselines: For two models, the same from other seeds of A.
        facts: What the features are, such as their layer and pooling.
        pairs: Of more than two models, the pairs to take each point's mean over. By default, all.
    """
    matrices = [matrix.standardized(scoring.standardize) for matrix in matrices]
    if len(matrices) == 2:
        pair = Pair(*matrices, **scoring.pair_options(points))
        require_seeds(pair, baselines)
        result = compare_pair(pair, points, scoring, baselines, facts or {})
    else:
        require(not baselines, "Baselines are for two models. With more, give the other seeds as models too.")
        result = _compare_many(matrices, points, scoring, pairs, facts or {})
    for caution in result.doubts.values():
        warn(caution)
    return result


@torch.no_grad()
def compare_pair(
    pair: Pair, points: Points, scoring: Scoring, baselines: Sequence[Matrix], facts: Mapping[str, str]
) -> Comparison:
    """As `compare`, for a caller that has many pairs, and gives their warnings together."""
    scores = {measure.name: measure.scores(pair) for measure in scoring.chosen}
    _require_some(scores, scoring.score)
    doubts, noise = cautions_of(pair, scores, points.ids), None
    if pair.beyond is not None:
        scores[BEYOND] = unbiased_beyond(pair)
    if baselines:
        noise = beyond_noise(pair, baselines, scoring.score, scoring.false_alarm_rate)
    compared = {**facts, **points.facts}
    return Comparison(pair, points, scoring, pd.DataFrame(scores), compared, doubts, noise, len(baselines))


@torch.no_grad()
def _compare_many(
    matrices: Sequence[Matrix],
    points: Points,
    scoring: Scoring,
    pairs: Sequence[tuple[int, int]] | None,
    facts: Mapping[str, str],
) -> Comparison:
    names = [matrix.name for matrix in matrices]
    require(len(set(names)) == len(names), f"The model {max(names, key=names.count)} is given more than once")
    many = Many(matrices, **scoring.pair_options(points))
    agreement = many.agreement(scoring.chosen, pairs)
    scores = {name: own.of_points for name, own in agreement.items()}
    _require_some(scores, scoring.score)
    models = Models(pd.DataFrame(agreement["unbiased"].of_models, names, names), many)
    shown = pairs[0] if pairs else models.least_similar

    # What can be said against a score lies in one model's features, so it is enough to see each model once.
    others = [place for place in range(len(matrices)) if place not in shown]
    seen = [many.pair(*pair) for pair in (shown, *zip(others[::2], [*others[1::2], shown[0]], strict=False))]
    doubts = {kind: text for pair in seen[::-1] for kind, text in cautions_of(pair, scores, points.ids).items()}
    if any(pair.beyond for pair in seen):
        scores[BEYOND] = np.mean([unbiased_beyond(pair) for pair in models.pairs()], axis=0)
    return Comparison(seen[0], points, scoring, pd.DataFrame(scores), {**facts, **points.facts}, doubts, models=models)


def _require_some(scores: Mapping[str, np.ndarray], name: str) -> None:
    require(np.isfinite(scores[name]).any(), f"No point has a score under {name}: {MEASURES[name].undefined}")
