"""The scale that the histogram, the box plots and the colors share. scale.js is its other half."""

import math
from dataclasses import dataclass

import numpy as np

BINS = 48
RESOLUTION = 1e-6  # scores closer to 1 than this are all alike
MIN_SPAN = 1e-4  # or rounding errors would fill the histogram
CROWDED = 0.2  # the share of a linear scale below which the bulk of the scores needs another


@dataclass(frozen=True)
class ScoreScale:
    """`low` and `high` are positions: scores, or on a logarithmic scale their number of nines (2 for 0.99)."""

    logarithmic: bool
    low: float
    high: float
    digits: int  # the decimals that tell typical scores apart

    @classmethod
    def fitting(cls, scores: np.ndarray, chance: float | None) -> "ScoreScale":
        """Linear, unless the scores crowd near 1. It reaches the chance level and 1 where that costs little room."""
        nines = _nines(scores)
        crowded = np.ptp(scores) > MIN_SPAN and _bulk(scores) < min(CROWDED, _bulk(nines) / 1.5)
        digits = min(6, max(4, math.ceil(np.median(nines)) + 1)) if np.ptp(scores) > RESOLUTION else 4
        chances = np.array([] if chance is None else [chance])
        positions, landmarks = (nines, _nines(chances)) if crowded else (scores, np.append(1, chances))
        low, high = min(positions.min(), positions.max() - MIN_SPAN), positions.max()
        reach = 1.3 * (high - low)
        for landmark in landmarks:
            if max(high, landmark) - min(low, landmark) <= reach:
                low, high = min(low, landmark), max(high, landmark)
        return cls(bool(crowded), float(low), float(high), digits)

    def counts(self, scores: np.ndarray) -> list[int]:
        positions = _nines(scores) if self.logarithmic else scores
        bins = np.floor((positions - self.low) / (self.high - self.low) * BINS).clip(0, BINS - 1)
        return np.bincount(bins.astype(int), minlength=BINS).tolist()


def _nines(scores: np.ndarray) -> np.ndarray:
    return -np.log10(np.maximum(1 - scores, RESOLUTION))


def _bulk(positions: np.ndarray) -> float:
    """The share of their range that the middle 80% of the positions take."""
    low, high = np.quantile(positions, [0.1, 0.9])
    return (high - low) / (np.ptp(positions) or 1)
