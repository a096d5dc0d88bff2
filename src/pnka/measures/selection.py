"""The smallest entries in each row of a block of distances. Ties go to the lower column."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

ROWS_IN_CACHE = 32


def as_integers(distances: Tensor) -> Tensor:
    """Non-negative floats sort as their bits do, and integers are selected faster. `distances` is overwritten."""
    return distances.float().view(torch.int32).clamp_(min=0)


def shared_counts(first: Tensor, second: Tensor, sizes: list[int]) -> Tensor:
    """(len(sizes), rows): how many columns are among the `size` smallest in both blocks, which are overwritten."""
    count = counts_by_cutoff if first.device.type == "cpu" else counts_by_rank
    return count(as_integers(first), as_integers(second), sizes)


def counts_by_rank(first: Tensor, second: Tensor, sizes: list[int]) -> Tensor:
    """Never reads a value back, so a GPU is never kept waiting."""
    most = max(sizes)
    in_first, in_second = (columns_of(smallest(keys(block), most)) for block in (first, second))
    places = torch.arange(most, dtype=torch.int32, device=first.device).expand_as(in_first)
    place_in_first = torch.full_like(first, most, dtype=torch.int32).scatter_(1, in_first, places)
    standing = place_in_first.gather(1, in_second)
    return torch.stack([(standing[:, :size] < size).sum(dim=1) for size in sizes])


def counts_by_cutoff(first: Tensor, second: Tensor, sizes: list[int]) -> Tensor:
    """numpy selects values with SIMD, several times as fast as topk finds their positions."""

    def count(start: int) -> np.ndarray:
        masks = (_masks(block[start : start + ROWS_IN_CACHE].numpy(), sizes) for block in (first, second))
        return np.bitwise_and(*masks).view(np.uint8).sum(axis=2, dtype=np.min_scalar_type(max(sizes)))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return torch.from_numpy(np.hstack(list(pool.map(count, range(0, len(first), ROWS_IN_CACHE))), dtype=np.int64))


def _masks(distances: np.ndarray, sizes: list[int]) -> np.ndarray:
    """(len(sizes), rows, columns): whether an entry is among the `size` smallest of its row."""
    most = max(sizes)
    ordered = np.sort(np.partition(distances, most, axis=1)[:, : most + 1], axis=1).T
    cutoffs = ordered[np.subtract(sizes, 1)]
    masks = distances <= cutoffs[:, :, None]
    for index, row in np.argwhere(ordered[sizes] == cutoffs):
        room = sizes[index] - ordered[:, row].searchsorted(cutoffs[index, row])
        masks[index, row, np.flatnonzero(distances[row] == cutoffs[index, row])[room:]] = False
    return masks


def keys(distances: Tensor, columns: Tensor | None = None) -> Tensor:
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


def either_side_of(values: Tensor, rank: int) -> tuple[float, float]:
    """What sorting would put at `rank` - 1 and at `rank`. `values` may be left in another order."""
    if values.device.type != "cpu":
        lower, upper = values.sort().values[rank - 1 : rank + 1].tolist()
        return lower, upper
    array = values.numpy()
    array.partition(rank)
    return float(array[:rank].max()), float(array[rank])
