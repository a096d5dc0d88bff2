"""The ways in which the page can split the points into groups."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pnka.compare.groups import ranked_groups
from pnka.report.explorer import Breakdown

if TYPE_CHECKING:
    from pnka.compare.result import Comparison


def breakdowns_of(comparison: "Comparison", members: pd.DataFrame, alone: bool) -> list[Breakdown]:
    """By each column of `members`, or else by clusters of changed points; and with baselines, by `beyond_noise`.

    Clusters are only for a comparison that is `alone` on its page: they could not be followed through the layers.
    """
    breakdowns = _by_columns(members, comparison.groups())
    if alone and not breakdowns and len(clusters := comparison.clusters()):
        breakdowns.append(_by_cluster(clusters, len(members)))
    if comparison.noise is not None and comparison.can_flag:
        flags = comparison.noise[["beyond_noise"]].astype(str)
        breakdowns += _by_columns(flags, ranked_groups(comparison.scores, flags, None))
    return breakdowns


def _by_columns(members: pd.DataFrame, groups: pd.DataFrame) -> list[Breakdown]:
    return [Breakdown(str(name), members[name], groups[groups["column"] == name]) for name in members]


def _by_cluster(clusters: pd.DataFrame, total: int) -> Breakdown:
    groups = clusters.assign(group=clusters["cluster"].astype(str), typical=[rows[0] for rows in clusters["rows"]])
    members = np.full(total, None)
    for name, rows in zip(groups["group"], groups["rows"], strict=True):
        members[rows] = name
    return Breakdown("cluster of changed points", pd.Series(members), groups)
