"""Equation 1's ingredients: the products of each point's two kernel rows."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from pnka.errors import warn
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix
from pnka.measures.memory import spans

Form = Literal["pnka", "unbiased"]  # equation 1's kernel rows, or those without the point's own unit
FORMS: tuple[Form, ...] = get_args(Form)
ACCURACY = 1e-5  # of a score
# How far rounding errors may be amplified before float32 (6e-8) no longer promises 1e-5.
MAX_AMPLIFICATION = 8.0


class PlacedPoints(NamedTuple):
    """One model's view: the points to score, and the points that they are placed against."""

    points: Centered
    reference: Centered
    columns: Tensor  # (N,) the place of each point, or else of its original, in the reference; -1 if it has none

    @classmethod
    def among(
        cls, points: Matrix, rows: np.ndarray | None = None, originals: np.ndarray | None = None
    ) -> "PlacedPoints":
        """The reference is some `rows` of the points, or all of them. `originals` is as in `Units`."""
        if rows is None:
            centered = Centered.of(points).checked()
            return cls(centered, centered, torch.arange(len(points), device=points.device))
        columns = np.full(len(points), -1)
        columns[rows] = np.arange(len(rows))
        if originals is not None:
            columns = np.where(columns >= 0, columns, columns[originals])
        placement = cls.against(points, points.select(rows))
        return placement._replace(columns=torch.from_numpy(columns).to(points.device))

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
    own: Tensor  # K_ii, the point's similarity to itself; in the unbiased form, the sum of what was left out
    undefined: Tensor  # K_i is 0, so it has no direction
    fragile: Tensor  # float32 may have lost digits that matter

    @classmethod
    def empty(cls, count: int, device: torch.device) -> "RowLengths":
        """Made up front: small results kept between large temporaries would fragment the heap."""
        dtypes = [torch.float64, torch.float64, torch.bool, torch.bool]
        return cls(*(torch.zeros(count, dtype=dtype, device=device) for dtype in dtypes))

    @classmethod
    def judged(cls, squares: Tensor, own: Tensor, amplification: Tensor, undefined: Tensor) -> "RowLengths":
        """`amplification` is how much larger than `squares` the terms were that it was added up from."""
        # Written so that a NaN or an infinity, which is how an overflow shows, counts as fragile.
        is_sound = (amplification > 0) & (amplification <= MAX_AMPLIFICATION)
        return cls(squares, own, undefined, undefined | ~is_sound)

    def fill(self, rows: slice, block: "RowLengths") -> None:
        for field, values in zip(self, block, strict=True):
            field[rows].copy_(values)

    def mean_own_cosine(self, rows: Tensor | slice) -> Tensor:
        """The mean of K_ii / |K_i| over these rows."""
        cosines = torch.where(self.undefined, torch.nan, self.own / self.squares.sqrt())
        return cosines[rows].nanmean()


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
        own_terms = (self.first.mean_own_cosine(rows) * self.second.mean_own_cosine(rows)).item()
        inside = min(1.0, own_terms * count / (count - 1))
        return inside * count / len(self.cross)  # outside the reference, chance is 0


Lengths = dict[Form, RowLengths]
Products = dict[Form, RowProducts]
Block = dict[Form, tuple[Tensor, RowLengths]]  # some rows of one kernel
KernelRows = Callable[[slice], Block]


def products_of_rows(
    ys: Sequence[KernelRows], zs: Sequence[KernelRows], forms: Sequence[Form], like: PlacedPoints, length: int
) -> list[list[Products]]:
    """Each kernel of `ys` with each of `zs`, from `length` rows of them all at a time. The time is quadratic.

    Args:
        ys, zs: Each gives blocks of one kernel's rows. One that is on both sides is called only once.
        like: The points, for their number and device.
    """
    count, device = len(like.points.matrix), like.points.matrix.device
    kernels = dict.fromkeys([*ys, *zs])
    lengths = {(kernel, form): RowLengths.empty(count, device) for kernel in kernels for form in forms}
    cross = {form: torch.empty(len(ys), len(zs), count, dtype=torch.float64, device=device) for form in forms}
    for rows in spans(count, length):
        blocks = {kernel: kernel(rows) for kernel in kernels}
        for form in forms:
            values = {}
            for kernel in kernels:
                values[kernel], own_lengths = blocks[kernel][form]
                lengths[kernel, form].fill(rows, own_lengths)
            cross[form][:, :, rows] = _all_row_dots([values[y] for y in ys], [values[z] for z in zs])

    def products(i: int, j: int) -> Products:
        return {form: RowProducts(cross[form][i, j], lengths[ys[i], form], lengths[zs[j], form]) for form in forms}

    return [[products(i, j) for j in range(len(zs))] for i in range(len(ys))]


def _all_row_dots(firsts: list[Tensor], seconds: list[Tensor]) -> Tensor:
    """(firsts, seconds, rows). One batched product serves all the pairs."""
    if len(firsts) == len(seconds) == 1:
        return row_dots(firsts[0], seconds[0])
    return (torch.stack(firsts, dim=1) @ torch.stack(seconds, dim=2)).permute(1, 2, 0)


def row_dots(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=1).double()


def warn_of_undefined(undefined: Tensor, reason: str) -> None:
    rows = undefined.nonzero().flatten().tolist()
    if rows:
        which = f"row {rows[0]}" if len(rows) == 1 else f"{len(rows)} rows, starting with row {rows[0]}"
        warn(f"The result is NaN for {which}: {reason}.")
