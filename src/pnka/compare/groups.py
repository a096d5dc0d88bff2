"""Which kinds of input changed, by the groups that the points belong to."""

import numpy as np
import pandas as pd

from pnka.points.groups import MIN_MEMBERS


def mean_by_group(scores: np.ndarray, names: np.ndarray) -> pd.DataFrame:
    """`points`, `mean`, and its 95% t-interval from `low` to `high`, indexed by group. NaN scores are skipped."""
    from scipy.special import stdtrit

    by_group = pd.Series(scores, dtype=float).groupby(names)
    points, mean = by_group.count(), by_group.mean()
    margin = stdtrit(points - 1, 0.975) * by_group.sem()
    table = pd.DataFrame({"points": points, "mean": mean, "low": mean - margin, "high": mean + margin})
    return table[points > 0].assign(low=table.low.clip(lower=-1), high=table.high.clip(upper=1)).dropna(subset="mean")


def ranked_groups(scores: np.ndarray, columns: pd.DataFrame, flagged: pd.Series | None) -> pd.DataFrame:
    """One row for each group of each column, the lowest mean first."""
    tables = []
    for name, column in columns.items():
        table = mean_by_group(scores, column.to_numpy())
        if flagged is not None:
            table["beyond_noise"] = flagged.groupby(column.to_numpy()).mean()
        table.insert(0, "group", table.index)
        table.insert(0, "column", name)
        tables.append(table)
    if not tables:
        return pd.DataFrame(columns=["column", "group", "points", "mean", "low", "high"])
    return pd.concat(tables).sort_values("mean", kind="stable", ignore_index=True)


def leading_groups(groups: pd.DataFrame, count: int) -> pd.DataFrame:
    """The first few of `ranked_groups`, passing over tiny groups if there are others."""
    sizable = groups[groups.points >= MIN_MEMBERS]
    return (sizable if len(sizable) else groups).head(count)
