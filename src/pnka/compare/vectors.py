"""Whether B's vectors can stand in for A's, as in a stored index. The scores ignore rotations, shifts and scale."""

from typing import NamedTuple

import numpy as np
import torch

from pnka.measures.matrix import Matrix

ROUNDING = 2.0**-8  # of a feature's largest value, as in bfloat16
LEAST_COSINE, MOST_STRETCH = 0.9, 1.1  # past these, a search over mixed vectors ranks by model


class Vectors(NamedTuple):
    """`differences` are phrases such as "in width (384 and 512)". There are none if the values are the same."""

    differences: list[str]
    are_close: bool


@torch.no_grad()
def compare_vectors(a: Matrix, b: Matrix) -> Vectors:
    if a.width != b.width:
        return Vectors([f"in width ({a.width:,} and {b.width:,})"], are_close=False)
    cosines, stretches = np.empty(len(a)), np.empty(len(a))
    largest = torch.zeros(a.width, dtype=torch.float64, device=a.device)
    error = torch.zeros_like(largest)
    for rows in a.row_spans():
        first, second = a.read(rows).double(), b.read(rows).double()
        largest, error = largest.maximum(first.abs().amax(dim=0)), error.maximum((first - second).abs_().amax(dim=0))
        lengths = first.norm(dim=1), second.norm(dim=1)
        cosines[rows] = (torch.linalg.vecdot(first, second) / lengths[0] / lengths[1]).cpu().numpy()
        stretches[rows] = (lengths[1] / lengths[0]).cpu().numpy()
    if (error <= ROUNDING * largest).all():
        return Vectors([], are_close=True)
    known = np.isfinite(cosines)
    if not known.any():
        return Vectors(["in which of them are zero"], are_close=False)
    cosine, lowest = cosines[known].mean(), cosines[known].min()
    shortest, stretch, longest = np.quantile(stretches[known], [0, 0.5, 1])
    differences = []
    if lowest < 1 - ROUNDING**2:
        differences.append(f"in direction (a mean cosine of {cosine:z.4f}, and {lowest:z.4f} at the lowest)")
    if max(longest, 1 / shortest) > 1 + ROUNDING:
        factors = " to ".join(dict.fromkeys(f"{factor:.3g}" for factor in (shortest, longest)))
        differences.append(f"in length (by a factor of {factors})")
    are_close = cosine >= LEAST_COSINE and max(stretch, 1 / stretch) <= MOST_STRETCH
    return Vectors(differences or ["in features that are small beside the others"], bool(are_close))
