"""RBF PNKA between a layer and the same layer without each neuron.

A neuron's share of a squared distance is (y_i - y_k)^2, so the distances are multiplied out once and each neuron
only subtracts its share. Kernels are symmetric, so each pair of points is held once.
"""

import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures import selection
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.rbf import median_distance, squared_distances

MAX_WORK = 250_000_000_000  # points^2 x neurons; 10,000 points with 2,048 neurons are within it
# Distances are rounded relative to the longest point. Far below that, a subtraction has lost too many digits.
MIN_SQUARED_SIGMA = 1e-6


def require_affordable_ablation(count: int, width: int, device: torch.device) -> None:
    most = int((MAX_WORK / width) ** 0.5)
    require(
        count <= most,
        f"With the RBF kernel every neuron needs a pass over all pairs of points, so {width:,} neurons allow "
        f"{most:,} points, but {count:,} were given. Use fewer points, or the linear kernel.",
    )
    work = f"Ablating neurons with the RBF kernel on {count:,} points"
    require_memory(13 * count**2, device, work, "Use fewer points, or the linear kernel.")


def rbf_ablation(points: Tensor, bandwidth: float) -> tuple[Tensor, Tensor]:
    """Return the (N, d) scores of centered points, and which neurons must be removed for real instead."""
    ablation, scores = _Ablation(points, bandwidth), torch.ones_like(points)
    dominant = torch.zeros(points.shape[1], dtype=torch.bool, device=points.device)
    for neuron in points.any(dim=0).nonzero().flatten().tolist():  # a dead neuron's scores stay 1
        column = ablation.scores_without(points[:, neuron].contiguous())
        if column is None:
            dominant[neuron] = True
        else:
            scores[:, neuron] = column
    return scores, dominant


class Strips:
    """A symmetric matrix as strips of rows from the diagonal on. Only what is above the diagonal counts."""

    def __init__(self, count: int, device: torch.device) -> None:
        self.rows = list(spans(count, min(block_length(128 * count, device), max(1, count // 16))))
        shapes = [(rows.stop - rows.start, count - rows.start) for rows in self.rows]
        sizes = [height * width for height, width in shapes]
        self.flat = torch.empty(sum(sizes), dtype=torch.float64, device=device)
        self.strips = [part.view(shape) for part, shape in zip(self.flat.split(sizes), shapes, strict=True)]


class _Ablation:
    def __init__(self, points: Tensor, bandwidth: float) -> None:
        self._bandwidth = bandwidth
        self._distances, self._kernel, self._ablated = (Strips(len(points), points.device) for _ in range(3))
        squares = points.square().sum(dim=1)
        self._least_sigma = float(MIN_SQUARED_SIGMA * squares.max()) ** 0.5
        for rows, strip in zip(self._distances.rows, self._distances.strips, strict=True):
            strip.copy_(squared_distances(points[rows], points[rows.start :], squares[rows.start :]))
            strip.masked_fill_(torch.ones_like(strip, dtype=torch.bool).tril_(), torch.inf)  # past every median
        nothing = torch.zeros_like(squares)
        self._diagonal = self._fill_kernel(self._kernel, nothing, bandwidth * median_distance(points))
        self._lengths = self._row_dots(self._kernel, self._kernel, self._diagonal.square()).sqrt()

    def scores_without(self, removed: Tensor) -> Tensor | None:
        """None if so little of the distances is left that the subtraction cannot be trusted."""
        median = self._median_without(removed)
        if min(1, self._bandwidth) * median < self._least_sigma:
            return None
        diagonal = self._fill_kernel(self._ablated, removed, self._bandwidth * median)
        cross = self._row_dots(self._kernel, self._ablated, self._diagonal * diagonal)
        lengths = self._row_dots(self._ablated, self._ablated, diagonal.square()).sqrt()
        return (cross / self._lengths / lengths).clamp(-1, 1)

    def _distances_without(self, removed: Tensor, index: int, target: Strips) -> Tensor:
        rows, strip = target.rows[index], target.strips[index]
        torch.sub(removed[rows].unsqueeze(1), removed[rows.start :], out=strip)
        return torch.addcmul(self._distances.strips[index], strip, strip, value=-1, out=strip)

    def _median_without(self, removed: Tensor) -> float:
        for index in range(len(self._ablated.strips)):
            self._distances_without(removed, index, self._ablated)
        pairs = len(removed) * (len(removed) - 1) // 2
        lower, upper = selection.either_side_of(self._ablated.flat, pairs // 2)
        return (max(upper if pairs % 2 else lower, 0) ** 0.5 + max(upper, 0) ** 0.5) / 2

    def _fill_kernel(self, target: Strips, removed: Tensor, sigma: float) -> Tensor:
        """Fill `target` with the doubly centered kernel, and return its diagonal."""
        sums = torch.zeros_like(removed)
        for index, rows in enumerate(target.rows):
            strip = self._distances_without(removed, index, target).mul_(-0.5 / sigma**2).expm1_()
            strip[:, : len(strip)].triu_(1)
            _add_both_ways(sums, rows, strip)
        offsets = (sums - sums.mean() / 2) / len(sums)
        for rows, strip in zip(target.rows, target.strips, strict=True):
            strip.sub_(offsets[rows].unsqueeze(1)).sub_(offsets[rows.start :])
            strip[:, : len(strip)].triu_(1)
        return -2 * offsets

    @staticmethod
    def _row_dots(first: Strips, second: Strips, diagonal: Tensor) -> Tensor:
        sums = diagonal.clone()
        for rows, left, right in zip(first.rows, first.strips, second.strips, strict=True):
            _add_both_ways(sums, rows, left * right)
        return sums


def _add_both_ways(sums: Tensor, rows: slice, strip: Tensor) -> None:
    """An entry above the diagonal also stands for its mirror image, in another row."""
    sums[rows] += strip.sum(dim=1)
    sums[rows.start :] += strip.sum(dim=0)
