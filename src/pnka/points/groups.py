"""Divides the points into groups by a column: categories as they are, and amounts in bins."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pnka.errors import require
from pnka.points.amounts import typed

MAX_GROUPS = 100
MIN_MEMBERS = 5  # a smaller group's mean says little
MAX_DISTINCT_NUMBERS = 20
BINS = 5
NO_GROUP = "(missing)"
# Numbers in these columns name things, and are not amounts to put in bins.
_NAMES_THINGS = re.compile(
    r"(.*[_ ])?(id|labels?|class|category|targets?|group|cluster|example|token|prediction(_[ab])?)"
)
_SAYS_THE_SAME_AS = {"token_id": "token", "text": "example"}


def group_table(columns: pd.DataFrame, asked: Sequence[str] | None) -> pd.DataFrame:
    """Each point's group under the columns asked for; by default, under those that divide the points into groups."""
    if asked is None:
        groups = {name: group_names(own) for name, own in columns.items() if _SAYS_THE_SAME_AS.get(name) not in columns}
        return pd.DataFrame({name: own for name, own in groups.items() if _are_groups(name, own)}, columns.index)
    require_columns(list(columns), asked, "to group by")
    return pd.DataFrame({name: group_names(columns[name]) for name in asked}, columns.index)


def require_columns(known: Sequence[str], asked: Sequence[str], purpose: str) -> None:
    listed = ", ".join(name if name.isprintable() else ascii(name) for name in known) or "none"
    for name in asked:
        require(name in known, f"There is no column {name!r} {purpose}. The columns are: {listed}")


def _are_groups(name: str, groups: pd.Series) -> bool:
    sizes = groups.value_counts()
    if len(sizes) <= min(MAX_GROUPS, len(groups) // 2):
        return len(sizes) > 1
    # Many values, such as tokens or ImageNet's classes, still make groups if they repeat.
    return name != "text" and sizes[sizes >= MIN_MEMBERS].sum() >= len(groups) / 3


def group_names(column: pd.Series) -> pd.Series:
    """Each point's group, as text. Amounts are put in bins of about equal size."""
    numbers = amounts(column)
    if numbers is not None:
        return pd.Series(_binned(numbers), column.index, dtype=object)
    names = category_names(column)
    return names.where(names != "", NO_GROUP)


def category_names(column: pd.Series) -> pd.Series:
    """Each value as text, and "" for none. A whole number is written alike, whether or not gaps made it a float."""
    names = column.astype(str).astype(object).where(column.notna(), "")
    return names.str.removesuffix(".0") if column.dtype.kind == "f" else names


def amounts(column: pd.Series) -> np.ndarray | None:
    """(N,) with NaN for gaps, or None if the column holds categories."""
    if _NAMES_THINGS.fullmatch(str(column.name).lower()):
        return None
    values = typed(str(column.name), category_names(column).tolist()) if column.dtype.kind == "O" else column
    if values.dtype.kind not in "iuf":
        return None
    numbers = values.to_numpy(float, na_value=np.nan)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return numbers if len(distinct) > (MAX_DISTINCT_NUMBERS if (distinct == distinct.round()).all() else BINS) else None


def _binned(numbers: np.ndarray) -> np.ndarray:
    """Each number's bin, named by the lowest and the highest number in it."""
    low, high = np.nanquantile(numbers, [0.25, 0.75], method="lower")
    if 0 < high - low < np.inf:  # values that only rounding tells apart, such as means of float32, share a bin
        numbers = numbers.round(max(0, 5 - int(np.log10(high - low))))
    tops = np.unique(np.nanquantile(numbers, np.arange(1, BINS + 1) / BINS, method="lower"))
    bins = np.searchsorted(tops, numbers)  # NaN sorts last, into a bin of its own
    ranges = [(numbers[bins == index].min(), top) for index, top in enumerate(tops)]
    edges = {edge for pair in ranges for edge in pair}
    digits = next(digits for digits in range(3, 18) if len({_short(edge, digits) for edge in edges}) == len(edges))
    names = [
        _short(low, digits) if low == top else f"{_short(low, digits)} to {_short(top, digits)}" for low, top in ranges
    ]
    return np.array([*names, NO_GROUP], dtype=object)[bins]


def _short(number: float, digits: int) -> str:
    return f"{number:z.0f}" if number.is_integer() and abs(number) < 1e15 else f"{number:.{digits}g}"
