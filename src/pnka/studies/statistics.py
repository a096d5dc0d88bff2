"""The statistics that the studies share. Each gives NaN where it is not defined."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

Tables: TypeAlias = dict[str, pd.DataFrame]
Columns: TypeAlias = Mapping[str, np.ndarray]  # each with a value for every point
RESAMPLES = 400


def auroc_of_low(scores: ArrayLike, marked: ArrayLike) -> float:
    """The chance that a marked point scores lower than an unmarked one. Points without a score are skipped."""
    scores, marked = np.asarray(scores, float), np.asarray(marked, bool)
    scores, marked = scores[~np.isnan(scores)], marked[~np.isnan(scores)]
    if marked.all() or not marked.any():
        return np.nan
    # From ranks: a bootstrap calls this thousands of times, and scikit-learn's input checks would dominate.
    others = (~marked).sum()
    return float((stats.rankdata(scores)[~marked].mean() - (others + 1) / 2) / marked.sum())


def spearman(first: ArrayLike, second: ArrayLike) -> float:
    pairs = np.stack([np.asarray(first, float), np.asarray(second, float)])
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    if pairs.shape[1] < 3 or (pairs == pairs[:, :1]).all(axis=1).any():
        return np.nan
    return float(np.corrcoef(stats.rankdata(pairs, axis=1))[0, 1])


def estimate(statistics: Callable[[Columns], dict[str, float]], runs: Sequence[Columns]) -> pd.DataFrame:
    """A study's `estimates`: each statistic with a 95% interval, over the runs or, if there is one, over its points."""
    if len(runs) > 1:
        return over_runs([statistics(run) for run in runs])
    (run,), generator = runs, np.random.default_rng(0)
    count = len(next(iter(run.values())))
    resamples = [statistics({name: values[rows] for name, values in run.items()}) for rows in draws(count, generator)]
    return over_resamples(statistics(run), resamples, "images")


def draws(count: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
    """The rows of each resample."""
    return (generator.integers(count, size=count) for _ in range(RESAMPLES))


def over_runs(per_run: list[dict[str, float]]) -> pd.DataFrame:
    """Each statistic's mean and 95% t-interval. One undefined run makes it undefined: no run is dropped."""
    values = pd.DataFrame(per_run, dtype=float)
    mean = values.mean(skipna=False)
    reach = stats.t.ppf(0.975, len(values) - 1) * values.sem(skipna=False)
    return _estimates(mean, mean - reach, mean + reach).assign(resampled="")


def over_resamples(observed: dict[str, float], resamples: list[dict[str, float]], resampled: str) -> pd.DataFrame:
    """Each statistic with its 95% percentile interval. `resampled` says what was drawn, such as "images"."""
    values = pd.DataFrame(resamples, dtype=float)
    value = pd.Series(observed, dtype=float)
    return _estimates(value, values.quantile(0.025), values.quantile(0.975)).assign(resampled=resampled)


def _estimates(value: pd.Series, low: pd.Series, high: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"value": value, "low": low, "high": high}).rename_axis("statistic").reset_index()
