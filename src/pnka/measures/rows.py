"""Equation 1's ingredients: the products of each point's two kernel rows."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor

from pnka.errors import PnkaWarning
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix


class Placement(NamedTuple):
    """One model's view: the points to score, and the points that they are placed against."""

    points: Centered
    reference: Centered

    @classmethod
    def of(cls, points: Matrix, reference: Matrix, standardize: bool = False) -> "Placement":
        centered = Centered.of(reference.standardized(standardize)).checked()
        return cls(centered if points is reference else centered.applied_to(points), centered)


class RowLengths(NamedTuple):
    """What one model's kernel K says by itself. Each field has one entry for each point i."""

    squares: Tensor  # K_i . K_i
    own: Tensor  # K_ii, the point's similarity to itself
    undefined: Tensor  # K_i is 0, so it has no direction
    fragile: Tensor  # float32 may have lost digits that matter

    @classmethod
    def empty(cls, count: int, device: torch.device) -> "RowLengths":
        """Made up front: small results kept between large temporaries would fragment the heap."""
        dtypes = [torch.float64, torch.float64, torch.bool, torch.bool]
        return cls(*(torch.zeros(count, dtype=dtype, device=device) for dtype in dtypes))

    def fill(self, rows: slice, block: "RowLengths") -> None:
        for field, values in zip(self, block, strict=True):
            field[rows].copy_(values)

    def mean_own_cosine(self) -> Tensor:
        return torch.where(self.undefined, torch.nan, self.own / self.squares.sqrt()).nanmean()


class RowProducts(NamedTuple):
    """For each point i, whose kernel rows are K_i and L_i."""

    cross: Tensor  # K_i . L_i
    first: RowLengths
    second: RowLengths

    @classmethod
    def empty(cls, count: int, device: torch.device) -> "RowProducts":
        cross = torch.zeros(count, dtype=torch.float64, device=device)
        return cls(cross, RowLengths.empty(count, device), RowLengths.empty(count, device))

    def fill(self, rows: slice, cross: Tensor, first: RowLengths, second: RowLengths) -> None:
        self.cross[rows].copy_(cross)
        self.first.fill(rows, first)
        self.second.fill(rows, second)

    @property
    def undefined(self) -> Tensor:
        return self.first.undefined | self.second.undefined

    @property
    def fragile(self) -> Tensor:
        return self.first.fragile | self.second.fragile

    def cosines(self) -> Tensor:
        # Lengths of 1 under the NaNs keep the other points' gradients finite.
        first, second = (torch.where(self.undefined, 1, side.squares).sqrt() for side in (self.first, self.second))
        return torch.where(self.undefined, torch.nan, (self.cross / first / second).clamp(-1, 1))

    def alignment(self) -> Tensor:
        """CKA: the cosine of the two whole kernels."""
        return (self.cross.sum() / self.first.squares.sum().sqrt() / self.second.squares.sum().sqrt()).clamp(0, 1)

    def chance(self) -> float:
        """The mean cosine over every way to shuffle one model's rows. docs/mathematics.md derives it."""
        count = len(self.cross)
        return min(1.0, count / (count - 1) * (self.first.mean_own_cosine() * self.second.mean_own_cosine()).item())


def row_dots(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=1).double()


def warn_of_undefined(undefined: Tensor, reason: str) -> None:
    rows = undefined.nonzero().flatten().tolist()
    if rows:
        which = f"row {rows[0]}" if len(rows) == 1 else f"{len(rows)} rows, starting with row {rows[0]}"
        warnings.warn(f"The result is NaN for {which}: {reason}.", PnkaWarning, stacklevel=3)
