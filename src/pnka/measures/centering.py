"""Centers and rescales a matrix as its blocks are read."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.matrix import ALL, Matrix, Rows
from pnka.measures.products import Gram

MODERATE = 2.0**10  # values of a size within this factor of 1 are safe in float32 as they are


@dataclass(frozen=True, eq=False)
class Centered:
    """(matrix - mean) * scale. The scale prevents overflow.

    It is one power of two, which changes no digit; for a standardized matrix, one over each column's deviation.
    """

    matrix: Matrix
    mean: Tensor  # (d,) float64
    spread: Tensor  # (d,) float64: each column's largest minus its smallest value
    scale: Tensor  # (d,) float64
    scales: bool = True  # False once `checked` has made the scale 1, which saves a pass over every block
    grams: dict[torch.dtype, Gram] = field(default_factory=dict, init=False)  # Y'Y, if a pair has left it here

    @classmethod
    def of(cls, matrix: Matrix) -> "Centered":
        """One pass, or two to standardize. It reads no value back from the device; `checked` does."""
        total = torch.zeros(matrix.width, dtype=torch.float64, device=matrix.device)
        low = high = matrix.read(slice(0, 1)).detach().squeeze(0)
        for rows in matrix.row_spans():
            block = matrix.read(rows)
            total = total + block.sum(dim=0, dtype=torch.float64)
            low, high = low.minimum(block.detach().amin(dim=0)), high.maximum(block.detach().amax(dim=0))
        spread = high.double() - low.double()
        mean = total / len(matrix)
        # A constant column centers to exactly 0, not to the rounding error of its mean.
        mean = torch.where(spread == 0, low + (mean - mean.detach()), mean)
        extents = spread if matrix.standardize else spread.max().expand_as(spread)
        centered = cls(matrix, mean, spread, extents.log2().ceil().clamp(min=-1000).neg().exp2())
        return centered._with_unit_variance() if matrix.standardize else centered

    def _with_unit_variance(self) -> "Centered":
        """Columns that are constant have no variance to scale, and are left out."""
        squares = torch.zeros_like(self.spread)
        for rows in self.matrix.row_spans():
            squares = squares + self.read(torch.float64, rows).square().sum(dim=0)
        variance = torch.where(self._varies, squares / len(self.matrix), 1)
        return replace(self, scale=torch.where(self._varies, self.scale, 0) * variance.rsqrt())

    @property
    def _varies(self) -> Tensor:
        return self.spread > 4 * torch.finfo(torch.float64).eps * self.mean.abs()

    def is_constant(self) -> bool:
        """Values that are not finite are refused here, since nothing can be said of them."""
        if not (self.mean.isfinite().all() and self.spread.isfinite().all()):
            self.matrix.refuse_non_finite()
        return not self._varies.any()

    def checked(self) -> "Centered":
        require(
            not self.is_constant(),
            f"{self.matrix.name} is constant: all its rows are the same, so points have no position to compare. "
            "Check the layer and the inputs.",
        )
        if not self.matrix.standardize and 1 / MODERATE <= self.scale[0] <= MODERATE:
            return replace(self, scale=torch.ones_like(self.scale), scales=False)
        return self

    def applied_to(self, matrix: Matrix) -> "Centered":
        """Other points, placed in this matrix's frame."""
        require(
            matrix.width == self.matrix.width,
            f"{matrix.name} has {matrix.width} features and {self.matrix.name} has {self.matrix.width}. "
            "A reference must come from the same model and layer.",
        )
        if not all(matrix.read(rows).isfinite().all() for rows in matrix.row_spans()):
            matrix.refuse_non_finite()
        return replace(self, matrix=matrix)

    def read(self, dtype: torch.dtype, rows: Rows = ALL, columns: slice = ALL) -> Tensor:
        mean = self.mean[columns]
        rounded = mean.to(dtype)
        block = self.matrix.read(rows, columns).to(dtype) - rounded
        if dtype != torch.float64:
            block -= (mean - rounded).to(dtype)
        return block.mul_(self.scale[columns].to(dtype)) if self.scales else block

    def is_centroid(self, squared_lengths: Tensor, mean_squared_length: Tensor) -> Tensor:
        """Which centered rows of these lengths are 0 but for rounding."""
        offset = (self.mean * self.scale * (self.spread > 0)).norm()
        stored, summed = torch.finfo(self.matrix.dtype).eps, torch.finfo(torch.float64).eps
        noise = stored * mean_squared_length.sqrt() + summed * offset
        return squared_lengths.sqrt() <= 4 * noise
