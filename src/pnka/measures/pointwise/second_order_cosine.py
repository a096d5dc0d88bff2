"""Whether neighbors keep their distances, as in ReSi (Klabunde et al.)."""

import torch
from torch import Tensor

from pnka.measures.directions import Directions
from pnka.measures.memory import spans
from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure

POINTS_AT_ONCE = 16  # each is multiplied with the neighbors of them all
DUPLICATE = 1e-12  # a cosine distance that is only rounding


@register_measure(
    title="Second-order cosine", undefined="a row of zeros has no cosine", uses_neighbors=True, position=6
)
def second_order_cosine(pair: Pair) -> Tensor:
    """The cosine between a point's distances in the two models, to its neighbors in either."""
    first, second = pair.neighbors
    either = torch.cat([first, second], dim=1).clamp_(min=0)
    counted = torch.cat([pair.ranks == 0, torch.ones_like(second, dtype=torch.bool)], dim=1)
    a, b = (_distances(side.directions, either).mul_(counted) for side in pair.sides)
    scores = torch.cosine_similarity(a, b, eps=DUPLICATE).clamp(max=1)
    scores[~(a.any(dim=1) | b.any(dim=1))] = 1  # all its neighbors are copies of it, in both models
    return scores.masked_fill_(pair.ranks[:, 0].isnan(), torch.nan)


def _distances(directions: Directions, others: Tensor) -> Tensor:
    """From each point to its row of `others`. The search's own float32 is too coarse for close neighbors."""
    cosines = torch.empty(others.shape, dtype=torch.float64)
    for rows in spans(len(others), POINTS_AT_ONCE):
        wanted, places = others[rows].unique(return_inverse=True)
        points, parts = directions.exact(rows), spans(len(wanted), directions.rows_at_once(512))
        table = torch.cat([points @ directions.exact(wanted[part].numpy()).T for part in parts], dim=1)
        cosines[rows] = table.cpu().gather(1, places)
    distances = 1 - cosines
    return distances.masked_fill_(distances < DUPLICATE, 0)
