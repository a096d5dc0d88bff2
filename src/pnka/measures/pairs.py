"""The products and the dominance of every pair, as `compare` reads them."""

from collections.abc import Sequence
from typing import NamedTuple

from pnka.measures.dominance import Dominance
from pnka.measures.matrix import Matrix
from pnka.measures.pair import pairs_of
from pnka.measures.rows import RowProducts


class Scored(NamedTuple):
    products: list[list[RowProducts]]
    first: list[Dominance]
    second: list[Dominance]


def score_pairs(ys: Sequence[Matrix], zs: Sequence[Matrix], kernel: str = "linear", bandwidth: float = 1.0) -> Scored:
    pairs = pairs_of(ys, zs, kernel=kernel, bandwidth=bandwidth)
    products = [[pair.products for pair in row] for row in pairs]
    return Scored(products, [row[0].dominance[0] for row in pairs], [pair.dominance[1] for pair in pairs[0]])
