"""Which kinds of input changed more than the others, and whether that is beyond chance."""

import numpy as np
import pandas as pd

from pnka.measures.intervals import Estimates, estimate
from pnka.measures.pair import Pair
from pnka.points.groups import MIN_MEMBERS

FALSE_DISCOVERY_RATE = 0.05
COLUMNS = ["column", "group", "points", "mean", "low", "high", "p_value", "stands_out"]
# These favor the points that a reference is made of, so they cannot tell a group from the reference.
_FITTED_TO_THE_REFERENCE = ("pnka", "aligned_cosine")


def contrasted_measure(score: str, has_reference: bool) -> str:
    """The measure on which groups are held against each other."""
    return "unbiased" if has_reference and score in _FITTED_TO_THE_REFERENCE else score


def ranked_groups(
    pair: Pair | None,
    measures: pd.DataFrame,
    score: str,
    members: pd.DataFrame,
    units: np.ndarray,
    reference: np.ndarray | None,
) -> pd.DataFrame:
    """A row for each group of each column, with the strongest evidence of a lower score first.

    Args:
        pair: What was scored, or None if the scores are means over several pairs.
        members: (N, columns) each point's group, or None.
        units: (N,) points with the same number, such as the tokens of a text, are not independent.
        reference: The rows that groups are held against. By default, each is held against all other points.
    """
    from scipy.special import stdtr

    if members.columns.empty:
        return pd.DataFrame(columns=COLUMNS)
    codes, names = zip(*(pd.factorize(members[column], sort=True) for column in members), strict=True)
    tested = contrasted_measure(score, reference is not None)
    found = {
        name: estimate(pair, name, measures[name].to_numpy(), codes, units, reference).groupings
        for name in {score, tested}
    }
    tables = []
    for column, groups, levels, contrasts in zip(members, names, found[score], found[tested], strict=True):
        low, high = interval(levels.means)
        table = pd.DataFrame({"column": column, "group": groups, "points": levels.counts, "mean": levels.means.values})
        table = table.assign(low=low, high=np.minimum(high, 1))
        contrast = contrasts.from_reference or contrasts.from_others
        if contrasts.from_reference:
            low, high = interval(contrast)
            table = table.assign(difference=contrast.values, difference_low=low, difference_high=high)
        with np.errstate(divide="ignore", invalid="ignore"):
            tables.append(table.assign(p_value=stdtr(contrast.freedom, contrast.values / contrast.errors)))
    table = pd.concat(tables).query("points > 0")
    table["p_value"] = table.p_value.where(table.points >= MIN_MEMBERS)
    table = table.sort_values(["p_value", "mean"], ignore_index=True)
    table["p_value"] = _for_false_discoveries(table.p_value.dropna())
    return table.assign(stands_out=table.p_value <= FALSE_DISCOVERY_RATE)


def _for_false_discoveries(ascending: pd.Series) -> pd.Series:
    """Benjamini and Hochberg's adjusted p-values. SciPy has them in scipy.stats, which takes a second to import."""
    scaled = ascending * len(ascending) / np.arange(1, len(ascending) + 1)
    return scaled[::-1].cummin().clip(upper=1)


def interval(estimates: Estimates) -> tuple[np.ndarray, np.ndarray]:
    """The ends of 95% intervals."""
    from scipy.special import stdtrit

    reach = stdtrit(estimates.freedom, 0.975) * estimates.errors
    return estimates.values - reach, estimates.values + reach
