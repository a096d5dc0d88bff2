"""Equation 1's ingredients: the products of each point's two kernel rows."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from pnka.errors import warn
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix

Form = Literal["pnka", "unbiased"]  # equation 1's kernel rows, or the U-centered ones
FORMS: tuple[Form, ...] = get_args(Form)
ACCURACY = 1e-5  # of a score
# How far rounding errors may be amplified before float32 (6e-8) no longer promises 1e-5.
MAX_AMPLIFICATION = 8.0


class PlacedPoints(NamedTuple):
    """One model's view: the points to score, and the points that they are placed against."""

    points: Centered
    reference: Centered
    columns: Tensor  # (N,) each point's place in the reference, or -1 if it is not in it

    @classmethod
    def among(cls, points: Matrix, rows: np.ndarray | None = None) -> "PlacedPoints":
        """The reference is some of the points, or all of them."""
        if rows is None:
            centered = Centered.of(points).checked()
            return cls(centered, centered, torch.arange(len(points), device=points.device))
        placement = cls.against(points, points.select(rows))
        placement.columns[torch.from_numpy(rows)] = torch.arange(len(rows), device=points.device)
        return placement

    @classmethod
    def against(cls, points: Matrix, reference: Matrix) -> "PlacedPoints":
        """The reference is other points."""
        centered = Centered.of(reference).checked()
        return cls(centered.applied_to(points), centered, torch.full((len(points),), -1, device=points.device))

    @property
    def dtype(self) -> torch.dtype:
        return torch.promote_types(self.points.matrix.dtype, self.reference.matrix.dtype)


class RowLengths(NamedTuple):
    """What one model's kernel K says by itself. Each field has one entry for each point i."""

    squares: Tensor  # K_i . K_i
    own: Tensor  # K_ii, the point's similarity to itself; in the unbiased form, what was left out
    undefined: Tensor  # K_i is 0, so it has no direction
    fragile: Tensor  # float32 may have lost digits that matter

    @classmethod
    def empty(cls, count: int, device: torch.device) -> "RowLengths":
        """Made up front: small results kept between large temporaries would fragment the heap."""
        dtypes = [torch.float64, torch.float64, torch.bool, torch.bool]
        return cls(*(torch.zeros(count, dtype=dtype, device=device) for dtype in dtypes))

    @classmethod
    def judged(cls, squares: Tensor, own: Tensor, amplification: Tensor, undefined: Tensor) -> "RowLengths":
        # Written so that a NaN or an infinity, which is how an overflow shows, counts as fragile.
        sound = (amplification > 0) & (amplification <= MAX_AMPLIFICATION)
        return cls(squares, own, undefined, undefined | ~sound)

    def fill(self, rows: slice, block: "RowLengths") -> None:
        for field, values in zip(self, block, strict=True):
            field[rows].copy_(values)

    def mean_own_cosine(self, rows: Tensor | slice) -> Tensor:
        return torch.where(self.undefined, torch.nan, self.own / self.squares.sqrt())[rows].nanmean()


class RowProducts(NamedTuple):
    """For each point i, whose kernel rows are K_i and L_i."""

    cross: Tensor  # K_i . L_i
    first: RowLengths
    second: RowLengths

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
        cosine = self.cross.sum() / self.first.squares.sum().sqrt() / self.second.squares.sum().sqrt()
        return torch.where(self.first.undefined.all() | self.second.undefined.all(), torch.nan, cosine.clamp(-1, 1))

    def chance(self, reference: np.ndarray | None = None) -> float:
        """Equation 1's mean over every way to shuffle one model's rows, inside the reference and outside it."""
        rows = slice(None) if reference is None else torch.from_numpy(reference)
        count = len(self.cross if reference is None else reference)
        inside = count / (count - 1) * (self.first.mean_own_cosine(rows) * self.second.mean_own_cosine(rows)).item()
        return min(1.0, inside) * count / len(self.cross)


Lengths = dict[Form, RowLengths]
Products = dict[Form, RowProducts]


def row_dots(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=1).double()


def warn_of_undefined(undefined: Tensor, reason: str) -> None:
    rows = undefined.nonzero().flatten().tolist()
    if rows:
        which = f"row {rows[0]}" if len(rows) == 1 else f"{len(rows)} rows, starting with row {rows[0]}"
        warn(f"The result is NaN for {which}: {reason}.")
