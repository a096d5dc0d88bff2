"""Whether shared neighbors keep their order, as in ReSi (Klabunde et al.)."""

import torch
from torch import Tensor

from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure


@register_measure(undefined="a row of zeros has no cosine", uses_neighbors=True, position=5)
def rank_similarity(pair: Pair) -> Tensor:
    """How alike the ranks of a point's shared neighbors are, with most weight on the nearest."""
    in_a, in_b = torch.arange(1, pair.k + 1, dtype=torch.float64), pair.ranks
    shared = in_b.clamp(max=1)
    terms = shared * 2 / ((1 + (in_a - in_b).abs()) * (in_a + in_b))
    best = ((in_a <= shared.sum(dim=1, keepdim=True)) / in_a).sum(dim=1)
    return terms.sum(dim=1) / best.clamp(min=1)
