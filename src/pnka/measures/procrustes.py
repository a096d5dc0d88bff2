"""Each point's cosine with itself, once one representation is rotated onto the other."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix, give_back, paired
from pnka.measures.memory import block_length, require_memory, spans
from pnka.measures.precision import full_precision
from pnka.measures.rows import PlacedPoints, row_dots, warn_of_undefined

# The weight of a point outside the reference. It decides only the directions that the reference leaves open.
TIE_BREAKER = 1e-10


@torch.no_grad()
def aligned_cosine(Y: Any, Z: Any) -> Any:
    """The cosine of each point's two centered vectors, after the rotation that best maps Y onto Z.

    Args:
        Y: (N, ...) features, one row a point.
        Z: (N, ...) features of the same points. The narrower of the two counts as padded with zeros.

    Returns:
        (N,) cosines, of the same kind as `pnka` returns but without gradients. A point at the centroid gets NaN.
    """
    y, z = paired(Y, Z)
    scores = cosines(y, z)
    warn_of_undefined(scores.isnan(), "a point at the centroid has no direction")
    return give_back(scores, y, z)


def cosines(y: Matrix, z: Matrix, reference: np.ndarray | None = None) -> Tensor:
    """(N,) float64, for a caller that gives the warnings itself. The rotation is fitted on `reference`."""
    needed = 64 * min(max(y.width, z.width), len(y)) ** 2
    require_memory(needed, y.device, "The aligned cosine", "Pool or project the features first.")
    with full_precision(y.device):
        placements = [PlacedPoints.among(matrix, reference) for matrix in (y, z)]
        sides = [placement.points for placement in placements]
        weights = torch.where(placements[0].columns >= 0, 1, TIE_BREAKER).unsqueeze(1)
        first, second = map(_no_wider_than_long, sides)
        widths = first.matrix.width, second.matrix.width
        blocks = list(spans(len(y), block_length(16 * sum(widths), y.device, at_least=512)))
        cross = torch.zeros(widths, dtype=torch.float64, device=y.device)
        for rows in blocks:
            cross += first.read(torch.float64, rows).mul_(weights[rows]).T @ second.read(torch.float64, rows)
        left, _, right = torch.linalg.svd(cross, full_matrices=False)
        rotation = left @ right
        dots = cross.new_empty(len(y))
        for rows in blocks:
            dots[rows] = row_dots(first.read(torch.float64, rows) @ rotation, second.read(torch.float64, rows))
        return (dots / _lengths(sides[0]) / _lengths(sides[1])).clamp(-1, 1)


def _lengths(centered: Centered) -> Tensor:
    """NaN at the centroid."""
    squares = torch.empty(len(centered.matrix), dtype=torch.float64, device=centered.matrix.device)
    for rows in centered.matrix.row_spans():
        squares[rows] = centered.read(torch.float64, rows).square_().sum(dim=1)
    return torch.where(centered.is_centroid(squares, squares.mean()), torch.nan, squares.sqrt())


def _no_wider_than_long(centered: Centered) -> Centered:
    """N points span at most N dimensions, and their coordinates in those have the same lengths and angles."""
    matrix = centered.matrix
    if matrix.width <= len(matrix):
        return centered
    kernel: Tensor = torch.zeros(len(matrix), len(matrix), dtype=torch.float64, device=matrix.device)
    for columns in spans(matrix.width, block_length(16 * len(matrix), matrix.device, at_least=128)):
        block = centered.read(torch.float64, columns=columns)
        kernel += block @ block.T
    values, vectors = torch.linalg.eigh(kernel)
    coordinates = Centered.of(Matrix.of(vectors * values.clamp(min=0).sqrt(), matrix.name))
    return replace(coordinates, mean=torch.zeros_like(coordinates.mean), scales=False)
