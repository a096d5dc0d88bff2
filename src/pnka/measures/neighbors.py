"""Nearest neighbors, and how many of them two representations share."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require, require_choice, warn
from pnka.measures.directions import (
    Directions,
    Positions,
    as_integers,
    columns_of,
    nearest,
    placed_distances,
    smallest,
    sort_keys,
)
from pnka.measures.matrix import Matrix, give_back, paired
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.pair import Pair
from pnka.measures.precision import full_precision
from pnka.measures.rows import warn_of_undefined

METRICS = {"cosine": Directions, "l2": Positions}
SAMPLED_POINTS = 500  # which gives a mean share to about 0.01
ROWS_IN_CACHE = 32


@torch.no_grad()
def neighbor_overlap(Y: Any, Z: Any, k: int | Sequence[int] = 500, metric: str = "cosine") -> Any:
    """The share of each point's k nearest neighbors that Y and Z have in common.

    A point is not its own neighbor, and ties go to the lower row. Unrelated features share k / (N - 1), so a k that
    is more than half of the points gives a warning.

    Args:
        Y: (N, ...) features, one row a point.
        Z: (N, ...) features of the same points in the same order.
        k: How many neighbors, or a list of such numbers, which costs little more than its largest.
        metric: "cosine", of the features as given and not centered, or "l2".

    Returns:
        (N,) shares, or (len(k), N) for a list, of the same kind as `pnka` returns but without gradients. Under
        "cosine" a row of zeros has no neighbors and gets NaN, with a warning.
    """
    y, z = paired(Y, Z)
    sizes = _sizes(k, len(y))
    shares = _shares(y, z, sizes, metric)
    if caution := many_neighbors_caution(max(sizes), len(y)):
        warn(caution)
    warn_of_undefined(shares[0].isnan(), 'a row of zeros has no cosine; metric="l2" has no such gap')
    return give_back(shares if np.ndim(k) else shares[0], y, z)


class NeighborsKept(NamedTuple):
    share: float  # NaN if no sampled point has neighbors in both models
    k: int


def neighbors_kept(pair: Pair) -> NeighborsKept:
    """The mean share of a point's nearest neighbors in A that it also has in B, in time linear in N.

    It is taken over a seeded sample of the points. Copies of a row count once, and are not its neighbors.
    """
    distinct = pair.units.distinct
    among = pair.counted_once.reference_rows
    # If most points were neighbors, unrelated models would keep them too.
    k = max(1, min(pair.k, len(among) // 4))
    rows = np.sort(np.random.default_rng(0).choice(distinct, min(len(distinct), SAMPLED_POINTS), replace=False))
    for side in pair.sides:
        rows = rows[side.directions.exact(rows).any(dim=1).cpu().numpy()]  # a row of zeros has no cosine
    if not len(rows):
        return NeighborsKept(np.nan, k)
    in_a, in_b = (nearest(side.directions, rows, k, among=among)[0] for side in pair.sides)
    is_kept = [np.isin(first, second) for first, second in zip(in_a, in_b, strict=True)]
    return NeighborsKept(float(np.mean(is_kept)), k)


def _shares(y: Matrix, z: Matrix, sizes: list[int], metric: str) -> Tensor:
    require_choice("metric", metric, METRICS)
    count, needed = len(y), sum(len(matrix) * matrix.width * matrix.dtype.itemsize for matrix in (y, z))
    require_memory(needed, y.device, "Finding neighbors", "Use fewer points or features.")
    sides = [METRICS[metric](matrix, centered=False) for matrix in (y, z)]
    placed = [side.placed(np.arange(count)) for side in sides]
    shared = torch.empty(len(sizes), count, dtype=torch.float64, device=y.device)
    # Only counts are wanted, which for a large k are several times as quick to find as the lists of `nearest`.
    with full_precision(y.device):
        for rows in spans(count, block_length(3 * count, y.device, at_least=64)):
            first, second = (placed_distances(points[rows], points) for points in placed)
            for distances in (first, second):
                distances.diagonal(rows.start).fill_(torch.inf)
            shared[:, rows].copy_(_shared_counts(first, second, sizes))
    shares = shared / shared.new_tensor(sizes).unsqueeze(1)
    return torch.where(sides[0].directionless() | sides[1].directionless(), torch.nan, shares)


def many_neighbors_caution(k: int, count: int) -> str:
    if 2 * k <= count:
        return ""
    return (
        f"k = {k:,} neighbors are most of the {count:,} points, so even shuffled rows share {k / (count - 1):.2f} "
        f"of them. Use a smaller k, such as {max(1, count // 20):,}."
    )


def _sizes(k: Any, count: int) -> list[int]:
    sizes = list(k) if np.ndim(k) else [k]
    valid = sizes and all(isinstance(size, Integral) and 1 <= int(size) < count for size in sizes)
    limits = f"from 1 to {count - 1} (there are {count} points)"
    require(valid, f"k must be a whole number {limits}, or a list of them, not {k}")
    return [int(size) for size in sizes]


def _shared_counts(first: Tensor, second: Tensor, sizes: list[int]) -> Tensor:
    """(len(sizes), rows): how many columns are among the `size` smallest in both blocks, which are overwritten."""
    count = counts_by_cutoff if first.device.type == "cpu" else counts_by_rank
    return count(as_integers(first), as_integers(second), sizes)


def counts_by_rank(first: Tensor, second: Tensor, sizes: list[int]) -> Tensor:
    """Never reads a value back, so a GPU is never kept waiting."""
    most = max(sizes)
    in_first, in_second = (columns_of(smallest(sort_keys(block), most)) for block in (first, second))
    places = torch.arange(most, dtype=torch.int32, device=first.device).expand_as(in_first)
    place_in_first = torch.full_like(first, most, dtype=torch.int32).scatter_(1, in_first, places)
    standing = place_in_first.gather(1, in_second)
    return torch.stack([(standing[:, :size] < size).sum(dim=1) for size in sizes])


def counts_by_cutoff(first: Tensor, second: Tensor, sizes: list[int]) -> Tensor:
    """numpy selects values with SIMD, several times as fast as topk finds their positions."""

    def count(start: int) -> np.ndarray:
        masks = (_masks(block[start : start + ROWS_IN_CACHE].numpy(), sizes) for block in (first, second))
        return np.bitwise_and(*masks).view(np.uint8).sum(axis=2, dtype=np.min_scalar_type(max(sizes)))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return torch.from_numpy(np.hstack(list(pool.map(count, range(0, len(first), ROWS_IN_CACHE))), dtype=np.int64))


def _masks(distances: np.ndarray, sizes: list[int]) -> np.ndarray:
    """(len(sizes), rows, columns): whether an entry is among the `size` smallest of its row."""
    most = max(sizes)
    ordered = np.sort(np.partition(distances, most, axis=1)[:, : most + 1], axis=1).T
    cutoffs = ordered[np.subtract(sizes, 1)]
    masks = distances <= cutoffs[:, :, None]
    for index, row in np.argwhere(ordered[sizes] == cutoffs):
        room = sizes[index] - ordered[:, row].searchsorted(cutoffs[index, row])
        masks[index, row, np.flatnonzero(distances[row] == cutoffs[index, row])[room:]] = False
    return masks
