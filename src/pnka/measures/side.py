"""One model's features, and the work on them that does not depend on the other model."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.directions import Directions, nearest
from pnka.measures.dominance import Dominance, dominance
from pnka.measures.kernel_rows import KernelRows
from pnka.measures.linear import linear_products, linear_rows
from pnka.measures.matrix import Matrix
from pnka.measures.precision import full_precision
from pnka.measures.rbf import RbfKernel
from pnka.measures.rows import FORMS, Lengths, Placement


@dataclass(eq=False)
class Side:
    matrix: Matrix
    kernel: str
    bandwidth: float
    k: int
    reference: np.ndarray | None
    lengths: Lengths = field(default_factory=dict)  # once a pair has found them

    @cached_property
    def placement(self) -> Placement:
        return Placement.among(self.matrix, self.reference)

    @cached_property
    def kernel_rows(self) -> KernelRows:
        if self.kernel == "rbf":
            return partial(RbfKernel(self.placement, self.bandwidth).rows, FORMS)
        return partial(linear_rows, self.placement, FORMS, self.placement.dtype)

    @cached_property
    @torch.no_grad()
    def dominance(self) -> Dominance:
        reference = self.placement.reference
        with full_precision(self.matrix.device):
            if not self.lengths or self.kernel == "rbf" or self.reference is not None:
                alone = Placement.among(reference.matrix)
                return dominance(reference, linear_products(alone, alone, ["pnka"])["pnka"].first)
            return dominance(reference, self.lengths["pnka"])

    @cached_property
    @torch.no_grad()
    def neighbors(self) -> Tensor:
        """(N, k) rows, nearest first. A row of zeros has no cosine, and gets -1."""
        count = len(self.placement.reference.matrix)
        require(1 <= self.k < count, f"neighbors must be from 1 to {count - 1} among {count} points, not {self.k}")
        require(self.reference is None, "Neighbors cannot yet be sought among a reference")
        directions = Directions(self.matrix, centered=False)
        with full_precision(self.matrix.device):
            rows = torch.from_numpy(nearest(directions, np.arange(len(self.matrix)), self.k)[0])
        for span in self.matrix.row_spans():
            rows[span][~directions.read(span).any(dim=1).cpu()] = -1
        return rows
