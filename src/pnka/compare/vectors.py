"""Whether B's vectors can stand in for A's, as in a stored index. The scores ignore rotations, shifts and scale."""

from typing import NamedTuple

import numpy as np
import torch

from pnka.measures.matrix import Matrix

BFLOAT16_STEP = 2.0**-8  # of a value, as in bfloat16
LEAST_COSINE, MOST_STRETCH, MOST_SHIFT = 0.9, 1.1, 0.1  # past these, a search over mixed vectors ranks by model


class Vectors(NamedTuple):
    """`differences` are phrases such as "in width (384 and 512)". Values can differ by too little for any."""

    differences: list[str]
    are_close: bool = False
    are_equal: bool = False


@torch.no_grad()
def compare_vectors(a: Matrix, b: Matrix) -> Vectors:
    if a.width != b.width:
        return Vectors([f"in width ({a.width:,} and {b.width:,})"])
    sample = a.read(slice(0, None, 1 + len(a) // 64)).double()
    typical = sample[sample != 0].abs().median().nan_to_num()  # values far below it may underflow
    cosines, stretches, are_equal, shift = np.empty(len(a)), np.empty(len(a)), True, torch.zeros_like(sample[0])
    for rows in a.row_spans():
        first, second = a.read(rows).double(), b.read(rows).double()
        are_equal = are_equal and bool(((first - second).abs_() <= BFLOAT16_STEP * (first.abs() + typical)).all())
        shift += (second - first).sum(dim=0) / len(a)
        lengths = first.norm(dim=1), second.norm(dim=1)
        cosines[rows] = (torch.linalg.vecdot(first, second) / lengths[0] / lengths[1]).cpu().numpy()
        stretches[rows] = (lengths[1] / lengths[0]).cpu().numpy()
    # Beside a large common offset, a shift is no more than rounding to each value, and still parts the two models.
    is_shifted = bool(shift.norm() > MOST_SHIFT * (sample - sample.mean(dim=0)).norm(dim=1).mean() > 0)
    if are_equal and not is_shifted:
        return Vectors([], are_close=True, are_equal=True)
    known, zeroed = np.isfinite(cosines), np.isin(stretches, (0, np.inf))
    differences = [f"in which are all zero ({zeroed.sum():,} of them)"] if zeroed.any() else []
    if not known.any():
        return Vectors(differences)
    cosine, lowest = cosines[known].mean(), cosines[known].min()
    shortest, stretch, longest = np.quantile(stretches[known], [0, 0.5, 1])
    if lowest < 1 - BFLOAT16_STEP**2:
        differences.append(f"in direction (a mean cosine of {cosine:z.4f}, and {lowest:z.4f} at the lowest)")
    if max(longest, 1 / shortest) > 1 + BFLOAT16_STEP:
        factors = " to ".join(dict.fromkeys(f"{factor:.3g}" for factor in (shortest, longest)))
        differences.append(f"in length (by a factor of {factors})")
    if is_shifted and not differences:
        return Vectors(["by a shift"])
    return Vectors(differences, bool(cosine >= LEAST_COSINE and max(stretch, 1 / stretch) <= MOST_STRETCH))
