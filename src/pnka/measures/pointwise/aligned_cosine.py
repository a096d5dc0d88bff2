"""Orthogonal Procrustes, point by point."""

from torch import Tensor

from pnka.measures import procrustes
from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure


@register_measure(undefined="a point at the centroid has no direction", position=7)
def aligned_cosine(pair: Pair) -> Tensor:
    """The cosine of a point's two centered vectors, once one model is rotated onto the other."""
    return procrustes.cosines(pair.a, pair.b, pair.reference)
