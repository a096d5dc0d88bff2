"""Which kinds of input changed, when nothing describes the points: changed points that lie together."""

import numpy as np
import pandas as pd

from pnka.compare.groups import mean_by_group
from pnka.measures import nearest_neighbors
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix
from pnka.points.groups import MIN_MEMBERS

MAX_CHANGED = 1000
STEADY_PER_CHANGED = 6
NEIGHBORS = 10
# One point in seven is a changed one, so this many of its neighbors are changed by chance once in 1,000 times.
CHANGED_NEIGHBORS = 6
TYPICAL = 3


def changed_clusters(scores: np.ndarray, eligible: np.ndarray, space: Matrix, ids: list[str]) -> pd.DataFrame:
    """One row for each cluster among the lowest tenth of the points, of those that are `eligible`.

    The changed points are mixed with steady ones. Those whose neighbors in `space` are still mostly changed
    are kept, and the ones that are each other's neighbors are joined. Scattered changes thus give no cluster.
    """
    ranked = np.argsort(scores, kind="stable")[: np.isfinite(scores).sum()]
    changed = ranked[eligible[ranked]][: min(len(ranked) // 10, MAX_CHANGED)]
    steady = np.setdiff1d(ranked[len(ranked) * 2 // 5 :], changed)
    steady = np.random.default_rng(0).permutation(steady)[: STEADY_PER_CHANGED * MAX_CHANGED]
    members = _clusters(changed, steady, space) if len(changed) > CHANGED_NEIGHBORS else []
    numbers = np.repeat(np.arange(len(members)), [len(rows) for rows in members])
    table = mean_by_group(scores[[row for rows in members for row in rows]], numbers)
    table["typical"] = pd.Series([[ids[row] for row in rows[:TYPICAL]] for rows in members], dtype=object)
    table["rows"] = pd.Series(members, dtype=object)
    table = table.sort_values("mean", kind="stable", ignore_index=True)
    table.insert(0, "cluster", table.index + 1)
    return table


def _clusters(changed: np.ndarray, steady: np.ndarray, space: Matrix) -> list[list[int]]:
    """The rows in each cluster. The most typical come first: those that are most often another member's neighbor."""
    from scipy.sparse.csgraph import connected_components

    # In random order, since ties between duplicate points go to the lower row.
    pool = np.random.default_rng(0).permutation(np.concatenate([changed, steady]))
    if Centered.of(space.select(pool)).is_constant():  # duplicates, all of them
        return []
    places = np.flatnonzero(np.isin(pool, changed))
    near = np.zeros((len(places), len(pool)), dtype=bool)
    np.put_along_axis(near, nearest_neighbors(space.select(pool), places, NEIGHBORS), True, axis=1)
    near = near[:, places]
    links = near & (near.sum(axis=1, keepdims=True) >= CHANGED_NEIGHBORS)
    count, labels = connected_components(links & links.T, directed=False)
    clusters = (np.flatnonzero(labels == label) for label in range(count))
    return [
        pool[places[inside[np.argsort(-links[np.ix_(inside, inside)].sum(axis=0), kind="stable")]]].tolist()
        for inside in clusters
        if len(inside) >= MIN_MEMBERS
    ]
