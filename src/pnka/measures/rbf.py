"""The RBF kernel's row products: rows of the doubly centered kernel HKH, in blocks and in float64."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures import unbiased
from pnka.measures.matrix import Rows
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.rows import Block, Form, PlacedPoints, RowLengths, RowProducts, products_of_rows, row_dots

MAX_POINTS = 50_000  # the time grows with the square of this
_WAY_OUT = "Use the linear kernel, or a smaller set of points as reference=(Y[:10000], Z[:10000])."
_DROPPED_BITS = 44  # leaves a float64's exponent and 8 bits, so each histogram bin is 0.4% wide


def require_affordable(count: int, references: int) -> None:
    require(
        max(count, references) * references <= MAX_POINTS**2,
        f"The RBF kernel takes quadratic time and is limited to {MAX_POINTS:,} x {MAX_POINTS:,} pairs, "
        f"but {count:,} points against {references:,} were given. {_WAY_OUT}",
    )


def rbf_products(y: PlacedPoints, z: PlacedPoints, form: Form, bandwidth: float) -> RowProducts:
    first, second = RbfKernel(y, bandwidth), RbfKernel(z, bandwidth)
    length = min(first.block_length, second.block_length)
    [[products]] = products_of_rows([partial(first.rows, [form])], [partial(second.rows, [form])], [form], y, length)
    return products[form]


class RbfKernel:
    """One model's kernel between its points and their reference."""

    def __init__(self, side: PlacedPoints, bandwidth: float) -> None:
        matrix = side.reference.matrix
        require_affordable(len(side.points.matrix), len(matrix))
        require_memory(16 * len(matrix) * matrix.width, matrix.device, "The RBF kernel", _WAY_OUT)
        reference = side.reference.read(torch.float64)
        self._side, self._reference = side, reference
        self._sigma = bandwidth * median_distance(reference.detach())
        self._squares = reference.square().sum(dim=1)
        self.block_length = _block_length(reference)
        # Made up front: small results kept between large temporaries would fragment the heap.
        self._means = reference.new_empty(len(reference))
        for rows in spans(len(reference), self.block_length):
            self._means[rows].copy_(self._uncentered(reference[rows]).mean(dim=1))

    def _uncentered(self, points: Tensor) -> Tensor:
        # Centering removes the 1 that expm1 leaves out, and wide kernels keep their digits.
        return squared_distances(points, self._reference, self._squares).div_(-2 * self._sigma**2).expm1_()

    def rows(self, forms: Sequence[Form], rows: Rows) -> Block:
        uncentered = self._uncentered(self._side.points.read(torch.float64, rows))
        means, noise = uncentered.mean(dim=1), uncentered.detach().norm(dim=1)
        kernel = (uncentered - (self._means - self._means.mean())).sub_(means.unsqueeze(1))
        block: Block = {}
        if "pnka" in forms:
            squares = row_dots(kernel, kernel)
            undefined = ~(squares.sqrt() > 64 * torch.finfo(torch.float64).eps * noise)
            block["pnka"] = kernel, RowLengths(squares, self._means.mean() - 2 * means, undefined, undefined)
        if "unbiased" in forms:
            offsets = unbiased.offsets_from(-2 * self._means)  # the diagonal, but for a constant
            block["unbiased"] = unbiased.u_centered(kernel, offsets, self._side.columns[rows], noise)
        return block


def median_distance(points: Tensor) -> float:
    """The exact median over distinct pairs; if that is 0, the median over the pairs that differ.

    One pass finds the histogram bins that hold the middle, and a second sorts what fell into them.
    """
    bin_count = 1 << (63 - _DROPPED_BITS)
    counts = torch.zeros(bin_count, dtype=torch.int64, device=points.device)
    for squares in _pair_squares(points):
        counts.scatter_add_(0, _bins(squares), counts.new_ones(1).expand(len(squares)))
    pairs, duplicates = int(counts.sum()), int(counts[0])
    skipped = duplicates if duplicates > pairs // 2 else 0
    ranks = torch.tensor([(skipped + pairs - 1) // 2, (skipped + pairs) // 2], device=points.device)
    low, high = torch.searchsorted(counts.cumsum(0), ranks, right=True).tolist()

    values, repeats = _pairs_in_bins(points, low, high)
    values, order = values.sort()
    passed = counts[:low].sum() + repeats[order].long().cumsum(0)
    return float(values[torch.searchsorted(passed, ranks, right=True)].sqrt().mean())


def _pairs_in_bins(points: Tensor, low: int, high: int) -> Tensor:
    """(2, n): squared distances, and how often each occurs. One store that doubles does not fragment the heap."""
    store, filled = points.new_empty(2, 1 << 16), 0
    for squares in _pair_squares(points):
        bins = _bins(squares)
        values, repeats = squares[(bins >= low) & (bins <= high)].unique(return_counts=True)
        stop = filled + len(values)
        if stop > store.shape[1]:
            store = torch.cat([store, store.new_empty(2, stop)], dim=1)
        store[0, filled:stop], store[1, filled:stop], filled = values, repeats, stop
    return store[:, :filled]


def _bins(squares: Tensor) -> Tensor:
    return squares.view(torch.int64) >> _DROPPED_BITS  # non-negative floats sort as their bits do


def _pair_squares(points: Tensor) -> Iterator[Tensor]:
    squares = points.square().sum(dim=1)
    for rows in spans(len(points), _block_length(points)):
        within = squared_distances(points[rows], points[rows], squares[rows])
        yield within[torch.ones_like(within, dtype=torch.bool).triu_(1)]
        yield squared_distances(points[rows], points[rows.stop :], squares[rows.stop :]).flatten()


def _block_length(reference: Tensor) -> int:
    # Only a wide product needs many rows to run at full speed; otherwise it pays to stay near the cache.
    return block_length(32 * max(reference.shape), reference.device, at_least=min(128, reference.shape[1]))


def squared_distances(points: Tensor, others: Tensor, other_squares: Tensor) -> Tensor:
    lengths = points.square().sum(dim=1, keepdim=True) + other_squares
    distances = torch.addmm(lengths, points, others.T, alpha=-2)
    return distances.masked_fill_(distances <= lengths.mul_(1e-14), 0)  # duplicates are at 0, not at rounding noise
