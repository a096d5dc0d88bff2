"""Nearest neighbors, and how many of them two representations share."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pnka.errors import PnkaWarning, require, require_choice
from pnka.measures import selection
from pnka.measures.centering import Centered
from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix, give_back, paired
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.precision import full_precision
from pnka.measures.products import add_matmul
from pnka.measures.rows import warn_of_undefined

METRICS = ("cosine", "l2")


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
    shares = overlap(y, z, sizes, metric)
    if caution := many_neighbors_caution(max(sizes), len(y)):
        warnings.warn(caution, PnkaWarning, stacklevel=3)
    warn_of_undefined(shares[0].isnan(), 'a row of zeros has no cosine; metric="l2" has no such gap')
    return give_back(shares if np.ndim(k) else shares[0], y, z)


@torch.no_grad()
def overlap(y: Matrix, z: Matrix, sizes: list[int], metric: str = "cosine") -> Tensor:
    """(len(sizes), N) shares, for a caller that gives the warnings itself."""
    with full_precision(y.device):
        first, second = _placed(y, metric), _placed(z, metric)
        shares = shared_fractions(first, second, sizes)
    return torch.where(first.directionless | second.directionless, torch.nan, shares)


def many_neighbors_caution(k: int, count: int) -> str:
    if 2 * k <= count:
        return ""
    return (
        f"k = {k:,} neighbors are most of the {count:,} points, so even shuffled rows share {k / (count - 1):.2f} "
        f"of them. Use a smaller k, such as {max(1, count // 20):,}."
    )


@torch.no_grad()
def nearest_neighbors(Y: Any, rows: np.ndarray, k: int, *, centered: bool = True) -> np.ndarray:
    """Some points' nearest neighbors by cosine. Y streams through in blocks.

    Args:
        Y: (N, ...) features, one row a point.
        rows: The rows of the points to look up.
        k: How many neighbors.
        centered: Subtract the mean first, as PNKA does. Otherwise the neighbors are those of `neighbor_overlap`.

    Returns:
        (len(rows), k) row numbers, nearest first.
    """
    y = Matrix.of(Y, "Y")
    _sizes(k, len(y))
    Centered.of(y).checked()
    with full_precision(y.device):
        return nearest(Directions(y, centered), np.asarray(rows), k)[0]


class Positions:
    """Features moved so that L2 distance ranks as the metric does, and loses as few digits as it can."""

    def __init__(self, centered: Centered, metric: str) -> None:
        matrix = centered.matrix
        self.directionless = torch.zeros(len(matrix), dtype=torch.bool, device=matrix.device)
        self.values = torch.empty(len(matrix), matrix.width, dtype=matrix.dtype, device=matrix.device)
        self._squares = torch.empty(len(matrix), dtype=matrix.dtype, device=matrix.device)
        center = None
        for rows in matrix.row_spans():
            block = _as_given(centered).read(torch.float64, rows)
            if metric == "cosine":
                self.directionless[rows].copy_((block == 0).all(dim=1))
                block = F.normalize(block, dim=1, eps=torch.finfo(block.dtype).tiny)
            # A median, unlike the mean, is not dragged away by a few huge activations.
            center = block.median(dim=0).values if center is None else center
            moved = self.values[rows].copy_(block - center)
            # A row of zeros has a cosine of 0 with everything: a squared distance of 2, where the origin has 1.
            self._squares[rows].copy_(moved.square().sum(dim=1) + self.directionless[rows])

    def distances(self, rows: slice, scratch: Tensor) -> Tensor:
        """Squared distances from `rows` to every point, and infinite to themselves."""
        distances = scratch[: rows.stop - rows.start]
        torch.add(self._squares[rows].unsqueeze(1), self._squares, out=distances)
        add_matmul(distances, self.values[rows], self.values.T, factor=-2)
        distances.diagonal(rows.start).fill_(torch.inf)
        return distances


def shared_fractions(first: Positions, second: Positions, sizes: list[int]) -> Tensor:
    count, device = len(first.values), first.values.device
    length = min(count, block_length(3 * count, device, at_least=64))
    # Made once: faulting fresh pages in for each block is slow.
    in_first, in_second = (points.values.new_empty(length, count) for points in (first, second))
    shared = torch.empty(len(sizes), count, dtype=torch.float64, device=device)
    for rows in spans(count, length):
        blocks = first.distances(rows, in_first), second.distances(rows, in_second)
        shared[:, rows].copy_(selection.shared_counts(*blocks, sizes))
    return shared / shared.new_tensor(sizes).unsqueeze(1)


def _sizes(k: Any, count: int) -> list[int]:
    sizes = list(k) if np.ndim(k) else [k]
    valid = sizes and all(isinstance(size, Integral) and 1 <= int(size) < count for size in sizes)
    require(
        valid, f"k must be a whole number from 1 to {count - 1} (there are {count} points), or a list of them, not {k}"
    )
    return [int(size) for size in sizes]


def _placed(matrix: Matrix, metric: str) -> Positions:
    require_choice("metric", metric, METRICS)
    needed = len(matrix) * matrix.width * matrix.dtype.itemsize
    require_memory(needed, matrix.device, f"Finding neighbors in {matrix.name}", "Use fewer points or features.")
    return Positions(Centered.of(matrix).checked(), metric)


def _as_given(centered: Centered) -> Centered:
    """Only rescaled, unless the matrix is standardized, which includes centering."""
    return centered if centered.matrix.standardize else replace(centered, mean=torch.zeros_like(centered.mean))
