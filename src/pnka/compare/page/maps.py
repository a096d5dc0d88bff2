"""A 2-D map of each space, aligned so that a point which did not move has the same place on all of them.

t-SNE and UMAP would each take longer than the whole page may, and lay out even equal spaces differently.
"""

from collections.abc import Sequence

import numpy as np
import torch

from pnka.measures.directions import Directions
from pnka.measures.memory import spans

SAMPLE = 500
STEPS = 150
STRANGERS = 5  # the random points that push each point away in a step
SPREAD = 4.0  # the radius that the projection is given, in units of the forces' reach
REPULSION = 3.0
SOFTENING = 0.5  # a harder push would blow rounding errors up into different maps
TETHER = 0.02  # of a point to its projection
COUPLING = 0.5  # of a point's shifts on the different maps


def aligned_projections(spaces: Sequence[Directions]) -> np.ndarray:
    """Each space on the plane that best matches the two principal components of all the spaces together.

    Returns:
        (spaces, N) complex positions, with a mean square of 1 in each space.
    """
    count = len(spaces[0])
    size = min(count, *(space.rows_at_once(SAMPLE) for space in spaces))
    sample = np.sort(np.random.default_rng(0).choice(count, size, replace=False))
    kernel = torch.zeros(size, size, dtype=torch.float64)
    for space in spaces:
        block = space.read(sample)
        kernel += (block @ block.T).cpu()
    components = torch.linalg.eigh(kernel).eigenvectors[:, [-1, -2]].float()
    return np.stack([_projected(space, sample, components) for space in spaces])


def _projected(space: Directions, sample: np.ndarray, target: torch.Tensor) -> np.ndarray:
    # Orthogonal Procrustes: the space is turned toward the target, and never stretched.
    left, _, right = torch.linalg.svd(space.read(sample).cpu().T @ target, full_matrices=False)
    plane = (left @ right).to(space.space.device)
    x, y = torch.cat([space.read(rows) @ plane for rows in spans(len(space), len(sample))]).cpu().numpy().T
    positions = x + 1j * y
    return positions / (np.sqrt(np.mean(np.abs(positions) ** 2)) or 1)


def gathered(projections: np.ndarray, neighbors: Sequence[np.ndarray]) -> np.ndarray:
    """Pull apart the clusters that projections pile up, with UMAP's forces: neighbors attract and strangers repel.

    The maps stay aligned because a point meets the same strangers on each, and is held near its projection and near
    the shift that it has on the other maps.

    Args:
        projections: (spaces, N) complex positions.
        neighbors: For each space, (N, k) rows.
    """
    random, count = np.random.default_rng(0), projections.shape[1]
    anchors, shifts = SPREAD * projections, np.zeros_like(projections)
    neighbors = [np.ascontiguousarray(rows.T) for rows in neighbors]
    for rate in np.linspace(1, 0, STEPS, endpoint=False, dtype=np.float32):
        strangers = random.integers(count, size=(STRANGERS, count))
        # Repulsion starts weak, so that a cluster gathers before others can split it.
        repulsion = REPULSION * min(1, 2.5 * (1 - float(rate)))
        positions = zip(anchors + shifts, neighbors, strict=True)
        forces = np.stack([_forces(places, rows, strangers, repulsion) for places, rows in positions])
        shifts += rate * (forces - TETHER * shifts + _pull(shifts.mean(axis=0) - shifts) * COUPLING)
    return (anchors + shifts) / SPREAD


def _forces(positions: np.ndarray, neighbors: np.ndarray, strangers: np.ndarray, repulsion: float) -> np.ndarray:
    pulled = 2 * _pull(positions[neighbors] - positions).mean(axis=0)
    return pulled - repulsion * _push(positions[strangers] - positions).sum(axis=0)


def _pull(offsets: np.ndarray) -> np.ndarray:
    """A spring that slackens with distance, so that a point can leave for good."""
    return offsets * (1 / (1 + _squared(offsets)))


def _push(offsets: np.ndarray) -> np.ndarray:
    squared = _squared(offsets)
    return offsets * (1 / ((SOFTENING + squared) * (1 + squared)))


def _squared(offsets: np.ndarray) -> np.ndarray:
    return offsets.real**2 + offsets.imag**2
