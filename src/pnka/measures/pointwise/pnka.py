"""The paper's equation 1."""

from torch import Tensor

from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure


@register_measure(title="PNKA", undefined="a point at the centroid has no direction", position=1)
def pnka(pair: Pair) -> Tensor:
    """The cosine of a point's two centered kernel rows."""
    return pair.products.cosines()
