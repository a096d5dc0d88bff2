"""Points as unit vectors, their distances, and the nearest neighbors of many of them at once."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix
from pnka.measures.memory import block_length, spans
from pnka.measures.precision import full_precision
from pnka.measures.products import matmul

BLOCK_VALUES = 1 << 25  # the most features read at once
QUERIES, CANDIDATES = 2048, 2048  # the sides of a block of distances, which is then small enough for malloc to reuse
RUN = 32  # columns that share a minimum


class Positions:
    """The rows of a matrix, standardized if it is scored so, for finding Euclidean distances.

    Args:
        centered: Subtract the mean. Standardizing does so anyway.
        frame: The mean and the scale, if they are not the matrix's own.
    """

    def __init__(self, space: Matrix, centered: bool = True, frame: Centered | None = None) -> None:
        frame = frame or Centered.of(space).checked()
        self.space, self._dtype = space, torch.float32 if centered else space.dtype
        self._frame = frame if centered or space.standardize else replace(frame, mean=torch.zeros_like(frame.mean))

    def __len__(self) -> int:
        return len(self.space)

    def rows_at_once(self, at_most: int) -> int:
        return min(at_most, max(RUN, BLOCK_VALUES // self.space.width))

    def exact(self, rows: Any) -> Tensor:
        """The rows of a slice or an index array, in float64."""
        return self._frame.read(torch.float64, rows)

    def read(self, rows: Any) -> Tensor:
        return self.exact(rows).float()

    def _is_directionless(self, block: Tensor) -> Tensor:
        return torch.zeros(len(block), dtype=torch.bool, device=block.device)

    def directionless(self) -> Tensor:
        """(N,) whether a row has no distances."""
        # Made up front: small results kept between large temporaries would fragment the heap.
        found = torch.empty(len(self), dtype=torch.bool, device=self.space.device)
        for rows in self.space.row_spans():
            found[rows] = self._is_directionless(self._frame.read(torch.float64, rows))
        return found

    def placed(self, rows: np.ndarray) -> Tensor:
        """(rows, d + 2): each point x, moved so that its distances lose few digits, then 1 and |x|^2."""
        placed = torch.ones(len(rows), self.space.width + 2, dtype=self._dtype, device=self.space.device)
        for span in spans(len(rows), block_length(64 * self.space.width, self.space.device)):
            block = self.exact(rows[span])
            moved = placed[span, :-2].copy_(block - self._middle)
            # A row of zeros has a cosine of 0 with everything: a squared distance of 2, where the origin has 1.
            placed[span, -1] = moved.square().sum(dim=1) + self._is_directionless(block)
        return placed

    @cached_property
    def _middle(self) -> Tensor:
        """A median, unlike the mean, is not dragged away by a few huge activations."""
        return self.exact(slice(0, None, 1 + len(self) // self.rows_at_once(256))).median(dim=0).values


class Directions(Positions):
    """The same at unit length, where the squared distance is 2 - 2 cosine. A row at the origin stays there."""

    def exact(self, rows: Any) -> Tensor:
        block = super().exact(rows)
        return block.div_(block.norm(dim=1, keepdim=True).clamp_(min=torch.finfo(block.dtype).tiny))

    def _is_directionless(self, block: Tensor) -> Tensor:
        return ~block.any(dim=1)


def placed_distances(queries: Tensor, candidates: Tensor) -> Tensor:
    """Squared distances between `placed` rows, in one product."""
    return matmul(torch.cat([-2 * queries[:, :-2], queries[:, -2:].flip(1)], dim=1), candidates.T)


@torch.no_grad()
def nearest(
    directions: Directions,
    rows: np.ndarray,
    k: int,
    progress: Callable[[list], Iterable] = iter,
    among: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The k other points with the highest cosine, nearest first. Ties go to the lower row.

    Args:
        among: The rows to search, in ascending order. By default, all.

    Returns:
        Their rows and their cosines, each (len(rows), k).
    """
    among = np.arange(len(directions)) if among is None else among
    batches = list(spans(len(rows), directions.rows_at_once(QUERIES)))
    with full_precision(directions.space.device):
        if np.array_equal(rows, among):
            found = _mutual_keys(directions, [rows[batch] for batch in batches], k, progress)
        else:
            found = [_nearest_keys(directions, rows[batch], k, among) for batch in progress(batches)]
    keys = torch.cat(found).cpu()
    return among[columns_of(keys).numpy()], (1 - (keys >> 32).int().view(torch.float32) / 2).numpy()


def _nearest_keys(directions: Directions, rows: np.ndarray, k: int, among: np.ndarray) -> Tensor:
    queries = directions.placed(rows)
    best = queries.new_empty(len(rows), 0, dtype=torch.int64)
    for span in spans(len(among), directions.rows_at_once(CANDIDATES)):
        candidates = among[span]
        distances = placed_distances(queries, directions.placed(candidates))
        (inside,) = np.isin(rows, candidates).nonzero()
        distances[inside, candidates.searchsorted(rows[inside])] = torch.inf
        best = _merged(best, distances, span.start, k)
    return best


def _mutual_keys(directions: Directions, batches: list[np.ndarray], k: int, progress: Callable) -> list[Tensor]:
    """When all points are sought among each other, a block of distances serves both ways, which halves the work."""
    starts = np.cumsum([0, *map(len, batches)]).tolist()
    best = [torch.empty(len(rows), 0, dtype=torch.int64, device=directions.space.device) for rows in batches]
    for own, rows in enumerate(progress(batches)):
        queries = directions.placed(rows)
        within = placed_distances(queries, queries).fill_diagonal_(torch.inf)
        best[own] = _merged(best[own], within, starts[own], k)
        for other in range(own + 1, len(batches)):
            distances = placed_distances(queries, directions.placed(batches[other]))
            best[own] = _merged(best[own], distances, starts[other], k)
            best[other] = _merged(best[other], distances.T, starts[own], k)
    return best


def _merged(best: Tensor, distances: Tensor, start: int, k: int) -> Tensor:
    """The k smallest of the keys in `best` and of a block whose first column is the candidate `start`."""
    parts = distances.split(block_length(64 * min(RUN * k, CANDIDATES), distances.device))
    found = torch.cat([smallest(_shortlist(part, k), k) for part in parts])
    return smallest(torch.cat([best, found + start], dim=1), k)


def _shortlist(distances: Tensor, k: int) -> Tensor:
    """Keys that include each row's k smallest: the k runs with the lowest minima. Minima are cheap; sorting is not."""
    if RUN * k >= distances.shape[1]:
        return sort_keys(as_integers(distances))
    if distances.shape[1] % RUN:
        distances = F.pad(distances, (0, -distances.shape[1] % RUN), value=torch.inf)
    minima = distances.unflatten(1, (-1, RUN)).amin(dim=2)
    runs = columns_of(smallest(sort_keys(as_integers(minima)), k))
    columns = (RUN * runs.unsqueeze(2) + torch.arange(RUN, device=runs.device)).flatten(1)
    return sort_keys(as_integers(distances.gather(1, columns)), columns)


def as_integers(distances: Tensor) -> Tensor:
    """Non-negative floats sort as their bits do, and integers are selected faster. `distances` is overwritten."""
    return distances.float().view(torch.int32).clamp_(min=0)


def sort_keys(distances: Tensor, columns: Tensor | None = None) -> Tensor:
    """An integer distance and its column in one number, so that a plain sort breaks ties by column."""
    columns = torch.arange(distances.shape[1], device=distances.device) if columns is None else columns
    return torch.add(columns, distances.long(), alpha=1 << 32)


def columns_of(keys: Tensor) -> Tensor:
    return keys & 0xFFFFFFFF


def smallest(keys: Tensor, k: int) -> Tensor:
    """The k smallest in each row, in order, or all if there are fewer."""
    k = min(k, keys.shape[1])
    if keys.device.type != "cpu":
        return keys.topk(k, dim=1, largest=False).values
    return torch.from_numpy(np.sort(np.partition(keys.numpy(), k - 1, axis=1)[:, :k], axis=1))
