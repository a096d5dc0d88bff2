"""Equation 1 on U-centered kernels."""

from torch import Tensor

from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure


@register_measure(
    title="Unbiased PNKA",
    undefined="it needs three other points, and a point must not be equally similar to them all",
    position=2,
)
def unbiased(pair: Pair) -> Tensor:
    """PNKA without a point's similarity to itself: 0 for unrelated features, and the same for any number of points."""
    return pair.forms["unbiased"].cosines()
