"""The overlap as ReSi (Klabunde et al.) counts it."""

from torch import Tensor

from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure


@register_measure(undefined="a row of zeros has no cosine", uses_neighbors=True, position=4)
def jaccard(pair: Pair) -> Tensor:
    """The neighbors that a point has in both models, over those that it has in either."""
    shared = pair.ranks.clamp(max=1).sum(dim=1)
    return shared / (2 * pair.k - shared)
