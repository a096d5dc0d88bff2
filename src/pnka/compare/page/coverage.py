"""Which points a page holds, and in how much detail. The lowest scores come first."""

import numpy as np
import pandas as pd

MAX_IN_FULL = 50_000  # up to here, every point has its neighbors and its picture
IN_DETAIL_BEYOND = 5_000
MAX_COSINES = 2 * MAX_IN_FULL**2  # computed to find neighbors, over all layers
MAX_LISTED = 200_000
MAX_SCORES = 4_000_000  # listed over all layers


def detailed_rows(ranked: np.ndarray, spaces: int) -> np.ndarray:
    """The rows that get neighbors: all, or else the lowest and an even spread of the rest to hold them against."""
    total = len(ranked)
    count = min(total if total <= MAX_IN_FULL else IN_DETAIL_BEYOND, max(1, MAX_COSINES // (spaces * total)))
    lowest = count - count // 5
    spread = np.linspace(lowest, total - 1, count // 5).round().astype(int)
    return np.sort(np.concatenate([ranked[:lowest], ranked[spread]]))


def linked_rows(detailed: np.ndarray, neighbors: list[np.ndarray]) -> np.ndarray:
    """The detailed rows, and then their neighbors."""
    return pd.unique(np.concatenate([detailed, *(rows.ravel() for rows in neighbors)]))


def listed_rows(ranked: np.ndarray, linked: np.ndarray, views: int) -> np.ndarray:
    return np.union1d(ranked[: min(MAX_LISTED, MAX_SCORES // views)], linked)


def pictured_rows(total: int, linked: np.ndarray) -> np.ndarray:
    return np.arange(total) if total <= MAX_IN_FULL else linked[:MAX_IN_FULL]
