"""Nearest neighbors, and how many of them two representations share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require, require_choice, warn
from pnka.measures import selection
from pnka.measures.directions import Directions, Positions, placed_distances
from pnka.measures.matrix import Matrix, give_back, paired
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.precision import full_precision
from pnka.measures.rows import warn_of_undefined

METRICS = {"cosine": Directions, "l2": Positions}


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
            shared[:, rows].copy_(selection.shared_counts(first, second, sizes))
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
