"""The top directions of a linear kernel, whether they hide the others, and what lies beyond them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix
from pnka.measures.memory import block_length, spans
from pnka.measures.rows import PlacedPoints

FEW = 8  # the nine directions that tell ten classes apart are ordinary
TRACKED = 16
HIDING = 9  # one direction hides the others if it holds this many times as much as they do together
MANY = 100  # fewer others, as among logits, hide less, and are counted as if they were this many
FINEST = 1e-6  # the relative error of features that were computed in float32, or printed


class Spectrum(NamedTuple):
    directions: Tensor  # (tracked, d) orthonormal, the top ones first
    shares: list[float]  # of the kernel's squared norm, which is the sum of its squared eigenvalues
    rank: int  # the most that the shape allows

    @classmethod
    def of(cls, centered: Centered, squares: Tensor) -> "Spectrum":
        """Two steps of subspace iteration, from the points whose kernel rows have the largest `squares`.

        The shares are lower bounds, and are tight when they are large, which is when they matter.
        """
        matrix = centered.matrix
        longest = squares.topk(min(TRACKED, len(matrix), matrix.width)).indices.cpu().numpy()
        start = centered.applied_to(matrix.select(longest)).read(matrix.dtype)
        _, values, directions = torch.linalg.svd(_iterated(centered, start, 2).double(), full_matrices=False)
        shares = (values.square() / squares.sum()).clamp(max=1).tolist()
        return cls(directions, shares, min(len(matrix) - 1, matrix.width))

    @property
    def few(self) -> int:
        """How many directions can dominate."""
        return min(FEW, (self.rank + 2) // 4)

    def dominant(self, at_most: int) -> int:
        """The fewest directions that, on average, each hide all the others. 0 if no few do."""
        for count in range(1, min(at_most, self.few) + 1):
            held = sum(self.shares[:count])
            if held / count >= HIDING * (1 - held) * max(1, MANY / (self.rank - count)):
                return count
        return 0


def _iterated(centered: Centered, image: Tensor, steps: int) -> Tensor:
    """In each step, the rows are made orthonormal and multiplied with Y'Y."""
    matrix = centered.matrix
    for _ in range(steps):
        basis, image = torch.linalg.qr(image.T).Q, torch.zeros_like(image)
        for rows in spans(len(matrix), block_length(32 * matrix.width, matrix.device, at_least=32)):
            block = centered.read(image.dtype, rows)
            image.addmm_((block @ basis).T, block)
    return image


def without_top(side: PlacedPoints, spectrum: Spectrum, count: int) -> Matrix | None:
    """The centered points without the reference's top `count` directions, or None if only rounding is left."""
    if count >= spectrum.rank:
        return None
    # What is left may be a millionth of what is removed, so the directions are refined, and in float64.
    basis = torch.linalg.svd(_iterated(side.reference, spectrum.directions, 3), full_matrices=False).Vh[:count]
    points, earlier = side.points, side.points.matrix.source
    if isinstance(earlier, _Remainder):
        points, basis = earlier.points, torch.linalg.qr(torch.cat([earlier.basis, basis]).T).Q.T
    matrix, offset = points.matrix, points.mean * points.scale * (points.spread > 0)
    # Each value was rounded in proportion to its own size. This much of its error lies beyond the directions.
    exposed = (1 - basis.square().sum(dim=0)).clamp(min=torch.finfo(torch.float64).eps).sqrt()
    amounts, (left, sizes) = basis.new_empty(len(matrix), len(basis)), basis.new_empty(2, len(matrix))
    for rows in matrix.row_spans():
        block = points.read(torch.float64, rows)
        amounts[rows] = block @ basis.T
        left[rows], sizes[rows] = (block - amounts[rows] @ basis).norm(dim=1), ((block + offset) * exposed).norm(dim=1)
    rounding = (sizes + sizes.median()) * max(FINEST, matrix.epsilon / 4)
    if (left / rounding).nan_to_num().square().mean() <= 1:  # row by row: one huge row must not excuse the others
        return None
    return Matrix(matrix.name, _Remainder(points, amounts, basis), matrix.device)


@dataclass(frozen=True, eq=False)
class _Remainder:
    """An array whose blocks are worked out as they are read."""

    points: Centered
    amounts: Tensor  # (N, count)
    basis: Tensor  # (count, d)
    ndim = 2

    def __len__(self) -> int:
        return len(self.amounts)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.basis.shape[1]

    @property
    def dtype(self) -> torch.dtype:
        return self.points.matrix.dtype

    def __getitem__(self, index: Any) -> Tensor:
        rows, columns = index
        block = self.points.read(torch.float64, rows, columns)
        return block.addmm_(self.amounts[rows], self.basis[:, columns], alpha=-1)
