"""The paper's second opinion."""

from torch import Tensor

from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure


@register_measure(undefined="a row of zeros has no cosine", uses_neighbors=True, position=3)
def neighbor_overlap(pair: Pair) -> Tensor:
    """The share of a point's nearest neighbors that both models have in common."""
    return pair.ranks.clamp(max=1).mean(dim=1)
