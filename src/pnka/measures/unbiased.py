"""Kernel rows without the point's similarity to itself: U-centering. docs/mathematics.md derives it.

With K centered on the n reference points, a point's unbiased row is K_ij + w_j over the reference points j other than
itself, centered once more. The offsets w follow from the diagonal of K. `unit_rows` leaves out several points at once.
"""

import torch
from torch import Tensor

from pnka.measures.rows import RowLengths, RowProducts, row_dots

MIN_OTHERS = 3  # units of the reference besides the point's own
HOPELESS = 1e10  # an amplification of rounding errors at which float64 no longer promises 1e-5


def offsets_from(diagonal: Tensor) -> Tensor:
    """(n,) w, from the reference points' similarities to themselves."""
    return (diagonal - diagonal.mean()) / (len(diagonal) - 2)


def u_centered(kernel: Tensor, offsets: Tensor, columns: Tensor, noise: Tensor) -> tuple[Tensor, RowLengths]:
    """A block of unbiased rows.

    Args:
        kernel: (rows, n) of the centered kernel.
        offsets: (n,) w.
        columns: (rows,) each point's own column, or -1 outside the reference.
        noise: (rows,) the size of the terms that each row was computed from.
    """
    is_inside = (columns >= 0).unsqueeze(1)
    own_columns = columns.clamp(min=0).unsqueeze(1)  # a point outside gets column 0, and keeps that entry
    own_entries = kernel.gather(1, own_columns) + offsets[own_columns]
    left_out = torch.where(is_inside, own_entries, 0)
    # The whole row sums to 0, so the other entries sum to minus the one that is left out.
    rows = (kernel + offsets).add_(left_out / (len(offsets) - 1))
    rows.scatter_(1, own_columns, torch.where(is_inside, 0, own_entries))
    squares = row_dots(rows, rows)
    amplification = (noise + offsets.abs().max()) / squares.sqrt()
    return rows, judged(squares, left_out.squeeze(1), amplification, _others(offsets, columns))


def lengths_from(plain: RowLengths, size: Tensor, with_offsets: Tensor, offsets: Tensor, columns: Tensor) -> RowLengths:
    """The unbiased rows' lengths, without the rows.

    Args:
        plain: Equation 1's lengths.
        size: (N,) of the terms that `plain.squares` was added up from.
        with_offsets: (N,) K_i . w
        offsets, columns: As for `u_centered`.
    """
    left_out = torch.where(columns >= 0, plain.own + offsets[columns], 0)
    whole_rows = plain.squares + 2 * with_offsets + offsets @ offsets
    squares = whole_rows - _weight(offsets) * left_out.square()
    amplification = (size.maximum(plain.squares) + offsets @ offsets) / squares
    return judged(squares, left_out, amplification, _others(offsets, columns))


def products_from(plain: Tensor, with_offsets: Tensor, offsets: list[Tensor], lengths: list[RowLengths]) -> RowProducts:
    """The unbiased rows' products, without the rows.

    Args:
        plain: (N,) K_i . L_i
        with_offsets: (N,) each row's product with the other model's offsets, added up over the two models.
        offsets, lengths: Of both models.
    """
    first, second = lengths
    whole_rows = plain + with_offsets + offsets[0] @ offsets[1]
    return RowProducts(whole_rows - _weight(offsets[0]) * first.own * second.own, first, second)


def judged(squares: Tensor, left_out: Tensor, amplification: Tensor, other_units: Tensor) -> RowLengths:
    """A row is undefined if too few units are left, or if nothing but rounding is."""
    amplification = amplification.detach()
    is_resolved = (amplification > 0) & (amplification < HOPELESS)
    return RowLengths.judged(squares, left_out, amplification, undefined=(other_units < MIN_OTHERS) | ~is_resolved)


def _weight(offsets: Tensor) -> float:
    """Of the entry that is left out: once for itself, and a little for the mean that the others then have."""
    return len(offsets) / (len(offsets) - 1)


def _others(offsets: Tensor, columns: Tensor) -> Tensor:
    return len(offsets) - (columns >= 0).int()
