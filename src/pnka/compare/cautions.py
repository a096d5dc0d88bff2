"""What can be said against a score. It is found here, for comparisons, studies and the gate alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from pnka.errors import InputError, require
from pnka.measures.alignment import cka
from pnka.measures.matrix import Matrix
from pnka.measures.neighbors import many_neighbors_caution
from pnka.measures.pair import Dominant, Pair
from pnka.measures.registry import MEASURES
from pnka.measures.spectrum import share_between_classes

HIGH_CHANCE = 0.5
ANOTHER_STORY = 0.1  # between the mean unbiased score and that beyond the dominant directions
EXPLAINED = 0.5  # classes explain the dominant directions if most of what those hold lies between them
CHANCE, DOMINANCE = "chance", "dominance"


def cautions_of(
    pair: Pair,
    scores: Mapping[str, np.ndarray],
    id_of: Callable[[int], str],
    ways_out: bool = True,
    classes: Any = None,
) -> dict[str, str]:
    """The text of each warning that applies, by its kind.

    Args:
        scores: (N,) for each measure that was computed, by name.
        id_of: Names the point in a row.
        ways_out: Name the options that help, which only a comparison has.
        classes: (N,) labels or predictions, if there are any. Directions that tell them apart are expected.
    """
    found = {}
    already_named = np.zeros(len(pair), bool)  # a point that lacks several scores is named once
    for name, values in scores.items():
        found[name] = _undefined(name, np.flatnonzero(np.isnan(values) & ~already_named), id_of)
        already_named |= np.isnan(values)
    found[CHANCE] = _high_chance(pair.chance)
    found[DOMINANCE] = _dominance(pair, classes, ways_out)
    if any(MEASURES[name].uses_neighbors for name in scores):
        found["neighbors"] = many_neighbors_caution(pair.k, len(pair.reference_rows))
    return {kind: text for kind, text in found.items() if text}


def require_no_packed_bits(matrices: Sequence[Matrix]) -> None:
    """Binary embeddings are often stored eight features to a byte, and those bytes are not features."""
    for matrix, other in permutations(matrices, 2):
        require(
            not _holds_packed_bits(matrix, other),
            f"{matrix.name} seems to hold packed bits, eight to a byte: as bits, it is more like {other.name} than as "
            'numbers. Compare numpy.unpackbits(values.astype("uint8"), axis=1) instead. If the bytes are numbers '
            "after all, compare values / 256, which changes no score.",
        )


def _holds_packed_bits(matrix: Matrix, other: Matrix) -> bool:
    if other.width < 8 or matrix.width != math.ceil(other.width / 8):
        return False
    numbers, theirs = (side.read(slice(0, 1000)).detach().cpu().numpy() for side in (matrix, other))
    are_whole_numbers = np.array_equal(numbers, numbers.round())
    span_a_byte = numbers.min() >= -128 and 16 <= numbers.max() - numbers.min() < 256
    if not (are_whole_numbers and span_a_byte):
        return False
    bits = np.unpackbits(numbers.astype(int).astype(np.uint8), axis=1)
    try:
        return bool(cka(theirs, bits, unbiased=True) > cka(theirs, numbers, unbiased=True))
    except InputError:  # the scoring refuses such features too, and by their own names
        return False


def _undefined(name: str, rows: np.ndarray, id_of: Callable[[int], str]) -> str:
    if not len(rows):
        return ""
    which = "the point" if len(rows) == 1 else f"{len(rows):,} points, starting with"
    return f"{MEASURES[name].title} is NaN for {which} {id_of(rows[0])!r}: {MEASURES[name].undefined}."


def _high_chance(chance: float) -> str:
    if chance < HIGH_CHANCE:
        return ""
    return (
        f"Shuffled rows already score {chance:.3f}, so high scores say little here. "
        "This happens when there are few points for the number of features. The unbiased score is 0 by chance."
    )


def _dominance(pair: Pair, classes: Any, ways_out: bool) -> str:
    """There is one reason to warn: what lies beyond the dominant directions tells another story than the scores do."""
    if pair.dominant is None:
        return ""
    whole, beyond = (pd.Series(MEASURES[name].scores(pair)).mean() for name in ("unbiased", "beyond_dominant"))
    if not abs(whole - beyond) > ANOTHER_STORY or _classes_explain(pair, pair.dominant, classes):
        return ""
    first, second = pair.dominant.shares
    finding = (
        "A dominant direction decides the scores, whatever the rest of the features do: "
        f"{_what_holds(pair.dominant)} {first:.1%} of the kernel of {pair.a.name} and {second:.1%} of that of "
        f"{pair.b.name}. The rest has an unbiased score of {beyond:z.3f}."
    )
    way_out = 'To rank the points by the rest, pass score="beyond_dominant" or --score beyond_dominant.'
    return f"{finding} {way_out}" if ways_out else finding


def _classes_explain(pair: Pair, dominant: Dominant, classes: Any) -> bool:
    if classes is None or dominant.huge_rows:
        return False
    codes, _ = pd.factorize(np.asarray(classes))
    placements = [side.placement for side in pair.counted_once.sides]
    return all(share_between_classes(placement, dominant.directions, codes) > EXPLAINED for placement in placements)


def _what_holds(dominant: Dominant) -> str:
    counts = {"direction": dominant.directions, "huge row": dominant.huge_rows}
    parts = [f"one {noun}" if count == 1 else f"{count:,} {noun}s" for noun, count in counts.items() if count]
    return f"{' and '.join(parts)} {'holds' if sum(counts.values()) == 1 else 'hold'}"
