"""Kernel rows without the point's similarity to itself: U-centering. docs/mathematics.md derives it.

With K centered on the n reference points, a point's unbiased row is K_ij + w_j over the reference points j other than
itself, centered once more. The offsets w follow from the diagonal of K.
"""

import torch
from torch import Tensor

from pnka.measures.rows import RowLengths, RowProducts, row_dots

MIN_OTHERS = 3  # reference points besides the point itself
HOPELESS = 1e10  # an amplification of rounding errors at which float64 no longer promises 1e-5


def offsets(reference_own: Tensor) -> Tensor:
    """(n,) w, from the reference points' similarities to themselves."""
    return (reference_own - reference_own.mean()) / (len(reference_own) - 2)


def u_centered(kernel: Tensor, shifts: Tensor, columns: Tensor, noise: Tensor) -> tuple[Tensor, RowLengths]:
    """A block of unbiased rows.

    Args:
        kernel: (rows, n) of the centered kernel.
        shifts: (n,) `offsets`.
        columns: (rows,) each point's own column, or -1 outside the reference.
        noise: (rows,) the size of the terms that each row was computed from.
    """
    inside, own_columns = (columns >= 0).unsqueeze(1), columns.clamp(min=0).unsqueeze(1)
    left_out = torch.where(inside, kernel.gather(1, own_columns) + shifts[own_columns], 0)
    rows = (kernel + shifts).add_(left_out / (len(shifts) - 1))
    rows.scatter_(1, own_columns, torch.where(inside, 0, kernel.gather(1, own_columns) + shifts[own_columns]))
    squares = row_dots(rows, rows)
    amplification = (noise + shifts.abs().max()) / squares.sqrt()
    return rows, _judged(squares, left_out.squeeze(1), amplification.detach(), columns, len(shifts))


def lengths_from(plain: RowLengths, size: Tensor, pull: Tensor, shifts: Tensor, columns: Tensor) -> RowLengths:
    """The unbiased rows' lengths, without the rows.

    Args:
        plain: Equation 1's lengths.
        size: (N,) of the terms that `plain.squares` was added up from.
        pull: (N,) K_i . w
        shifts, columns: As for `u_centered`.
    """
    left_out = torch.where(columns >= 0, plain.own + shifts[columns], 0)
    squares = plain.squares + 2 * pull + shifts @ shifts - _weight(shifts) * left_out.square()
    amplification = (size.maximum(plain.squares) + shifts @ shifts) / squares
    return _judged(squares, left_out, amplification.detach(), columns, len(shifts))


def products_from(plain: Tensor, pulls: Tensor, shifts: list[Tensor], lengths: list[RowLengths]) -> RowProducts:
    """`plain` is K_i . L_i, and `pulls` is each row's product with the other model's offsets, added up."""
    first, second = lengths
    return RowProducts(plain + pulls + shifts[0] @ shifts[1] - _weight(shifts[0]) * first.own * second.own, *lengths)


def _weight(shifts: Tensor) -> float:
    """Of the entry that is left out: once for itself, and a little for the mean that the others then have."""
    return len(shifts) / (len(shifts) - 1)


def _judged(squares: Tensor, left_out: Tensor, amplification: Tensor, columns: Tensor, references: int) -> RowLengths:
    too_few = references - (columns >= 0).int() < MIN_OTHERS
    undefined = too_few | ~((amplification > 0) & (amplification < HOPELESS))
    return RowLengths.judged(squares, left_out, amplification, undefined)
