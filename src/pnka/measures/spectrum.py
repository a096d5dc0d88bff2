"""The top directions of a linear kernel, whether they hide the others, and what lies beyond them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.measures.centering import Centered
from pnka.measures.linear import gram_spans, multiplied_out
from pnka.measures.matrix import ALL, Matrix
from pnka.measures.memory import block_length, spans
from pnka.measures.products import Gram, for_column_products
from pnka.measures.rows import ACCURACY, PlacedPoints

HIDING = 9  # so many times as much of the kernel leaves the rest a tenth of the score
MANY = 100  # fewer others, as among logits, hide less, and are counted as if they were this many
TAIL = 32  # the last few directions of any layer may be all but unused, and a gap before them hides nothing
SAMPLED_POINTS = 1024  # if there are more points and more features, the spectrum is that of a sample
FINEST = 1e-6  # the relative error of features that were computed in float32, or printed
RESOLUTION = {torch.float32: 1e-6, torch.float64: 1e-13}  # of an eigenvalue, beside the largest


class Spectrum(NamedTuple):
    shares: np.ndarray  # each direction's share of the kernel's squared norm, the largest first

    @classmethod
    def of(cls, centered: Centered) -> "Spectrum":
        sample = _sample_of(centered)
        rank = _rank_of(sample)
        for dtype in (sample.matrix.dtype, torch.float64):
            values = torch.linalg.eigvalsh(_smaller_product(sample, dtype)).flip(0)[:rank].cpu().numpy()
            values = (values / values[0]).clip(RESOLUTION[dtype])
            if dtype == torch.float64 or values[_most_dominant(rank)] > RESOLUTION[dtype]:
                break
        return cls(values**2 / (values @ values))

    @property
    def rank(self) -> int:
        """How many directions the shape allows."""
        return len(self.shares)

    def share_of_top(self, count: int) -> float:
        return min(1.0, float(self.shares[:count].sum()))

    @property
    def first_gap(self) -> int:
        """The fewest directions that each hide any other, and together hide all the others. 0 if there are none."""
        counts = np.arange(1, _most_dominant(self.rank) + 1)
        is_gap = self.shares[counts - 1] >= HIDING * self.shares[counts]
        held = self.shares.cumsum()[counts - 1]
        rest = (1 - held) * np.maximum(1, MANY / (self.rank - counts))
        # Weight decay leaves dead units behind a long, smooth decline. What no score can see hides nothing.
        is_in_sight = (counts <= TAIL) | (self.shares[counts - 1] >= ACCURACY)
        found = counts[is_gap & is_in_sight & (held >= HIDING * rest)]
        return int(found[0]) if len(found) else 0


def _most_dominant(rank: int) -> int:
    """They must leave as many directions as they are, or more than a tail."""
    return max(rank // 2, rank - TAIL)


def _sample_of(centered: Centered) -> Centered:
    matrix = centered.matrix
    if min(len(matrix), matrix.width) <= SAMPLED_POINTS:
        return centered
    rows = np.random.default_rng(0).choice(len(matrix), SAMPLED_POINTS, replace=False)
    return centered.applied_to(matrix.select(np.sort(rows)))


def _rank_of(centered: Centered) -> int:
    source = centered.matrix.source
    removed = len(source.basis) if isinstance(source, _Remainder) else 0
    varying_columns = int((centered.spread > 0).sum())
    return max(1, min(len(centered.matrix) - 1, varying_columns) - removed)


def _smaller_product(centered: Centered, dtype: torch.dtype) -> Tensor:
    """Y'Y or YY', which have the same eigenvalues."""
    matrix = centered.matrix
    if len(matrix) < matrix.width:
        return multiplied_out(centered, centered, slice(0, len(matrix)), dtype)[0]
    if dtype in centered.grams:
        return centered.grams[dtype].total()
    gram = Gram(matrix.width, matrix.device)
    for rows in gram_spans(centered):
        gram.add(for_column_products(centered.read(dtype, rows)))
    return gram.total()


def _top_directions(centered: Centered, count: int) -> Tensor:
    """(count, d) orthonormal, the top one first. What is left may be a millionth of them, so they are in float64."""
    sample = _sample_of(centered)
    vectors = torch.linalg.eigh(_smaller_product(sample, torch.float64)).eigenvectors[:, -count:].T
    if len(sample.matrix) >= sample.matrix.width:
        return vectors.flip(0)
    # These are weights of the points. Each step of subspace iteration then brings the directions closer to all points'.
    image = vectors.new_zeros(count, sample.matrix.width)
    for rows in _spans(sample):
        image += vectors[:, rows] @ sample.read(torch.float64, rows)
    for _ in range(0 if sample is centered else 3):
        basis, image = torch.linalg.qr(image.T).Q, torch.zeros_like(image)
        for rows in _spans(centered):
            block = centered.read(torch.float64, rows)
            image.addmm_((block @ basis).T, block)
    return torch.linalg.svd(image, full_matrices=False).Vh


def _spans(centered: Centered) -> list[slice]:
    matrix = centered.matrix
    return list(spans(len(matrix), block_length(32 * matrix.width, matrix.device, at_least=32)))


@torch.no_grad()
def share_between_classes(side: PlacedPoints, count: int, classes: np.ndarray) -> float:
    """How much of what the top `count` directions hold of the kernel is the difference between classes.

    Args:
        classes: (N,) numbers from 0, or -1 for a point without a class.

    Returns:
        1 if the classes explain the directions wholly, and about 0 if they do no better than random classes would.
    """
    known = np.flatnonzero(classes >= 0)
    _, codes, sizes = np.unique(classes[known], return_inverse=True, return_counts=True)
    if len(sizes) == len(known):
        return 0.0
    basis = _top_directions(side.reference, count)
    sums, squares = np.zeros((len(sizes), len(basis))), np.zeros(len(basis))
    for span in spans(len(known), _spans(side.points)[0].stop):
        positions = (side.points.read(torch.float64, known[span]) @ basis.T).cpu().numpy()
        np.add.at(sums, codes[span], positions)
        squares += np.square(positions).sum(axis=0)
    total = squares - sums.sum(axis=0) ** 2 / len(known)
    within = squares - (sums**2 / sizes[:, None]).sum(axis=0)
    # A direction weighs with its squared variance, as in the kernel. Each class mean takes one degree of freedom.
    unexplained = (within @ total) / (total @ total) * (len(known) - 1) / (len(known) - len(sizes))
    return float(1 - unexplained)


def without_top(side: PlacedPoints, count: int) -> Matrix | None:
    """The centered points without the reference's top `count` directions, or None if only rounding is left."""
    points, basis = side.points, _top_directions(side.reference, count)
    earlier = points.matrix.source
    if isinstance(earlier, _Remainder):
        points = earlier.points
        basis = torch.linalg.qr(torch.cat([earlier.basis, basis]).T).Q.T
    remainder = _Remainder(points, basis)
    return None if _is_rounding(remainder) else Matrix(points.matrix.name, remainder, points.matrix.device)


def _is_rounding(remainder: "_Remainder") -> bool:
    """Each value was rounded in proportion to its own size, and some of that error lies beyond the directions."""
    points, basis = remainder.points, remainder.basis
    mean = points.mean * points.scale * (points.spread > 0)
    beyond_basis = 1 - basis.square().sum(dim=0)  # for each column, the share of its error that is not removed
    exposed = beyond_basis.clamp(min=torch.finfo(torch.float64).eps).sqrt()
    lengths, sizes = basis.new_empty(2, len(remainder))
    for rows in points.matrix.row_spans():
        lengths[rows] = remainder[rows, ALL].norm(dim=1)
        sizes[rows] = ((points.read(torch.float64, rows) + mean) * exposed).norm(dim=1)
    rounding = (sizes + sizes.median()) * max(FINEST, points.matrix.epsilon / 4)
    # Row by row: one huge row must not excuse the others.
    return bool((lengths / rounding).nan_to_num().square().mean() <= 1)


@dataclass(frozen=True, eq=False)
class _Remainder:
    """An array whose blocks are worked out as they are read."""

    points: Centered
    basis: Tensor  # (count, d)
    ndim = 2

    def __len__(self) -> int:
        return len(self.points.matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.basis.shape[1]

    @property
    def dtype(self) -> torch.dtype:
        return self.points.matrix.dtype

    def __getitem__(self, index: Any) -> Tensor:
        rows, columns = index
        block = self.points.read(torch.float64, rows, columns)
        has_whole_rows = block.shape[1] == self.shape[1]
        amounts = block @ self.basis.T if has_whole_rows else self._amounts[rows]
        return block.addmm_(amounts, self.basis[:, columns], alpha=-1)

    @cached_property
    def _amounts(self) -> Tensor:
        """(N, count). Only wide features are read in blocks of columns, and their points are few."""
        return torch.cat([self.points.read(torch.float64, rows) @ self.basis.T for rows in _spans(self.points)])
