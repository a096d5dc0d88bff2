"""How much of a linear kernel comes from one direction, or from a few features."""

from typing import NamedTuple

import torch

from pnka.measures.centering import Centered
from pnka.measures.memory import block_length, spans
from pnka.measures.rows import RowLengths

DIRECTIONS_TRACKED = 16
FEW_FEATURES = 8


class Dominance(NamedTuple):
    """Shares of the kernel's squared norm, which is the sum of its squared eigenvalues."""

    direction: float  # the top eigenvalue's
    features: list[float]  # that of the largest feature by itself, of the largest two, and so on


def dominance(centered: Centered, lengths: RowLengths) -> Dominance:
    """Two steps of subspace iteration, from the points whose kernel rows are longest.

    The share of the top direction is a lower bound, and is tight when it is large, which is when it matters.
    """
    matrix = centered.matrix
    longest = lengths.squares.topk(min(DIRECTIONS_TRACKED, len(matrix), matrix.width)).indices.cpu().numpy()
    image = centered.applied_to(matrix.select(longest)).read(matrix.dtype)
    energies = torch.zeros(matrix.width, dtype=torch.float64, device=matrix.device)
    for step in range(2):
        basis, image = torch.linalg.qr(image.T).Q, torch.zeros_like(image)
        for rows in spans(len(matrix), block_length(32 * matrix.width, matrix.device, at_least=32)):
            block = centered.read(matrix.dtype, rows)
            image.addmm_((block @ basis).T, block)
            if step == 0:
                energies += block.square_().sum(dim=0)
    total, image = lengths.squares.sum(), image.double()
    direction = torch.linalg.eigvalsh(image @ image.T)[-1] / total
    features = energies.topk(min(FEW_FEATURES, matrix.width)).values.square().cumsum(0) / total
    return Dominance(min(1.0, direction.item()), features.clamp(max=1).tolist())
