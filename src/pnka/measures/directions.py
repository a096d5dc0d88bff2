"""Points as unit vectors, and the nearest neighbors of many of them at once."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pnka.measures import selection
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix
from pnka.measures.memory import spans
from pnka.measures.products import matmul

BLOCK_VALUES = 1 << 25  # the most features read at once
QUERIES, CANDIDATES = 2048, 8192  # the sides of a block of cosines
RUN = 32  # columns that share a maximum


class Directions:
    """The rows of a space, standardized if it was scored so, at unit length."""

    def __init__(self, space: Matrix, centered: bool = True) -> None:
        self.space = space
        self._centered = Centered.of(space) if centered or space.standardize else None

    def __len__(self) -> int:
        return len(self.space)

    def rows_at_once(self, at_most: int) -> int:
        return min(at_most, max(RUN, BLOCK_VALUES // self.space.width))

    def read(self, rows: Any) -> Tensor:
        """The rows of a slice or an index array. One at the origin stays there."""
        if self._centered is None:  # the cosines may then all be near 1, where only float64 tells them apart
            return _unit(self.space.read(rows).double())
        return _unit(self._centered.read(self.space.dtype, rows)).float()


def _unit(block: Tensor) -> Tensor:
    return F.normalize(block, dim=1, eps=torch.finfo(block.dtype).tiny)


def nearest(
    directions: Directions, rows: np.ndarray, k: int, progress: Callable[[list[slice]], Iterable[slice]] = iter
) -> tuple[np.ndarray, np.ndarray]:
    """The k other points with the highest cosine, nearest first. Ties go to the lower row.

    Returns:
        Their rows and their cosines, each (len(rows), k).
    """
    batches = list(spans(len(rows), directions.rows_at_once(QUERIES)))
    keys = torch.cat([_nearest_keys(directions, rows[batch], k) for batch in progress(batches)]).cpu()
    distances = (keys >> 32).int().view(torch.float32)
    return selection.columns_of(keys).numpy(), (1 - distances).numpy()


def _nearest_keys(directions: Directions, rows: np.ndarray, k: int) -> Tensor:
    queries = directions.read(rows)
    best = queries.new_empty(len(rows), 0, dtype=torch.int64)
    for span in spans(len(directions), directions.rows_at_once(CANDIDATES)):
        count = span.stop - span.start
        cosines = matmul(queries, F.pad(directions.read(span), (0, 0, 0, -count % RUN)).T)
        cosines[:, count:] = -torch.inf
        (inside,) = np.nonzero((span.start <= rows) & (rows < span.stop))
        cosines[inside, rows[inside] - span.start] = -torch.inf
        columns = _shortlist(cosines, k)
        best = _smallest(torch.cat([best, _keys(cosines.gather(1, columns), columns + span.start)], dim=1), k)
    return best


def _shortlist(cosines: Tensor, k: int) -> Tensor:
    """Columns that include each row's k largest: the k runs with the largest maxima. Maxima are cheap; topk is not."""
    maxima = cosines.unflatten(1, (-1, RUN)).amax(dim=2)
    runs = selection.columns_of(_smallest(_keys(maxima, torch.arange(maxima.shape[1], device=maxima.device)), k))
    return (RUN * runs.unsqueeze(2) + torch.arange(RUN, device=runs.device)).flatten(1)


def _keys(cosines: Tensor, columns: Tensor) -> Tensor:
    return selection.keys(selection.as_integers(1 - cosines), columns)


def _smallest(keys: Tensor, k: int) -> Tensor:
    return selection.smallest(keys, min(k, keys.shape[1]))
