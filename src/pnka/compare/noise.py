"""Whether a point changed by more than it does between seeds. docs/comparing.md gives the reasoning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pnka.errors import require
from pnka.measures.alignment import row_products
from pnka.measures.matrix import MIN_ROWS, Matrix

FALSE_ALARM_RATE = 0.01
RESCORINGS = 2
_FLOOR = 1e-5  # scores are only this accurate, so smaller distances from 1 are all alike


def require_rate(false_alarm_rate: float) -> None:
    require(0 < false_alarm_rate < 0.5, f"the false-alarm rate must be between 0 and 0.5, not {false_alarm_rate}")


def beyond_noise(
    a: Any,
    b: Any,
    seeds: Sequence[Any],
    false_alarm_rate: float = FALSE_ALARM_RATE,
    kernel: str = "linear",
    bandwidth: float = 1.0,
) -> pd.DataFrame:
    """Judge each point's change from features A to B by its changes from A to other seeds of A.

    Columns: `seed_pnka` (the mean score against the seeds), `drop` (how far the score against B lies below it),
    `p_value` and `beyond_noise`.
    """
    require_rate(false_alarm_rate)
    anchor, others = Matrix.of(a, "A"), [Matrix.of(b, "B"), *(Matrix.of(seed, "a baseline") for seed in seeds)]

    def scored(rows: np.ndarray | None) -> np.ndarray:
        references = [None if rows is None else (anchor.select(rows), other.select(rows)) for other in others]
        products = (row_products(anchor, o, kernel, bandwidth, r)[2] for o, r in zip(others, references, strict=True))
        return np.array([product.cosines().cpu().numpy() for product in products])

    scores = scored(None)
    seed_pnka = scores[1:].mean(axis=0)
    p_value, flagged = _judge(scores, false_alarm_rate)
    # A point that moves is in every other point's kernel row, and drags their scores down too. So the points are
    # judged again, against the unflagged ones only; or, if those are too few, against the steadier half.
    for _ in range(RESCORINGS):
        if flagged.any():
            kept = max(int((~flagged).sum()), len(flagged) // 2, MIN_ROWS)
            p_value, flagged = _judge(scored(np.sort(np.lexsort((-scores[0], flagged))[:kept])), false_alarm_rate)
    return pd.DataFrame(
        {"seed_pnka": seed_pnka, "drop": seed_pnka - scores[0], "p_value": p_value, "beyond_noise": flagged}
    )


def _judge(scores: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """p-values and flags from (1 + seeds, N) scores, B's first."""
    # Noise grows with the distance from 1, so distances are compared by their ratio.
    distances = np.log(np.maximum(1 - scores, _FLOOR))
    changed, noise = distances[0], distances[1:]
    if len(noise) == 1:  # nothing to learn a point's own level from, so all points share one
        excess, null = changed, noise[0]
    else:
        # Each seed in turn stands where B does, against the others.
        excess = changed - noise.mean(axis=0)
        null = (noise - (noise.sum(axis=0) - noise) / (len(noise) - 1)).ravel()
    null = np.sort(null[~np.isnan(null)])
    p_value = np.where(np.isnan(excess), np.nan, (1 + len(null) - np.searchsorted(null, excess)) / (1 + len(null)))
    return p_value, (p_value <= rate) & (changed > noise.mean(axis=0))
