"""Whether one model's vectors can stand in for the other's, as in a stored index."""

from dataclasses import replace

import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.directions import Directions
from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure


@register_measure(undefined="a row of zeros has no cosine", independent=True, position=8)
def cosine(pair: Pair) -> Tensor:
    """The plain cosine of a point's two vectors as they are given: not centered, standardized or rotated."""
    require(
        pair.a.width == pair.b.width,
        f"cosine needs vectors of one width, but {pair.a.name} has {pair.a.width:,} features and {pair.b.name} has "
        f"{pair.b.width:,}, so they cannot be mixed. aligned_cosine takes any widths.",
    )
    first, second = (Directions(replace(matrix, standardize=False), centered=False) for matrix in (pair.a, pair.b))
    scores = torch.empty(len(pair), dtype=torch.float64, device=pair.a.device)
    for rows in pair.a.row_spans():
        a, b = first.exact(rows), second.exact(rows)
        scores[rows] = torch.where(a.any(dim=1) & b.any(dim=1), (a * b).sum(dim=1), torch.nan)
    return scores.clamp(-1, 1)
