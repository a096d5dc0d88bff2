"""What can be said against a score. It is found here, for comparisons, studies and the gate alike."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pnka.measures.matrix import Matrix
from pnka.measures.neighbors import many_neighbors_caution
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES

HIGH_CHANCE = 0.5
NEARLY_ALL = 0.9
# Among a handful of features, such as logits, one direction often holds most of the kernel and hides little.
HANDFUL, NEARLY_ALL_OF_A_HANDFUL = 16, 0.99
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
        found["neighbors"] = many_neighbors_caution(pair.k, len(pair.reference_rows))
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
    if pair.dominant is None or pair.beyond is None:
        return ""
    whole, beyond = (pd.Series(MEASURES["unbiased"].scores(own)).mean() for own in (pair, pair.beyond))
    limit = NEARLY_ALL if min(pair.a.width, pair.b.width) > HANDFUL else NEARLY_ALL_OF_A_HANDFUL
    # The few directions that tell classes apart dominate too, and a score that rests on them is not misleading.
    is_inflated = (max(pair.top_shares) >= limit and whole - beyond > 0.02) or (whole > 0.99 and beyond < 0.8)
    if not (is_inflated or beyond - whole > 0.05):
        return ""
    count, (first, second) = pair.dominant
    finding = (
        "A dominant direction decides the scores, whatever the rest of the features do: "
        f"{'one direction holds' if count == 1 else f'{count} directions hold'} {first:.1%} of the kernel of "
        f"{pair.a.name} and {second:.1%} of that of {pair.b.name}. "
        f"The rest has an unbiased score of {beyond:z.3f}."
    )
    return f"{finding} To rank the points by it, sort by the column beyond_dominant." if ways_out else finding
