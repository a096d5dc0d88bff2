"""Each point's score, and the statistics of the scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pnka.compare.cautions import cautions_of
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.studies.claims import UNBIASED
from pnka.studies.runs import Run, rows_of, to_numpy, units_of
from pnka.studies.score import Score, plain_cosines
from pnka.studies.statistics import Statistics, Tables, auroc_of_low, estimate_anew

LOW_SCORE = 0.85


def study_similarity(runs: list[Run], labels: np.ndarray | None, score: Score, ids: Sequence[str]) -> Tables:
    """Tables: `points` (a row for each run and point), `runs`, `estimates` and `cautions`. Errors need `labels`."""
    predictions = np.array([[model.predictions() for model in run] for run in runs])  # (runs, 2, N)
    all_agree = (predictions == predictions[0, 0]).all(axis=(0, 1))
    frames, per_run, cautions = [], [], []
    for number, (first, second) in enumerate(runs):
        pair = score.pair(Matrix.of(first.features, "the first model"), Matrix.of(second.features, "the second model"))
        points = {
            "point": np.arange(len(all_agree)),
            "pnka": score.of(pair),
            "cosine": plain_cosines(pair),
            "confidence": (first.confidence() + second.confidence()) / 2,
            "first_prediction": predictions[number, 0],
            "second_prediction": predictions[number, 1],
            "pair_agrees": predictions[number, 0] == predictions[number, 1],
            "all_agree": all_agree,
        }
        if labels is not None:
            points["pair_correct"] = (predictions[number] == labels).all(axis=0)
            points["all_correct"] = all_agree & (predictions[0, 0] == labels)
        frames.append(pd.DataFrame({"run": number} | points))
        per_run.append(_statistics(pair, points["pnka"], frames[-1], score))
        cautions.append(
            cautions_of(pair, {score.measure.name: points["pnka"]}, ids.__getitem__, ways_out=False, classes=labels)
        )

    def on_rows(rows: np.ndarray) -> Statistics:
        first, second = rows_of(runs[0], rows)
        pair = score.pair(first.features, second.features)
        return _statistics(pair, score.of(pair), frames[0].iloc[rows], score)

    return {
        "points": pd.concat(frames, ignore_index=True),
        "runs": pd.DataFrame(per_run).rename_axis("run").reset_index(),
        "estimates": estimate_anew(per_run, on_rows, units_of(runs[0])),
        "cautions": _pooled(cautions),
    }


def _pooled(runs: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """A row of `kind` and `text` for each kind that `cautions_of` found in any run, in the first such run's words."""
    rows = []
    for kind in dict.fromkeys(kind for found in runs for kind in found):
        numbers = [number for number, found in enumerate(runs) if kind in found]
        where = f" (This is pair {numbers[0]}; it applies to {len(numbers)} of {len(runs)}.)" if len(runs) > 1 else ""
        rows.append((kind, runs[numbers[0]][kind] + where))
    return pd.DataFrame(rows, columns=["kind", "text"], dtype=str)


def _statistics(pair: Pair, scores: np.ndarray, points: pd.DataFrame, score: Score) -> Statistics:
    """`points` says for each of the pair's rows whether the models agree, and whether they are right."""
    defined = scores[~np.isnan(scores)]
    low, median, high = np.quantile(defined, [0.01, 0.5, 0.99])
    unbiased = pair.forms["unbiased"]
    unbiased_cka = unbiased.alignment().item()
    statistics = {
        "cka": pair.cka,
        "mean_pnka": defined.mean(),
        "mean_minus_cka": defined.mean() - pair.cka if score.is_pnka else np.nan,
        f"cka{UNBIASED}": unbiased_cka,
        f"mean_minus_cka{UNBIASED}": np.nanmean(to_numpy(unbiased.cosines())) - unbiased_cka,
        "tail_ratio": (median - low) / (high - median) if high > median else np.nan,
        "share_low": (defined < LOW_SCORE).mean(),
        "auroc_disagreement": auroc_of_low(scores, ~points.pair_agrees),
    }
    if "pair_correct" in points:
        statistics["auroc_errors"] = auroc_of_low(scores, ~points.pair_correct)
    return statistics


def lowest_points(points: pd.DataFrame, count: int) -> pd.DataFrame:
    """The points with the lowest mean score over runs, lowest first."""
    by_run = points.pivot(index="point", columns="run", values="pnka")
    return by_run.mean(axis=1, skipna=False).dropna().nsmallest(count).rename("pnka").reset_index()
