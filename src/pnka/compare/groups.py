"""Which kinds of input changed, by the columns that describe the points."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pnka.errors import require

MAX_GROUPS = 100
MIN_MEMBERS = 5  # a smaller group's mean says little
MAX_DISTINCT_NUMBERS = 20
BINS = 5
MISSING = "(missing)"
# Numbers in these columns name things, and are not amounts to put in bins.
_NAMES_THINGS = re.compile(
    r"(.*[_ ])?(id|labels?|class|category|targets?|group|cluster|example|token|prediction(_[ab])?)"
)
_SAYS_THE_SAME_AS = {"token_id": "token", "text": "example"}


def chosen_columns(table: pd.DataFrame, asked: Sequence[str] | None) -> list[str]:
    """The columns asked for; by default, those that divide the points into groups."""
    if asked is None:
        return [name for name in table if _SAYS_THE_SAME_AS.get(name) not in table and _makes_groups(table[name])]
    names = [asked] if isinstance(asked, str) else list(dict.fromkeys(asked))
    known = ", ".join(name if name.isprintable() else ascii(name) for name in table) or "none"
    for name in names:
        require(name in table, f"There is no column {name!r} to group by. The columns are: {known}")
    return names


def _makes_groups(column: pd.Series) -> bool:
    sizes = group_names(column).value_counts()
    if len(sizes) <= min(MAX_GROUPS, len(column) // 2):
        return len(sizes) > 1
    # Many values, such as tokens or ImageNet's classes, still make groups if they repeat.
    return column.name != "text" and sizes[sizes >= MIN_MEMBERS].sum() >= len(column) / 3


def group_names(column: pd.Series) -> pd.Series:
    """Each point's group, as text. Amounts are put in bins of about equal size."""
    values = column[column.notna()]
    values = values[values.astype(str) != ""] if values.dtype.kind == "O" else values
    numbers = _amounts(values)
    names = pd.Series(values.astype(str) if numbers is None else _binned(numbers), values.index, dtype=object)
    return names.reindex(column.index, fill_value=MISSING)


def _amounts(values: pd.Series) -> np.ndarray | None:
    if _NAMES_THINGS.fullmatch(str(values.name).lower()) or values.dtype.kind not in "iufO":
        return None
    try:
        numbers = values.to_numpy().astype(float)
    except (TypeError, ValueError):
        return None
    distinct = len(np.unique(numbers))
    return numbers if distinct > (MAX_DISTINCT_NUMBERS if (numbers == numbers.round()).all() else BINS) else None


def _binned(numbers: np.ndarray) -> np.ndarray:
    """Each number's bin, named by the lowest and the highest number in it."""
    tops = np.unique(np.nanquantile(numbers, np.arange(1, BINS + 1) / BINS, method="lower"))
    bins = np.searchsorted(tops, numbers)  # NaN sorts last, into a bin of its own
    ranges = [(numbers[bins == index].min(), top) for index, top in enumerate(tops)]
    edges = {edge for pair in ranges for edge in pair}
    digits = next(digits for digits in range(3, 18) if len({_short(edge, digits) for edge in edges}) == len(edges))
    names = [
        _short(low, digits) if low == top else f"{_short(low, digits)} to {_short(top, digits)}" for low, top in ranges
    ]
    return np.array([*names, MISSING], dtype=object)[bins]


def _short(number: float, digits: int) -> str:
    return f"{number:.0f}" if number.is_integer() and abs(number) < 1e15 else f"{number:.{digits}g}"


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
