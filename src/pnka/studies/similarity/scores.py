"""Each point's score, and the statistics of the scores."""

import numpy as np
import pandas as pd

from pnka.measures.alignment import row_products
from pnka.studies.runs import Run, to_numpy
from pnka.studies.settings import Kernel
from pnka.studies.statistics import Columns, Tables, auroc_of_low, estimate, row_cosines

LOW_SCORE = 0.85


def study_similarity(runs: list[Run], labels: np.ndarray | None, kernel: Kernel) -> Tables:
    """Tables: `points` (a row for each run and point), `runs` and `estimates`. Errors need the (N,) `labels`."""
    predictions = np.array([[model.predictions() for model in run] for run in runs])  # (runs, 2, N)
    all_agree = (predictions == predictions[0, 0]).all(axis=(0, 1))
    frames, samples = [], []
    for number, (first, second) in enumerate(runs):
        products = row_products(first.features, second.features, kernel.name, kernel.bandwidth)[2]
        points = {
            "point": np.arange(len(all_agree)),
            "pnka": to_numpy(products.cosines().to(first.features.dtype)).astype(float),
            "cosine": row_cosines(to_numpy(first.features), to_numpy(second.features)),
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
        # CKA is a ratio of sums over the points, so these let it be resampled with them.
        terms = {"cross": products.cross, "first": products.first.squares, "second": products.second.squares}
        samples.append(points | {name: to_numpy(values) for name, values in terms.items()})
    return {
        "points": pd.concat(frames, ignore_index=True),
        "runs": pd.DataFrame(map(_statistics, samples)).rename_axis("run").reset_index(),
        "estimates": estimate(_statistics, samples),
    }


def _statistics(points: Columns) -> dict[str, float]:
    scores = points["pnka"][~np.isnan(points["pnka"])]
    low, median, high = np.quantile(scores, [0.01, 0.5, 0.99])
    cka = min(1.0, points["cross"].sum() / np.sqrt(points["first"].sum()) / np.sqrt(points["second"].sum()))
    statistics = {
        "cka": cka,
        "mean_pnka": scores.mean(),
        "mean_minus_cka": scores.mean() - cka,
        "tail_ratio": (median - low) / (high - median) if high > median else np.nan,
        "share_low": (scores < LOW_SCORE).mean(),
        "auroc_disagreement": auroc_of_low(points["pnka"], ~points["pair_agrees"]),
    }
    if "pair_correct" in points:
        statistics["auroc_errors"] = auroc_of_low(points["pnka"], ~points["pair_correct"])
    return statistics


def lowest_points(points: pd.DataFrame, count: int) -> pd.DataFrame:
    """The points with the lowest mean score over runs, lowest first."""
    by_run = points.pivot(index="point", columns="run", values="pnka")
    return by_run.mean(axis=1, skipna=False).dropna().nsmallest(count).rename("pnka").reset_index()
