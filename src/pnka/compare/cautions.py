"""What can be said against a score. It is found here, for comparisons, studies and the gate alike."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from pnka.measures.dominance import Dominance
from pnka.measures.matrix import Matrix
from pnka.measures.neighbors import many_neighbors_caution
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES

HIGH_CHANCE = 0.5
NEARLY_ALL = 0.9
# Among a handful of features, such as logits, one direction often holds most of the kernel and hides little.
HANDFUL, NEARLY_ALL_OF_A_HANDFUL = 16, 0.99
SAME_WITHIN = 1e-4  # of a feature's range
CHANCE, DOMINANCE = "chance", "dominance"


def cautions_of(
    pair: Pair, scores: Mapping[str, np.ndarray], ids: Sequence[str], ways_out: bool = True
) -> dict[str, str]:
    """The text of each warning that applies, by its kind.

    Args:
        scores: (N,) for each measure that was computed, by name.
        ids: (N,) names of the points.
        ways_out: Name the options that help, which only a comparison has.
    """
    found, told = {}, np.zeros(len(pair), bool)
    for name, own in scores.items():  # a point that lacks several scores is named once
        found[name], told = _undefined(name, np.flatnonzero(np.isnan(own) & ~told), ids), told | np.isnan(own)
    found |= {CHANCE: _high_chance(pair.chance), DOMINANCE: _dominance(pair, ways_out)}
    found["packed"] = _packed_bits(pair.a, pair.b) or _packed_bits(pair.b, pair.a)
    if any(MEASURES[name].uses_neighbors for name in scores):
        found["neighbors"] = many_neighbors_caution(pair.k, len(pair))
    return {kind: text for kind, text in found.items() if text}


def _undefined(name: str, rows: np.ndarray, ids: Sequence[str]) -> str:
    if not len(rows):
        return ""
    which = "the point" if len(rows) == 1 else f"{len(rows):,} points, starting with"
    return f"{MEASURES[name].title} is NaN for {which} {ids[rows[0]]!r}: {MEASURES[name].undefined}."


def _packed_bits(matrix: Matrix, other: Matrix) -> str:
    if other.width < 8 or matrix.width != math.ceil(other.width / 8):
        return ""
    sample = matrix.read(slice(0, 1000))
    if not (sample.equal(sample.round()) and sample.min() >= -128 and 16 <= sample.max() - sample.min() < 256):
        return ""
    return (
        f"{matrix.name} holds bytes, an eighth as many as {other.name} has features, and they are scored as numbers. "
        'If they are packed bits, compare numpy.unpackbits(values.astype("uint8"), axis=1) instead.'
    )


def _high_chance(chance: float) -> str:
    if chance < HIGH_CHANCE:
        return ""
    return (
        f"Shuffled rows already score {chance:.3f}, so high scores say little here. "
        "This happens when there are few points for the number of features. The unbiased score is 0 by chance."
    )


def _dominance(pair: Pair, ways_out: bool) -> str:
    findings = [finding for finding in map(_what_dominates, (pair.a, pair.b), pair.dominance) if finding]
    if not findings or _same_values(pair.a, pair.b):
        return ""
    way_out = (
        "That is so even after standardize; the neighbor overlap (neighbors=K or --neighbors K) may say more."
        if pair.a.standardize
        else "To give every feature the same weight, pass standardize=True or --standardize."
    )
    listed = "; ".join(findings)
    finding = f"A dominant direction hides other changes, so that even unrelated inputs can score near 1: {listed}."
    return f"{finding} {way_out}" if ways_out else finding


def _what_dominates(matrix: Matrix, shares: Dominance) -> str:
    limit = NEARLY_ALL if matrix.width > HANDFUL else NEARLY_ALL_OF_A_HANDFUL
    if matrix.width > 1 and shares.direction >= limit:
        return f"one direction holds {shares.direction:.1%} of the kernel of {matrix.name}"
    for count, share in enumerate(shares.features, start=1):
        if share >= limit and 8 * count <= matrix.width:
            return f"{count} of {matrix.width:,} features hold {share:.1%} of the kernel of {matrix.name}"
    return ""


def _same_values(a: Matrix, b: Matrix) -> bool:
    """Whether every feature agrees but for rounding, in which case nothing can be hidden."""
    if a.width != b.width:
        return False
    low = high = a.read(slice(0, 1)).double().squeeze(0)
    difference = torch.zeros_like(low)
    for rows in a.row_spans():
        block = a.read(rows).double()
        low, high = low.minimum(block.amin(dim=0)), high.maximum(block.amax(dim=0))
        difference = difference.maximum((block - b.read(rows)).abs().amax(dim=0))
    return bool((difference <= SAME_WITHIN * (high - low)).all())
