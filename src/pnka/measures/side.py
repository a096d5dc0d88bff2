"""One model's features, and the work on them that does not depend on the other model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.alignment import require_kernel
from pnka.measures.directions import Directions, nearest
from pnka.measures.kernel_rows import KernelRows
from pnka.measures.linear import linear_products, linear_rows
from pnka.measures.matrix import MIN_ROWS, Matrix, on_one_device, require_paired
from pnka.measures.memory import CPU, require_memory
from pnka.measures.precision import full_precision
from pnka.measures.rbf import RbfKernel
from pnka.measures.rows import FORMS, Lengths, PlacedPoints
from pnka.measures.spectrum import Spectrum, without_top


@dataclass(eq=False)
class Side:
    matrix: Matrix
    kernel: str
    bandwidth: float
    k: int
    reference: np.ndarray | None
    lengths: Lengths = field(default_factory=dict)  # once a pair has found them
    _remainders: dict[int, "Side | None"] = field(default_factory=dict, init=False)

    @cached_property
    def placement(self) -> PlacedPoints:
        return PlacedPoints.among(self.matrix, self.reference)

    @cached_property
    def kernel_rows(self) -> KernelRows:
        if self.kernel == "rbf":
            return partial(RbfKernel(self.placement, self.bandwidth).rows, FORMS)
        return partial(linear_rows, self.placement, FORMS, self.placement.dtype)

    @cached_property
    @torch.no_grad()
    def spectrum(self) -> Spectrum:
        """Of the reference's linear kernel, whichever kernel is scored."""
        _, reference, columns = self.placement
        with full_precision(self.matrix.device):
            if self.lengths and self.kernel == "linear":
                return Spectrum.of(reference, self.lengths["pnka"].squares[columns >= 0])
            alone = PlacedPoints(reference, reference, columns[columns >= 0])
            return Spectrum.of(reference, linear_products(alone, alone, ["pnka"])["pnka"].first.squares)

    @torch.no_grad()
    def beyond(self, count: int) -> "Side | None":
        """What is left without the top `count` directions, or None if that is only rounding."""
        if count not in self._remainders:
            with full_precision(self.matrix.device):
                rest = without_top(self.placement, self.spectrum, count)
            self._remainders[count] = None if rest is None else replace(self, matrix=rest, lengths={})
        return self._remainders[count]

    @cached_property
    def directions(self) -> Directions:
        """Of the features as given, as in scikit-learn, unless they are standardized."""
        return Directions(self.matrix, centered=False, frame=self.placement.points)

    @cached_property
    @torch.no_grad()
    def neighbors(self) -> Tensor:
        """(N, k) rows, nearest first, on the CPU. A row of zeros has no cosine, and gets -1."""
        count, references = len(self.matrix), len(self.placement.reference.matrix)
        require(
            isinstance(self.k, Integral) and 1 <= self.k < references,
            f"neighbors must be a whole number from 1 to {references - 1}, since they are sought among "
            f"{references:,} points, not {self.k!r}",
        )
        work = f"Listing {self.k:,} neighbors for each of {count:,} points"
        require_memory(64 * count * self.k, CPU, work, "Use fewer neighbors or points.")
        rows = torch.from_numpy(nearest(self.directions, np.arange(count), self.k, among=self.reference)[0])
        return rows.masked_fill_(self.directions.directionless().cpu().unsqueeze(1), -1)


def sides_of(
    matrices: Sequence[Matrix],
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    k: int = 10,
    reference: np.ndarray | None = None,
) -> list[Side]:
    """Several models' features of the same points in the same order, checked and on one device.

    Args:
        kernel, bandwidth: As for `pnka`.
        k: How many neighbors the neighbor measures look at.
        reference: The rows that all points are placed among, in ascending order. By default, all of them.
    """
    require_kernel(kernel, bandwidth)
    first, *others = on_one_device(*matrices)
    for other in others:
        require_paired(first, other)
    rows = None if reference is None else _checked_reference(np.asarray(reference), len(first))
    return [Side(matrix, kernel, bandwidth, k, rows) for matrix in (first, *others)]


def _checked_reference(rows: np.ndarray, count: int) -> np.ndarray | None:
    require(rows.size >= MIN_ROWS, f"The reference has {rows.size} points, and at least {MIN_ROWS} are needed")
    ascending = rows.ndim == 1 and rows.dtype.kind in "iu" and (rows[1:] > rows[:-1]).all()
    require(
        ascending and rows[0] >= 0 and rows[-1] < count,
        f"reference must be distinct rows from 0 to {count - 1}, in ascending order",
    )
    return None if len(rows) == count else rows.astype(np.int64)
