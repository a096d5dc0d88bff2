"""The built-in measures. docs/mathematics.md defines each."""

from dataclasses import replace

import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures import procrustes
from pnka.measures.directions import Directions
from pnka.measures.memory import spans
from pnka.measures.pair import Pair
from pnka.measures.registry import register_measure

AT_CENTROID = "a point at the centroid has no direction"
NO_OTHERS = "it needs three other points, or texts if the points are tokens, that are not all equally similar to it"
ALL_ZERO = "a row of zeros has no cosine"
SAME_ARRANGEMENT = "B arranges the points as A does"
SAME_NEIGHBORS = "the points have the same nearest neighbors in B as in A"

POINTS_AT_ONCE = 16  # each is multiplied with the neighbors of them all
DUPLICATE = 1e-12  # a cosine distance that is only rounding


@register_measure(title="PNKA", question=SAME_ARRANGEMENT, undefined=AT_CENTROID, favors_reference=True, position=1)
def pnka(pair: Pair) -> Tensor:
    """The cosine of a point's two centered kernel rows."""
    return pair.products.cosines()


@register_measure(title="Unbiased PNKA", question=SAME_ARRANGEMENT, undefined=NO_OTHERS, position=2)
def unbiased(pair: Pair) -> Tensor:
    """PNKA without a point's similarity to itself: 0 for unrelated features, and the same for any number of points."""
    return pair.unbiased_products.cosines()


@register_measure(question=SAME_NEIGHBORS, undefined=ALL_ZERO, uses_neighbors=True, position=3)
def neighbor_overlap(pair: Pair) -> Tensor:
    """The share of a point's nearest neighbors that both models have in common."""
    return pair.ranks.clamp(max=1).mean(dim=1)


@register_measure(question=SAME_NEIGHBORS, undefined=ALL_ZERO, uses_neighbors=True, position=4)
def jaccard(pair: Pair) -> Tensor:
    """The neighbors that a point has in both models, over those that it has in either.

    This and the next two measures are defined as in the ReSi benchmark (Klabunde et al.).
    """
    shared = pair.ranks.clamp(max=1).sum(dim=1)
    return shared / (2 * pair.k - shared)


@register_measure(
    question="the points' nearest neighbors are in the same order in B as in A",
    undefined=ALL_ZERO,
    uses_neighbors=True,
    position=5,
)
def rank_similarity(pair: Pair) -> Tensor:
    """How alike the ranks of a point's shared neighbors are, with most weight on the nearest."""
    in_a, in_b = torch.arange(1, pair.k + 1, dtype=torch.float64), pair.ranks
    is_shared = in_b.clamp(max=1)
    terms = is_shared * 2 / ((1 + (in_a - in_b).abs()) * (in_a + in_b))
    shared = is_shared.sum(dim=1, keepdim=True)
    best = ((in_a <= shared) / in_a).sum(dim=1)  # if the shared neighbors were the nearest, in the same order
    return terms.sum(dim=1) / best.clamp(min=1)


@register_measure(
    title="Second-order cosine",
    question="the points are as far from their nearest neighbors in B as in A",
    undefined=ALL_ZERO,
    uses_neighbors=True,
    position=6,
)
def second_order_cosine(pair: Pair) -> Tensor:
    """The cosine between a point's distances in the two models, to its neighbors in either."""
    in_a, in_b = pair.neighbors
    in_either = torch.cat([in_a, in_b], dim=1).clamp_(min=0)
    only_in_a = pair.ranks == 0
    is_counted = torch.cat([only_in_a, torch.ones_like(only_in_a)], dim=1)  # a shared neighbor counts once
    a, b = (_distances(side.directions, in_either).mul_(is_counted) for side in pair.sides)
    scores = torch.cosine_similarity(a, b, eps=DUPLICATE).clamp(max=1)
    scores[~(a.any(dim=1) | b.any(dim=1))] = 1  # all its neighbors are copies of it, in both models
    return scores.masked_fill_(pair.ranks[:, 0].isnan(), torch.nan)


def _distances(directions: Directions, others: Tensor) -> Tensor:
    """From each point to its row of `others`. The search's own float32 is too coarse for close neighbors."""
    cosines = torch.empty(others.shape, dtype=torch.float64)
    for rows in spans(len(others), POINTS_AT_ONCE):
        wanted, places = others[rows].unique(return_inverse=True)
        points = directions.exact(rows)
        parts = spans(len(wanted), directions.rows_at_once(512))
        table = torch.cat([points @ directions.exact(wanted[part].numpy()).T for part in parts], dim=1)
        cosines[rows] = table.cpu().gather(1, places)
    distances = 1 - cosines
    return distances.masked_fill_(distances < DUPLICATE, 0)


@register_measure(
    question="B's vectors are A's but for a rotation", undefined=AT_CENTROID, favors_reference=True, position=7
)
def aligned_cosine(pair: Pair) -> Tensor:
    """The cosine of a point's two centered vectors, once one model is rotated onto the other."""
    return procrustes.cosines(pair.a, pair.b, pair.reference)


@register_measure(question="B's vectors point the same way as A's", undefined=ALL_ZERO, independent=True, position=8)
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


@register_measure(title="Beyond dominant directions", question=SAME_ARRANGEMENT, undefined=NO_OTHERS, position=9)
def beyond_dominant(pair: Pair) -> Tensor:
    """The unbiased score of what is left once any directions that hide the others are taken out."""
    return unbiased(pair.beyond or pair)
