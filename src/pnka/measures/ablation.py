"""PNKA between a layer and the same layer without one neuron, for every neuron at once."""

from typing import Any

import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.alignment import require_kernel, row_products
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix, require_paired
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.precision import full_precision
from pnka.measures.products import Gram
from pnka.measures.rbf import median_distance, squared_distances
from pnka.measures.rows import warn_of_undefined

# Below this share of a kernel row's squared length, the closed form's subtraction has lost too many digits.
MIN_REMAINDER = 1e-5
MAX_WORK = 250_000_000_000  # points^2 x neurons, for the RBF kernel; 10,000 points with 2,048 neurons are within it
# Distances are rounded relative to the longest point. Far below that, a subtraction has lost too many digits.
MIN_SQUARED_SIGMA = 1e-6


def neuron_ablation(Y: Any, *, kernel: str = "linear", bandwidth: float = 1.0) -> Any:
    """Score each point between a layer and the same layer without one neuron, for every neuron.

    Args:
        Y: (N, ...) features, one row a point. Further dimensions are flattened into d neurons.
        kernel: "linear", which takes two matrix products, or "rbf", which takes N^2 d time and has no gradients.
        bandwidth: The RBF kernel's sigma, as a multiple of the median distance, which each removal changes.

    Returns:
        (N, d) scores: column j is `pnka(Y, Y without column j)`. They are float64 because they lie within about
        1e-5 of 1. A score is NaN, with a warning, where the point is at the centroid with or without the neuron.

    Raises:
        InputError: As `pnka` does, for a single neuron, and for more than 2.5e11 N^2 d with the RBF kernel.
    """
    require_kernel(kernel, bandwidth)
    y = Matrix.of(Y, "Y")
    require_paired(y, y)
    require(y.width >= 2, "Y has one neuron, and removing it would leave nothing to compare")
    require_memory(32 * len(y) * y.width, y.device, "Ablating every neuron", "Use fewer points.")
    if kernel == "rbf":
        _require_affordable(len(y), y.width, y.device)
    with full_precision(y.device), torch.set_grad_enabled(torch.is_grad_enabled() and kernel == "linear"):
        centered = Centered.of(y).checked()
        points = centered.read(torch.float64)
        scores, dominant = _closed_form(centered, points) if kernel == "linear" else _with_rbf(points, bandwidth)
        for neuron in dominant.nonzero().flatten().tolist():
            scores[:, neuron] = _by_removal(y, neuron, kernel, bandwidth)
    warn_of_undefined(scores.isnan().any(dim=1), "a point at the centroid, with or without a neuron, has no direction")
    return y.give_back(scores)


def _closed_form(centered: Centered, points: Tensor) -> tuple[Tensor, Tensor]:
    """Return the scores, and which neurons carry so much of some point that their column is inaccurate."""
    count, width = points.shape
    gram = None
    if width <= count:
        symmetric = Gram(width, points.device)
        symmetric.add(points)
        gram = symmetric.total()
    energy = points.square().sum(dim=0) if gram is None else gram.diagonal()
    mean_square = energy.sum() / count
    scores = torch.empty_like(points)
    dominant = torch.zeros_like(energy, dtype=torch.bool)
    for rows in spans(count, block_length(64 * width, points.device)):  # eight float64 temporaries
        block = points[rows]
        terms = block * (block @ gram if gram is not None else (block @ points.T) @ points)  # Y_ij P_ij
        squares = block.square()
        at_centroid = centered.is_centroid(squares.sum(dim=1, keepdim=True), mean_square)
        whole = torch.where(at_centroid, torch.nan, terms.sum(dim=1, keepdim=True))  # n_i
        shared = whole - terms
        remainder = torch.addcmul(shared - terms, squares, energy)
        scores[rows].copy_((shared * (whole * remainder).rsqrt()).clamp(-1, 1))
        dominant |= (remainder < MIN_REMAINDER * whole).any(dim=0)
    return scores, dominant


def _by_removal(y: Matrix, neuron: int, kernel: str, bandwidth: float) -> Tensor | float:
    whole = y.read().double()
    rest = torch.cat([whole[:, :neuron], whole[:, neuron + 1 :]], dim=1)
    if (rest == rest[0]).all():
        return torch.nan
    return row_products(whole, rest, kernel, bandwidth)[2].cosines()


def _require_affordable(count: int, width: int, device: torch.device) -> None:
    most = int((MAX_WORK / width) ** 0.5)
    require(
        count <= most,
        f"With the RBF kernel every neuron needs a pass over all pairs of points, so {width:,} neurons allow "
        f"{most:,} points, but {count:,} were given. Use fewer points, or the linear kernel.",
    )
    work = f"Ablating neurons with the RBF kernel on {count:,} points"
    require_memory(13 * count**2, device, work, "Use fewer points, or the linear kernel.")


def _with_rbf(points: Tensor, bandwidth: float) -> tuple[Tensor, Tensor]:
    """Return the (N, d) scores of centered points, and which neurons must be removed for real instead."""
    ablation, scores = _RbfAblation(points, bandwidth), torch.ones_like(points)
    dominant = torch.zeros(points.shape[1], dtype=torch.bool, device=points.device)
    for neuron in points.any(dim=0).nonzero().flatten().tolist():  # a dead neuron's scores stay 1
        column = ablation.scores_without(points[:, neuron].contiguous())
        if column is None:
            dominant[neuron] = True
        else:
            scores[:, neuron] = column
    return scores, dominant


class _Strips:
    """A symmetric matrix as strips of rows from the diagonal on. Only what is above the diagonal counts."""

    def __init__(self, count: int, device: torch.device) -> None:
        self.rows = list(spans(count, min(block_length(128 * count, device), max(1, count // 16))))
        shapes = [(rows.stop - rows.start, count - rows.start) for rows in self.rows]
        sizes = [height * width for height, width in shapes]
        self.flat = torch.empty(sum(sizes), dtype=torch.float64, device=device)
        self.strips = [part.view(shape) for part, shape in zip(self.flat.split(sizes), shapes, strict=True)]


class _RbfAblation:
    """A neuron's share of a squared distance is (y_i - y_k)^2, so distances are multiplied out only once.

    Each neuron then subtracts its share. Kernels are symmetric, so each pair of points is held once.
    """

    def __init__(self, points: Tensor, bandwidth: float) -> None:
        self._bandwidth = bandwidth
        self._distances, self._kernel, self._ablated = (_Strips(len(points), points.device) for _ in range(3))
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

    def _distances_without(self, removed: Tensor, index: int, target: _Strips) -> Tensor:
        rows, strip = target.rows[index], target.strips[index]
        torch.sub(removed[rows].unsqueeze(1), removed[rows.start :], out=strip)
        return torch.addcmul(self._distances.strips[index], strip, strip, value=-1, out=strip)

    def _median_without(self, removed: Tensor) -> float:
        for index in range(len(self._ablated.strips)):
            self._distances_without(removed, index, self._ablated)
        pairs = len(removed) * (len(removed) - 1) // 2
        lower, upper = _either_side_of(self._ablated.flat, pairs // 2)
        return (max(upper if pairs % 2 else lower, 0) ** 0.5 + max(upper, 0) ** 0.5) / 2

    def _fill_kernel(self, target: _Strips, removed: Tensor, sigma: float) -> Tensor:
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
    def _row_dots(first: _Strips, second: _Strips, diagonal: Tensor) -> Tensor:
        sums = diagonal.clone()
        for rows, left, right in zip(first.rows, first.strips, second.strips, strict=True):
            _add_both_ways(sums, rows, left * right)
        return sums


def _add_both_ways(sums: Tensor, rows: slice, strip: Tensor) -> None:
    """An entry above the diagonal also stands for its mirror image, in another row."""
    sums[rows] += strip.sum(dim=1)
    sums[rows.start :] += strip.sum(dim=0)


def _either_side_of(values: Tensor, rank: int) -> tuple[float, float]:
    """What sorting would put at `rank` - 1 and at `rank`. `values` may be left in another order."""
    if values.device.type != "cpu":
        lower, upper = values.sort().values[rank - 1 : rank + 1].tolist()
        return lower, upper
    array = values.numpy()
    array.partition(rank)
    return float(array[:rank].max()), float(array[rank])
