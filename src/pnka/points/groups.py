"""Divides the points into groups: by a column's categories, by bins of its amounts, or else into clusters."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from pnka.errors import require
from pnka.measures.centering import Centered
from pnka.measures.pair import Pair
from pnka.measures.precision import full_precision
from pnka.points.amounts import typed

MAX_GROUPS = 100
MIN_MEMBERS = 5  # a smaller group's mean says little
MAX_DISTINCT_NUMBERS = 20
BINS = 5
NO_GROUP = "(missing)"
CROSSED = " & "
CLUSTER = "cluster"
TOKENS, TRUNCATED = LENGTH_COLUMNS = ("tokens", "truncated")  # what pnka itself finds out about a text
CLUSTERED_ROWS, K_MEANS_STEPS = 4096, 10
# Numbers in these columns name things, and are not amounts to put in bins.
_NAMES_THINGS = re.compile(
    r"(.*[_ ])?(id|labels?|class|category|targets?|group|cluster|example|token|prediction(_[ab])?)"
)
_SAYS_THE_SAME_AS = {"token_id": "token", "text": "example", "prediction_a": "label"}


def group_table(columns: pd.DataFrame, asked: Sequence[str | Sequence[str]] | None) -> pd.DataFrame:
    """Each point's group in each of some columns.

    Args:
        columns: (N, any) what is known of the points.
        asked: Names of columns. A tuple of names crosses them: ("race", "sex") gives the column "race & sex".
            By default, all columns that divide the points into groups.
    """
    if asked is None:
        groups = {name: group_names(own) for name, own in columns.items() if _SAYS_THE_SAME_AS.get(name) not in columns}
        return pd.DataFrame({name: own for name, own in groups.items() if _are_groups(name, own)}, columns.index)
    require_columns(list(columns), asked, "to group by")
    groups = {}
    for names in map(_crossed, asked):
        first, *others = (group_names(columns[name]) for name in names)
        groups[CROSSED.join(names)] = first.str.cat(others, sep=CROSSED) if others else first
    return pd.DataFrame(groups, columns.index)


def require_columns(known: Sequence[str], asked: Sequence[str | Sequence[str]], purpose: str) -> None:
    listed = ", ".join(name if name.isprintable() else ascii(name) for name in known) or "none"
    for names in map(_crossed, asked):
        require(len(names) > 0, f"An empty tuple names no column {purpose}. The columns are: {listed}")
        for name in names:
            require(name in known, f"There is no column {name!r} {purpose}. The columns are: {listed}")


def _crossed(asked: str | Sequence[str]) -> Sequence[str]:
    return asked if isinstance(asked, tuple | list) else [str(asked)]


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


class Clusters(NamedTuple):
    """Groups of points that lie together in A."""

    members: pd.DataFrame  # (N, 1) each point's `cluster`: "1" for the largest, then "2", and so on
    closeness: np.ndarray  # (N,) each point's cosine with the center of its cluster

    def rows(self, cluster: str) -> list[int]:
        """Of a cluster's members, the most typical first."""
        rows = np.flatnonzero(self.members[CLUSTER] == cluster)
        return rows[np.argsort(-self.closeness[rows], kind="stable")].tolist()


@torch.no_grad()
def clusters_of(pair: Pair) -> Clusters:
    """k-means on the directions of A's centered points. It never sees a score, so its groups can be tested as any."""
    random, directions = np.random.default_rng(0), pair.sides[0].directions
    # One point of each unit, so that repeated rows weigh no more than others.
    shuffled = random.permutation(pair.units.distinct)
    _, firsts = np.unique(pair.units.codes[shuffled], return_index=True)
    sample = pair.a.select(shuffled[np.sort(firsts)][: directions.rows_at_once(CLUSTERED_ROWS)])
    count = min(math.ceil(math.sqrt(pair.units.count) / 2), MAX_GROUPS, len(sample))

    frame = Centered.of(sample)
    codes, closeness = np.empty(len(pair), int), np.empty(len(pair))
    with full_precision(pair.a.device):
        centers = _k_means(normalize(frame.read(sample.dtype)), count, random)
        for rows in pair.a.row_spans():
            block = replace(frame, matrix=pair.a).read(sample.dtype, rows)
            nearest = (normalize(block) @ centers.T).max(dim=1)
            closeness[rows], codes[rows] = nearest.values.cpu().numpy(), nearest.indices.cpu().numpy()

    sizes = np.bincount(codes[shuffled], minlength=count)
    names = np.empty(count, object)
    names[np.argsort(-sizes, kind="stable")] = [str(number) for number in range(1, count + 1)]
    return Clusters(pd.DataFrame({CLUSTER: names[codes]}, dtype=object), closeness)


def _k_means(points: Tensor, count: int, random: np.random.Generator) -> Tensor:
    """(count, d) centers of unit vectors. SciPy's and scikit-learn's take longer to import than this takes to run."""
    # As in k-means++, each start is drawn in proportion to its squared distance from the nearest earlier one.
    starts, distances = [], np.full(len(points), 4.0)
    for _ in range(count):
        starts.append(random.choice(len(points), p=distances / distances.sum()))
        from_start = 2 - 2 * (points @ points[starts[-1]]).double().cpu().numpy()
        distances = np.minimum(distances, from_start.clip(np.finfo(float).eps))
    centers = points[starts]
    for _ in range(K_MEANS_STEPS):
        nearest = (points @ centers.T).argmax(dim=1)
        centers = normalize(one_hot(nearest, count).to(points.dtype).T @ points)
    return centers
