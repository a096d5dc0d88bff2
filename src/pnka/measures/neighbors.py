"""Nearest neighbours, and how many of them two representations share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require, require_choice
from pnka.measures import selection
from pnka.measures.centring import Centred
from pnka.measures.matrix import Matrix, give_back, paired
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.precision import full_precision
from pnka.measures.rows import warn_of_undefined

METRICS = ("cosine", "l2")


@torch.no_grad()
def neighbor_overlap(Y: Any, Z: Any, k: int | Sequence[int] = 500, metric: str = "cosine") -> Any:
    """Return the share of each point's k nearest neighbours that Y and Z have in common.

    The result is (N,), or (len(k), N) for a list of k. A point is not its own neighbour, and ties go to the lower
    row. `metric` is "cosine" (of the features as given, not centred) or "l2". Under "cosine" a row of zeros has no
    neighbours and gets NaN, with a warning.
    """
    y, z = paired(Y, Z)
    sizes = _sizes(k, len(y))
    with full_precision(y.device):
        first, second = _placed(y, metric), _placed(z, metric)
        shares = shared_fractions(first, second, sizes)
    undefined = first.directionless | second.directionless
    warn_of_undefined(undefined, 'a row of zeros has no cosine; metric="l2" has no such gap')
    shares = torch.where(undefined, torch.nan, shares)
    return give_back(shares if np.ndim(k) else shares[0], y, z)


@torch.no_grad()
def nearest_neighbors(Y: Any, rows: np.ndarray, k: int) -> np.ndarray:
    """(len(rows), k) neighbours by the cosine of centred features, nearest first. Y streams through in blocks."""
    y = Matrix.of(Y, "Y")
    _sizes(k, len(y))
    with full_precision(y.device):
        centred = Centred.of(y).checked()
        own = torch.as_tensor(rows, device=y.device).unsqueeze(1)
        queries = centred.applied_to(y.select(rows)).read(y.dtype)
        best = torch.empty(len(rows), 0, dtype=torch.int64, device=y.device)
        for span in spans(len(y), block_length(8 * max(len(rows), y.width), y.device)):
            others = torch.arange(span.start, span.stop, device=y.device)
            distances = 1 - _unit(queries) @ _unit(centred.read(y.dtype, span)).T
            distances = selection.as_integers(distances.masked_fill_(others == own, torch.inf))
            keys = torch.cat([best, selection.keys(distances, others)], dim=1)
            best = selection.smallest(keys, min(k, keys.shape[1]))
    return selection.columns_of(best).cpu().numpy()


class Points:
    """Features moved so that L2 distance ranks as the metric does, and loses as few digits as it can."""

    def __init__(self, centred: Centred, metric: str) -> None:
        matrix = centred.matrix
        self.directionless = torch.zeros(len(matrix), dtype=torch.bool, device=matrix.device)
        self.values = torch.empty(len(matrix), matrix.width, dtype=matrix.dtype, device=matrix.device)
        squares = torch.empty(len(matrix), dtype=matrix.dtype, device=matrix.device)
        centre = None
        for rows in matrix.row_spans():
            block = centred.read(torch.float64, rows) if matrix.standardize else matrix.read(rows) * centred.scale
            if metric == "cosine":
                self.directionless[rows].copy_((block == 0).all(dim=1))
                block = _unit(block)
            # A median, unlike the mean, is not dragged away by a few huge activations.
            centre = block.median(dim=0).values if centre is None else centre
            self.values[rows].copy_(block - centre)
            # A row of zeros has a cosine of 0 with everything: a squared distance of 2, where the origin has 1.
            squares[rows].copy_(self.values[rows].square().sum(dim=1) + self.directionless[rows])
        self._squares = squares

    def distances(self, rows: slice, scratch: Tensor) -> Tensor:
        """Squared distances from `rows` to every point, and infinite to themselves."""
        distances = scratch[: rows.stop - rows.start]
        torch.add(self._squares[rows].unsqueeze(1), self._squares, out=distances)
        distances.addmm_(self.values[rows], self.values.T, alpha=-2).diagonal(rows.start).fill_(torch.inf)
        return distances


def shared_fractions(first: Points, second: Points, sizes: list[int]) -> Tensor:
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


def _placed(matrix: Matrix, metric: str) -> Points:
    require_choice("metric", metric, METRICS)
    needed = len(matrix) * matrix.width * matrix.dtype.itemsize
    require_memory(needed, matrix.device, f"Finding neighbours in {matrix.name}", "Use fewer points or features.")
    return Points(Centred.of(matrix).checked(), metric)


def _unit(block: Tensor) -> Tensor:
    return torch.nn.functional.normalize(block, dim=1, eps=torch.finfo(block.dtype).tiny)
