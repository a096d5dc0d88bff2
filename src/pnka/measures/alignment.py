"""PNKA and CKA."""

import math
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require, require_choice
from pnka.measures.linear import linear_alignment, linear_products
from pnka.measures.matrix import Matrix, give_back, on_one_device, paired, require_paired
from pnka.measures.precision import full_precision
from pnka.measures.rbf import rbf_products, require_affordable
from pnka.measures.rows import Placement, RowProducts, warn_of_undefined

KERNELS = ("linear", "rbf")


def pnka(
    Y: Any,
    Z: Any,
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    standardize: bool = False,
    reference: tuple[Any, Any] | None = None,
) -> Any:
    """Score how similarly each point is represented in Y and Z: the cosine of its two centered kernel rows.

    Args:
        Y: (N, ...) features, one row a point. Further dimensions are flattened, and columns are centered here.
        Z: (N, ...) features of the same points in the same order. The width may differ from Y's.
        kernel: "linear" or "rbf".
        bandwidth: The RBF kernel's sigma, as a multiple of each space's median pairwise distance.
            Gradients treat that median as a constant.
        standardize: Give each column unit variance first, so that no few features decide the score. Constant
            columns are left out. With a reference, the means and variances are the reference's.
        reference: (Y_ref, Z_ref). Points are placed against this fixed set instead of against each other.

    Returns:
        (N,) scores in [-1, 1]: a tensor on the inputs' device if either is a tensor, else a numpy array; float64
        if either needs it, else float32. A point at the centroid has no direction and gets NaN, with a warning.

    Raises:
        InputError: A ValueError, for mismatched rows, non-finite values, constant features or too large a job.
    """
    y, z, products = row_products(Y, Z, kernel, bandwidth, reference, standardize=standardize)
    warn_of_undefined(products.undefined, "a point at the centroid, or orthogonal to the reference, has no direction")
    return give_back(products.cosines(), y, z)


def cka(Y: Any, Z: Any, *, kernel: str = "linear", bandwidth: float = 1.0, standardize: bool = False) -> Any:
    """Centered kernel alignment (Kornblith et al., 2019): the cosine of the two whole kernels.

    Args:
        Y: (N, ...) features, one row a point.
        Z: (N, ...) features of the same points in the same order.
        kernel, bandwidth, standardize: As for `pnka`.

    Returns:
        One number in [0, 1]: a 0-dimensional tensor if either input is a tensor, else a numpy float.
    """
    require_kernel(kernel, bandwidth)
    y, z = paired(Y, Z)
    if kernel == "linear":
        with full_precision(y.device):
            alignment = linear_alignment(Placement.of(y, y, standardize), Placement.of(z, z, standardize))
    else:
        alignment = row_products(y, z, kernel, bandwidth, standardize=standardize)[2].alignment()
    return give_back(alignment, y, z)[()]


@torch.no_grad()
def chance_level(
    Y: Any,
    Z: Any,
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    standardize: bool = False,
    seed: int | None = None,
) -> float:
    """Mean PNKA once Z's rows are shuffled. It is not 0: about d / (N + d) for independent Gaussian features.

    Args:
        Y: (N, ...) features, one row a point.
        Z: (N, ...) features of as many points.
        kernel, bandwidth, standardize: As for `pnka`.
        seed: Draw shuffles with this seed. By default the result is the exact mean over all shuffles.

    Returns:
        The score that says nothing: read the mean of `pnka(Y, Z)` against it.
    """
    if seed is None:
        return row_products(Y, Z, kernel, bandwidth, standardize=standardize)[2].chance()
    y, z = paired(Y, Z)
    generator = np.random.default_rng(seed)
    shuffles = min(20, math.ceil(1000 / len(y)))  # few points give a noisy mean
    shuffled = (z.select(generator.permutation(len(z))) for _ in range(shuffles))
    scores = [row_products(y, other, kernel, bandwidth, standardize=standardize)[2].cosines() for other in shuffled]
    return float(torch.cat(scores).nanmean())


def kernel_row_length(Y: Any) -> Any:
    """How far out each point lies.

    Args:
        Y: (N, ...) features, one row a point.

    Returns:
        (N,) lengths of the centered linear kernel's rows, over its Frobenius norm.
    """
    y, _, products = row_products(Y, Y)
    squares: Tensor = products.first.squares.clamp(min=0)
    return give_back((squares / squares.sum()).sqrt(), y, y)


def require_kernel(kernel: str, bandwidth: float) -> None:
    require_choice("kernel", kernel, KERNELS)
    require(isinstance(bandwidth, Real) and 0 < bandwidth < math.inf, f"bandwidth must be above 0, not {bandwidth!r}")
    require(kernel == "rbf" or bandwidth == 1, 'bandwidth has no effect on the linear kernel. Pass kernel="rbf".')


def row_products(
    Y: Any,
    Z: Any,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    reference: tuple[Any, Any] | None = None,
    *,
    standardize: bool = False,
) -> tuple[Matrix, Matrix, RowProducts]:
    """Check the inputs, and compute what both PNKA and CKA are read from."""
    require_kernel(kernel, bandwidth)
    y, z, y_reference, z_reference = _matrices(Y, Z, reference)
    if kernel == "rbf":
        require_affordable(len(y), len(y_reference))
    with full_precision(y.device):
        sides = Placement.of(y, y_reference, standardize), Placement.of(z, z_reference, standardize)
        return y, z, linear_products(*sides) if kernel == "linear" else rbf_products(*sides, bandwidth)


def _matrices(Y: Any, Z: Any, reference: tuple[Any, Any] | None) -> list[Matrix]:
    if reference is None:
        return [*paired(Y, Z)] * 2
    require(isinstance(reference, tuple | list) and len(reference) == 2, "reference must be a pair (Y_ref, Z_ref)")
    matrices = on_one_device(*map(Matrix.of, (Y, Z, *reference), ("Y", "Z", "Y_ref", "Z_ref")))
    require_paired(matrices[0], matrices[1], min_rows=1)
    require_paired(matrices[2], matrices[3])
    return matrices
