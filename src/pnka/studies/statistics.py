"""The statistics that the studies share. Each gives NaN where it is not defined."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import expit, logit

from pnka.errors import InputError, PnkaWarning

Tables: TypeAlias = dict[str, pd.DataFrame]
Columns: TypeAlias = Mapping[str, np.ndarray]  # each with a value for every point
Statistics: TypeAlias = dict[str, float]
# A single run's points are dealt into so many parts. Each costs a pass, and more would narrow intervals by under 7%.
RESAMPLES = 20


def auroc_of_low(scores: ArrayLike, marked: ArrayLike) -> float:
    """The chance that a marked point scores lower than an unmarked one. Points without a score are skipped."""
    scores, marked = np.asarray(scores, float), np.asarray(marked, bool)
    scores, marked = scores[~np.isnan(scores)], marked[~np.isnan(scores)]
    if marked.all() or not marked.any():
        return np.nan
    # From ranks: intervals call this hundreds of times, and scikit-learn's input checks would dominate.
    others = (~marked).sum()
    return float((stats.rankdata(scores)[~marked].mean() - (others + 1) / 2) / marked.sum())


def spearman(first: ArrayLike, second: ArrayLike) -> float:
    pairs = np.stack([np.asarray(first, float), np.asarray(second, float)])
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    if pairs.shape[1] < 3 or (pairs == pairs[:, :1]).all(axis=1).any():
        return np.nan
    return float(np.corrcoef(stats.rankdata(pairs, axis=1))[0, 1])


def estimate(statistics: Callable[[Columns], Statistics], runs: Sequence[Columns]) -> pd.DataFrame:
    """A study's `estimates`: each statistic with a 95% interval, over the runs or, if there is one, over its points.

    This is for columns in which a point's value does not depend on the other points, such as its confidence. A score
    does depend on them, and needs `estimate_anew`.
    """
    first = runs[0]

    def on_rows(rows: np.ndarray) -> Statistics:
        return statistics({name: column[rows] for name, column in first.items()})

    count = len(next(iter(first.values())))
    return estimate_anew([statistics(run) for run in runs], on_rows, np.arange(count))


def estimate_anew(
    per_run: Sequence[Statistics], on_rows: Callable[[np.ndarray], Statistics], units: np.ndarray, drawn: str = "images"
) -> pd.DataFrame:
    """Each statistic with a 95% interval, over the runs or, if there is one, over its points.

    A point counts twice in a statistic of scores: by its own score, and as a reference for all the others. So each part
    of the points is left out in turn, and the rest are scored anew.

    Args:
        per_run: Each run's statistics on all its points.
        on_rows: The first run's statistics as if it had only these rows.
        units: (N,) whole numbers. Points with the same one, such as copies of an image, are left out together.
        drawn: What the points are.
    """
    if len(per_run) > 1:
        return over_runs(per_run)
    distinct, places = np.unique(units, return_inverse=True)
    parts = np.random.default_rng(0).permutation(len(distinct))[places] % RESAMPLES
    without_part = [_if_defined(on_rows, np.flatnonzero(parts != part)) for part in np.unique(parts)]
    return jackknife(per_run[0], without_part, drawn)


def _if_defined(on_rows: Callable[[np.ndarray], Statistics], rows: np.ndarray) -> Statistics:
    """Nothing, if these rows are too few or all alike. Any warning has been given for the whole run."""
    try:
        with warnings.catch_warnings(action="ignore", category=PnkaWarning):
            return on_rows(rows)
    except InputError:
        return {}


def jackknife(whole: Statistics, without_part: Sequence[Statistics], drawn: str) -> pd.DataFrame:
    """Each statistic with a 95% interval, from its values without each part of the points in turn.

    A statistic that one of the parts leaves undefined gets no interval.
    """
    values, parts = pd.DataFrame(without_part, columns=list(whole), dtype=float), len(without_part)
    error = np.sqrt((parts - 1) * values.var(ddof=0, skipna=False))
    return t_intervals(pd.Series(whole, dtype=float), error, parts - 1, drawn)


def on_logit_scale(estimates: pd.DataFrame) -> pd.DataFrame:
    """The same intervals for shares that may lie near 0 or 1. Their errors shrink there, so an even one would miss."""
    shares = estimates[estimates["value"].between(0, 1, inclusive="neither")]
    value = shares["value"]
    reach = (shares.high - value) / (value * (1 - value))
    skewed = shares.assign(low=expit(logit(value) - reach), high=expit(logit(value) + reach))
    return pd.concat([skewed, estimates.drop(shares.index)]).loc[estimates.index]


def over_runs(per_run: Sequence[Statistics]) -> pd.DataFrame:
    """Each statistic's mean and 95% t-interval. One undefined run makes it undefined: no run is dropped."""
    values = pd.DataFrame(per_run, dtype=float)
    return t_intervals(values.mean(skipna=False), values.sem(skipna=False), len(values) - 1)


def t_intervals(value: pd.Series, error: pd.Series, freedom: int, drawn: str = "") -> pd.DataFrame:
    """A row for each statistic. `drawn` says what the interval is over, if not over runs."""
    reach = stats.t.ppf(0.975, freedom) * error
    table = pd.DataFrame({"value": value, "low": value - reach, "high": value + reach, "resampled": drawn})
    return table.rename_axis("statistic").reset_index()
