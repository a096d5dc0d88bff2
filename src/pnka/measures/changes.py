"""The difference L - K of the two centered kernels, split exactly: into axes, and for each point into pulls.

Axes say what changed, and pulls say why a point's score is low. docs/mathematics.md derives both.
"""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.centering import Centered
from pnka.measures.linear import whole_kernels
from pnka.measures.memory import block_length, spans
from pnka.measures.pair import Pair
from pnka.measures.precision import full_precision
from pnka.measures.products import matmul
from pnka.measures.side import Side

SAMPLED_POINTS = 50_000  # axes are found among at most this many
SMALL_CHANGE = 0.02  # of |L - K|^2. Below it, float32 would give the shares to less than 1e-5.
NO_CHANGE = 1e-12  # the rounding of float32 features gives less
SPARE_VECTORS = 5  # beside the wanted ones, which makes the search converge in fewer passes
MAX_PASSES = 40
TOLERANCE = 1e-4  # of an eigenvector's residual, beside the largest eigenvalue


class Axes(NamedTuple):
    """The k largest parts of the change. There are none if the geometry is the same."""

    shares: np.ndarray  # (k,) of the whole change, 2 (1 - CKA)
    stronger_in_b: np.ndarray  # (k,) whether B draws the contrast more strongly than A does
    positions: np.ndarray  # (N, k) with mean 0 and deviation 1, and the longer tail on the high side
    is_exact: bool  # False if the axes are those of a sample of the points


@torch.no_grad()
def axes_of(pair: Pair, count: int = 3) -> Axes:
    """The top eigenvectors of L - K, with each kernel at a norm of 1. They describe all points, whatever the reference.

    Args:
        count: How many axes, at most.
    """
    require(isinstance(count, Integral) and count >= 1, f"The number of axes must be 1 or more, not {count!r}")
    require(pair.kernel == "linear", 'Axes split the linear kernel. Compare with kernel="linear" to get them.')
    is_exact = len(pair) <= SAMPLED_POINTS
    if not is_exact:
        pair = pair.among(np.sort(np.random.default_rng(0).choice(len(pair), SAMPLED_POINTS, replace=False)))
    elif pair.reference is not None:
        pair = pair.among(None)
    with full_precision(pair.a.device):
        difference = _Difference(pair)
        if difference.squared_norm < NO_CHANGE:
            return Axes(np.zeros(0), np.zeros(0, bool), np.zeros((len(pair), 0)), is_exact)
        values, vectors = _top_eigenvectors(difference.times, difference.start(count + SPARE_VECTORS), count)
        is_there = values.square() > NO_CHANGE * difference.squared_norm + NO_CHANGE / 100
        values, vectors = values[is_there], vectors[:, is_there]
        if not is_exact:
            vectors = difference.times(vectors, for_all_points=True) / values
    positions = vectors.cpu().numpy()
    positions = (positions - positions.mean(axis=0)) / positions.std(axis=0)
    positions *= np.where((positions**3).sum(axis=0) < 0, -1, 1)
    eigenvalues = values.cpu().numpy()
    return Axes((eigenvalues**2 / difference.squared_norm).clip(max=1), eigenvalues > 0, positions, is_exact)


class _Difference:
    """L - K among the reference points. It is never formed: K v = Y (Y'v) takes two passes over the features."""

    def __init__(self, pair: Pair) -> None:
        self._sides = [side.placement for side in pair.sides]
        own = [side._replace(points=side.reference) for side in self._sides]
        for self._dtype in (torch.promote_types(pair.a.dtype, pair.b.dtype), torch.float64):
            product, norm_a, norm_b = (float(value) for value in whole_kernels(own[0], own[1], self._dtype))
            self.squared_norm = 2 * (1 - product / norm_a / norm_b)
            if self._dtype == torch.float64 or self.squared_norm > SMALL_CHANGE:
                break
        self._weights = -1 / norm_a, 1 / norm_b

    def start(self, count: int) -> Tensor:
        """Seeded random vectors."""
        matrix = self._sides[0].reference.matrix
        return torch.from_numpy(np.random.default_rng(0).normal(size=(len(matrix), count))).to(matrix.device)

    def times(self, vectors: Tensor, for_all_points: bool = False) -> Tensor:
        parts = []
        for side, weight in zip(self._sides, self._weights, strict=True):
            sums = _weighted_sums(side.reference, vectors, self._dtype)
            parts.append(_multiplied(side.points if for_all_points else side.reference, weight * sums, self._dtype))
        return parts[0] + parts[1]


def _weighted_sums(points: Centered, weights: Tensor, dtype: torch.dtype) -> Tensor:
    """(columns of `weights`, d): W'Y, in float64."""
    sums = weights.new_zeros(weights.shape[1], points.matrix.width)
    for rows in points.matrix.row_spans():
        sums += weights[rows].to(dtype).T @ points.read(dtype, rows)
    return sums


def _multiplied(points: Centered, vectors: Tensor, dtype: torch.dtype) -> Tensor:
    """(N, vectors): each point's product with each of some (vectors, d), in float64."""
    products, vectors = vectors.new_empty(len(points.matrix), len(vectors)), vectors.to(dtype)
    for rows in points.matrix.row_spans():
        products[rows] = points.read(dtype, rows) @ vectors.T
    return products


def _top_eigenvectors(times: Callable[[Tensor], Tensor], start: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Block Lanczos: the `count` eigenvalues of a symmetric matrix that are largest in size, and their vectors."""
    size = len(start)
    basis = start.new_empty(min(size, MAX_PASSES * start.shape[1]), size)  # orthonormal rows
    projected = start.new_zeros(len(basis), len(basis))  # the matrix in that basis; its lower triangle is filled
    block, filled = torch.linalg.qr(start).Q, 0
    while True:
        new = slice(filled, filled + block.shape[1])
        basis[new], filled = block.T, new.stop
        image = times(block)
        known = basis[:filled]
        projected[new, :filled] = (known @ image).T
        values, weights = torch.linalg.eigh(projected[:filled, :filled])
        top = values.abs().argsort(descending=True, stable=True)[:count]
        # Only the image of the newest block reaches outside the basis, so it alone gives the residuals.
        outside = image - known.T @ projected[new, :filled].T
        residuals = (outside @ weights[new][:, top]).norm(dim=0)
        has_converged = filled > new.stop - new.start and residuals.max() <= TOLERANCE * values.abs().max()
        if has_converged or filled == len(basis):
            return values[top], known.T @ weights[:, top]
        block = _orthonormal_to(known, outside)[:, : len(basis) - filled]


def _orthonormal_to(basis: Tensor, block: Tensor) -> Tensor:
    """Twice, since a column that was only rounding is far from orthogonal once it has length 1."""
    block = torch.linalg.svd(block, full_matrices=False).U  # the longest directions first
    for _ in range(2):
        block = torch.linalg.qr(block - basis.T @ (basis @ block)).Q
    return block


class StrongestPulls(NamedTuple):
    """Each is (points, count), the strongest first. Past the last of a sign, the row is -1 and the pull NaN."""

    toward: np.ndarray  # the rows that each point moved toward
    toward_pulls: np.ndarray
    away: np.ndarray
    away_pulls: np.ndarray


@torch.no_grad()
def pulls_on(pair: Pair, row: int) -> np.ndarray:
    """(N,) l_j - k_j, with k and l the point's two kernel rows at length 1. Half their sum of squares is 1 - PNKA.

    A pull is positive if the point moved toward j. It is NaN outside the reference, and for a point without a score.
    """
    pulls = np.full(len(pair), np.nan)
    with full_precision(pair.a.device):
        for columns, block in _pull_blocks(pair, np.array([row]), torch.float64):
            pulls[pair.reference_rows[columns]] = block[0].cpu().numpy()
    return pulls


@torch.no_grad()
def group_pulls(pair: Pair, codes: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """(rows, groups): the mean pull of each group's reference points, or NaN if it has none.

    Args:
        codes: (N,) group numbers from 0, or -1 for a point in no group.
        rows: The points that are pulled. By default, all.
    """
    rows = np.arange(len(pair)) if rows is None else np.asarray(rows)
    groups = int(codes.max()) + 1
    of_reference = codes[pair.reference_rows]
    sizes = np.bincount(of_reference + 1, minlength=groups + 1)[1:]
    targets = torch.from_numpy(of_reference.astype(np.int64) + 1).to(pair.a.device)  # 0 collects those in no group
    pulls = np.zeros((len(rows), groups))
    with full_precision(pair.a.device):
        for side, scales in zip(pair.sides, _scales(pair), strict=True):
            for span, sums in _kernel_sums(side, rows, targets, groups + 1):
                pulls[span] += (sums[:, 1:] * scales[rows[span]].unsqueeze(1)).cpu().numpy()
    return pulls / np.where(sizes > 0, sizes, np.nan)


def _kernel_sums(side: Side, rows: np.ndarray, targets: Tensor, groups: int) -> Iterator[tuple[slice, Tensor]]:
    """Blocks of (rows, groups): each kernel row, added up by the group that `targets` gives each reference point."""
    points, reference, _ = side.placement
    if side.kernel == "rbf":
        for span in spans(len(rows), block_length(64 * len(targets), targets.device)):
            block = side.kernel_block(rows[span])
            yield span, block.new_zeros(len(block), groups).index_add_(1, targets, block)
        return
    sums = points.mean.new_zeros(groups, points.matrix.width)
    for span in reference.matrix.row_spans():
        sums.index_add_(0, targets[span], reference.read(torch.float64, span))
    for span in spans(len(rows), block_length(32 * (points.matrix.width + groups), targets.device)):
        yield span, points.read(torch.float64, rows[span]) @ sums.T


@torch.no_grad()
def strongest_pulls(pair: Pair, rows: np.ndarray, count: int = 5) -> StrongestPulls:
    """For each of `rows`, the `count` points that it moved most toward, and most away from.

    Its own unit is left out, and so are copies of other rows. The time is that of rows x N x d multiplications.
    """
    with full_precision(pair.a.device):
        batches = np.array_split(rows, 1 + len(rows) // block_length(16 * max(1024, pair.a.width), pair.a.device))
        found = [_strongest_pulls(pair, batch, count) for batch in batches]
    pulls, others = (torch.cat(parts, dim=1).cpu().numpy() for parts in zip(*found, strict=True))
    others, pulls = np.where(pulls > 0, others, -1), np.where(pulls > 0, pulls, np.nan)
    return StrongestPulls(others[0], pulls[0], others[1], -pulls[1])


def _strongest_pulls(pair: Pair, rows: np.ndarray, count: int) -> tuple[Tensor, Tensor]:
    """Each (2, rows, count): the largest pulls and the largest of their negatives, and whose they are."""
    device, reference, units = pair.a.device, pair.reference_rows, pair.units
    dtype = torch.float64 if pair.products.fragile.any() else torch.promote_types(pair.a.dtype, pair.b.dtype)
    is_copy = np.ones(len(reference), bool)
    is_copy[np.unique(units.originals[reference], return_index=True)[1]] = False
    best = torch.zeros(2, len(rows), count, dtype=torch.float64, device=device)
    whose = torch.zeros_like(best, dtype=torch.int64)
    for columns, block in _pull_blocks(pair, rows, dtype):
        is_left_out = (units.codes[rows, None] == units.codes[reference[columns]]) | is_copy[columns]
        block.nan_to_num_().masked_fill_(torch.from_numpy(is_left_out).to(device), 0)
        toward, away = (block.topk(min(count, block.shape[1]), largest=largest) for largest in (True, False))
        others = torch.from_numpy(reference[columns]).to(device)[torch.stack([toward.indices, away.indices])]
        best, places = torch.cat([best, torch.stack([toward.values, -away.values])], dim=2).topk(count)
        whose = torch.cat([whose, others], dim=2).gather(2, places)
    return best, whose


def _pull_blocks(pair: Pair, rows: np.ndarray, dtype: torch.dtype) -> Iterator[tuple[slice, Tensor]]:
    """The pulls on some points, for one span of the reference after another."""
    first, second = pair.sides
    scale_a, scale_b = (scales[rows].unsqueeze(1) for scales in _scales(pair))
    references = len(pair.reference_rows)
    if pair.kernel == "rbf":
        yield slice(0, references), first.kernel_block(rows) * scale_a + second.kernel_block(rows) * scale_b
        return
    a = (first.placement.points.read(torch.float64, rows) * scale_a).to(dtype)
    b = (second.placement.points.read(torch.float64, rows) * scale_b).to(dtype)
    for columns in spans(references, block_length(8 * max(len(rows), pair.a.width, pair.b.width), pair.a.device)):
        block = matmul(a, first.placement.reference.read(dtype, columns).T)
        yield columns, block.add_(matmul(b, second.placement.reference.read(dtype, columns).T))


def _scales(pair: Pair) -> tuple[Tensor, Tensor]:
    """(N,) -1 / |K_i| and 1 / |L_i|, which turn the two rows into the terms of a pull. NaN without a score."""
    products = pair.products
    first, second = (torch.where(products.undefined, torch.nan, side.squares.rsqrt()) for side in products[1:])
    return -first, second
