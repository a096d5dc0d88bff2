"""PNKA and CKA."""

import math
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require, require_choice, warn
from pnka.measures.linear import linear_products, whole_kernels
from pnka.measures.matrix import Matrix, give_back, on_one_device, paired, require_paired
from pnka.measures.precision import full_precision
from pnka.measures.rbf import rbf_products
from pnka.measures.rows import Form, PlacedPoints, RowProducts, warn_of_undefined
from pnka.measures.unbiased import MIN_OTHERS
from pnka.measures.units import originals_of

KERNELS = ("linear", "rbf")


def pnka(
    Y: Any,
    Z: Any,
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    standardize: bool = False,
    reference: tuple[Any, Any] | None = None,
    unbiased: bool = False,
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
        unbiased: Leave out each point's similarity to itself, so that unrelated features score 0 and the number of
            points does not shift the scores. Rows that are equal in Y and in Z count once. A `reference` should then
            not contain the points.

    Returns:
        (N,) scores in [-1, 1]: a tensor on the inputs' device if either is a tensor, else a numpy array; float64
        if either needs it, else float32. A point at the centroid has no direction and gets NaN, with a warning.

    Raises:
        InputError: A ValueError, for mismatched rows, non-finite values, constant features or too large a job.
    """
    y, z, products = row_products(Y, Z, kernel, bandwidth, reference, standardize=standardize, unbiased=unbiased)
    reason = "a point at the centroid, or orthogonal to the reference, has no direction"
    warn_of_undefined(products.undefined, "such a point is equally similar to all others" if unbiased else reason)
    return give_back(products.cosines(), y, z)


def cka(
    Y: Any, Z: Any, *, kernel: str = "linear", bandwidth: float = 1.0, standardize: bool = False, unbiased: bool = False
) -> Any:
    """Centered kernel alignment (Kornblith et al., 2019): the cosine of the two whole kernels.

    Args:
        Y: (N, ...) features, one row a point.
        Z: (N, ...) features of the same points in the same order.
        kernel, bandwidth, standardize: As for `pnka`.
        unbiased: Give the debiased CKA, which is built from the unbiased HSIC and can be below 0.
            Rows that are equal in Y and in Z count once.

    Returns:
        One number, at most 1: a 0-dimensional tensor if either input is a tensor, else a numpy float.
    """
    require_kernel(kernel, bandwidth)
    form: Form = "unbiased" if unbiased else "pnka"
    if unbiased:
        Y, Z = _without_copies(*paired(Y, Z))
    y, z = _placed(Y, Z, None, standardize, form)
    with full_precision(y.points.matrix.device):
        if kernel == "linear" and not unbiased:
            product, norm_y, norm_z = whole_kernels(y, z, torch.promote_types(y.dtype, z.dtype))
            found = (product / norm_y / norm_z).clamp(max=1)
        else:
            found = _products(y, z, form, kernel, bandwidth).alignment()
    if found.isnan():
        warn("The unbiased CKA is NaN: in one of the models, all points are equally similar to each other.")
    return give_back(found, y.points.matrix, z.points.matrix)[()]


@torch.no_grad()
def chance_level(Y: Any, Z: Any, *, kernel: str = "linear", bandwidth: float = 1.0, standardize: bool = False) -> float:
    """Mean PNKA over all shuffles of Z's rows. It is not 0: about d / (N + d) for independent Gaussian features.

    Args:
        Y: (N, ...) features, one row a point.
        Z: (N, ...) features of as many points.
        kernel, bandwidth, standardize: As for `pnka`.

    Returns:
        The score that says nothing: read the mean of `pnka(Y, Z)` against it.
    """
    _, _, products = row_products(Y, Z, kernel, bandwidth, standardize=standardize)
    return products.chance()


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
    unbiased: bool = False,
) -> tuple[Matrix, Matrix, RowProducts]:
    """Check the inputs, and compute what both PNKA and CKA are read from."""
    require_kernel(kernel, bandwidth)
    form: Form = "unbiased" if unbiased else "pnka"
    y, z = _placed(Y, Z, reference, standardize, form)
    with full_precision(y.points.matrix.device):
        return y.points.matrix, z.points.matrix, _products(y, z, form, kernel, bandwidth)


def _products(y: PlacedPoints, z: PlacedPoints, form: Form, kernel: str, bandwidth: float) -> RowProducts:
    return linear_products(y, z, [form])[form] if kernel == "linear" else rbf_products(y, z, form, bandwidth)


def _placed(Y: Any, Z: Any, reference: tuple[Any, Any] | None, standardize: bool, form: Form) -> list[PlacedPoints]:
    if reference is None:
        return _among_each_other([matrix.standardized(standardize) for matrix in paired(Y, Z)], form)
    require(isinstance(reference, tuple | list) and len(reference) == 2, "reference must be a pair (Y_ref, Z_ref)")
    y, z, y_ref, z_ref = on_one_device(*map(Matrix.of, (Y, Z, *reference), ("Y", "Z", "Y_ref", "Z_ref")))
    require_paired(y, z, min_rows=1)
    require_paired(y_ref, z_ref)
    if form == "unbiased":
        y_ref, z_ref = _without_copies(y_ref, z_ref)
    y_ref, z_ref = y_ref.standardized(standardize), z_ref.standardized(standardize)
    return [PlacedPoints.against(y, y_ref), PlacedPoints.against(z, z_ref)]


def _among_each_other(matrices: list[Matrix], form: Form) -> list[PlacedPoints]:
    if form == "unbiased":
        require(len(matrices[0]) > MIN_OTHERS, f"The unbiased score needs at least {MIN_OTHERS + 1} points")
        originals = originals_of(matrices)
        distinct = np.unique(originals)
        if len(distinct) < len(originals):
            return [PlacedPoints.among(matrix, distinct, originals) for matrix in matrices]
    return [PlacedPoints.among(matrix) for matrix in matrices]


def _without_copies(y: Matrix, z: Matrix) -> tuple[Matrix, Matrix]:
    distinct = np.unique(originals_of([y, z]))
    return (y, z) if len(distinct) == len(y) else (y.select(distinct), z.select(distinct))
