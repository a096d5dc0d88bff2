"""Which kinds of input changed, when nothing describes the points: changed points that lie together."""

import numpy as np

from pnka.measures.centering import Centered
from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.points.groups import MIN_MEMBERS

MAX_CHANGED = 1000
STEADY_PER_CHANGED = 6
NEIGHBORS = 10
# One point in seven is a changed one, so this many of its neighbors are changed by chance once in 1,000 times.
CHANGED_NEIGHBORS = 6


def changed_clusters(pair: Pair, scores: np.ndarray, eligible: np.ndarray) -> list[list[int]]:
    """The rows of each cluster among the tenth of the points that moved most, of those that are `eligible`.

    The changed points are mixed with steady ones. Those whose neighbors in A are still mostly changed are kept, and
    the ones that are each other's neighbors are joined. Scattered changes thus give no cluster. In B, points that
    were merely damaged lie together too, away from all the others.
    """
    movement = _movement(pair, scores)
    ranked = np.argsort(-movement, kind="stable")[: np.isfinite(movement).sum()]
    changed = ranked[eligible[ranked]][: min(len(ranked) // 10, MAX_CHANGED)]
    steady = np.setdiff1d(ranked[len(ranked) * 2 // 5 :], changed)
    steady = np.random.default_rng(0).permutation(steady)[: STEADY_PER_CHANGED * MAX_CHANGED]
    return _clusters(changed, steady, pair.a) if len(changed) > CHANGED_NEIGHBORS else []


def _movement(pair: Pair, scores: np.ndarray) -> np.ndarray:
    """How far each point's kernel row turned, against how far the same noise on every point would turn it.

    Such noise turns short rows most, and the points that have them lie together: their low PNKA is no finding.
    It adds to a row in proportion to the point's squared length plus the mean of those.
    """
    squares, own = (values.cpu().numpy() for values in (pair.products.first.squares, pair.products.first.own))
    with np.errstate(divide="ignore", invalid="ignore"):
        return (1 - scores) / np.maximum(1 + scores, 1e-9) * squares / (own + own.mean())


def _clusters(changed: np.ndarray, steady: np.ndarray, space: Matrix) -> list[list[int]]:
    """The rows in each cluster. The most typical come first: those that are most often another member's neighbor."""
    from scipy.sparse.csgraph import connected_components

    # In random order, since ties between duplicate points go to the lower row.
    pool = np.random.default_rng(0).permutation(np.concatenate([changed, steady]))
    if Centered.of(space.select(pool)).is_constant():  # duplicates, all of them
        return []
    places = np.flatnonzero(np.isin(pool, changed))
    near = np.zeros((len(places), len(pool)), dtype=bool)
    np.put_along_axis(near, nearest(Directions(space.select(pool)), places, NEIGHBORS)[0], True, axis=1)
    near = near[:, places]
    links = near & (near.sum(axis=1, keepdims=True) >= CHANGED_NEIGHBORS)
    count, labels = connected_components(links & links.T, directed=False)
    clusters = (np.flatnonzero(labels == label) for label in range(count))
    return [
        pool[places[inside[np.argsort(-links[np.ix_(inside, inside)].sum(axis=0), kind="stable")]]].tolist()
        for inside in clusters
        if len(inside) >= MIN_MEMBERS
    ]
