"""When scores say less than they seem to. Each function gives a warning's text, or "" if there is no cause."""

import torch

from pnka.measures.dominance import Dominance
from pnka.measures.matrix import Matrix, on_one_device

HIGH_CHANCE = 0.5
NEARLY_ALL = 0.9
# Among a handful of features, such as logits, one direction often holds most of the kernel and hides little.
HANDFUL, NEARLY_ALL_OF_A_HANDFUL = 16, 0.99
SAME_WITHIN = 1e-4  # of a feature's range


def chance_caution(chance: float) -> str:
    if chance < HIGH_CHANCE:
        return ""
    return (
        f"Shuffled rows already score {chance:.3f}, so high scores say little here. "
        "This happens when there are few points for the number of features; use more points."
    )


def what_dominates(matrix: Matrix, shares: Dominance) -> str:
    limit = NEARLY_ALL if matrix.width > HANDFUL else NEARLY_ALL_OF_A_HANDFUL
    if matrix.width > 1 and shares.direction >= limit:
        return f"one direction holds {shares.direction:.1%} of the kernel of {matrix.name}"
    for count, share in enumerate(shares.features, start=1):
        if share >= limit and 8 * count <= matrix.width:
            return f"{count} of {matrix.width:,} features hold {share:.1%} of the kernel of {matrix.name}"
    return ""


def dominance_caution(findings: list[str], standardize: bool) -> str:
    """`findings` are from `what_dominates`."""
    if not findings:
        return ""
    listed = "; ".join(findings[:3]) + (f"; and so on for {len(findings) - 3} more" if len(findings) > 3 else "")
    way_out = (
        "That is so even after standardize; the neighbor overlap (neighbors=K or --neighbors K) may say more."
        if standardize
        else "To give every feature the same weight, pass standardize=True or --standardize."
    )
    return (
        f"A dominant direction hides other changes, so that even unrelated inputs can score near 1: {listed}. {way_out}"
    )


def same_values(a: Matrix, b: Matrix) -> bool:
    """Whether every feature agrees but for rounding, in which case nothing can be hidden."""
    if a.width != b.width:
        return False
    a, b = on_one_device(a, b)
    low = high = a.read(slice(0, 1)).double().squeeze(0)
    difference = torch.zeros_like(low)
    for rows in a.row_spans():
        block = a.read(rows).double()
        low, high = low.minimum(block.amin(dim=0)), high.maximum(block.amax(dim=0))
        difference = difference.maximum((block - b.read(rows)).abs().amax(dim=0))
    return bool((difference <= SAME_WITHIN * (high - low)).all())


def undefined_caution(ids: list[str], measure: str, reason: str) -> str:
    if not ids:
        return ""
    which = f"the point {ids[0]!r}" if len(ids) == 1 else f"{len(ids):,} points, starting with {ids[0]!r}"
    return f"{measure} is NaN for {which}: {reason}."
