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
from pnka.measures.rbf_ablation import rbf_ablation, require_affordable_ablation
from pnka.measures.rows import warn_of_undefined
from pnka.measures.symmetric import Gram

# Below this share of a kernel row's squared length, the closed form's subtraction has lost too many digits.
MIN_REMAINDER = 1e-5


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
        require_affordable_ablation(len(y), y.width, y.device)
    with full_precision(y.device), torch.set_grad_enabled(torch.is_grad_enabled() and kernel == "linear"):
        centered = Centered.of(y).checked()
        points = centered.read(torch.float64)
        scores, dominant = closed_form(centered, points) if kernel == "linear" else rbf_ablation(points, bandwidth)
        for neuron in dominant.nonzero().flatten().tolist():
            scores[:, neuron] = _by_removal(y, neuron, kernel, bandwidth)
    warn_of_undefined(scores.isnan().any(dim=1), "a point at the centroid, with or without a neuron, has no direction")
    return y.give_back(scores)


def closed_form(centered: Centered, points: Tensor) -> tuple[Tensor, Tensor]:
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
