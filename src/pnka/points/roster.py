"""Which points a loader's examples are: by the batches' own ids, or else by their place in the data set."""

from collections.abc import Sequence, Sized
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Subset

from pnka.errors import warn
from pnka.points.batches import Batch
from pnka.points.points import Points


class Roster:
    """Takes note of the examples as they arrive. Its points keep the data set's order as that of their source."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._ids: list[Any] = []
        self.indices: list[Any] = []
        self.count = 0

    def add(self, batch: Batch, size: int, ids: Sequence[Any] | None) -> None:
        self._ids += ids or ()
        self.indices += batch.indices
        self.count += size

    @cached_property
    def points(self) -> Points:
        """Once all have arrived."""
        is_traced = len(self.indices) == self.count  # collating may drop examples
        dataset: Any = getattr(self._loader, "dataset", None) if is_traced else None
        whole = len(dataset) if isinstance(dataset, Sized) else 0
        are_positions = is_traced and all(isinstance(index, int) and 0 <= index < whole for index in self.indices)
        if len(self._ids) == self.count:
            order = np.argsort(self.indices, kind="stable") if are_positions else np.arange(self.count)
            points = Points.named([self._ids[row] for row in order]).select(order.argsort())
            return points.noting({"ids": "from the batches"})
        if not is_traced:
            if "Random" in type(getattr(self._loader, "sampler", None)).__name__:
                warn("The loader shuffles, and ids are only the order of arrival. Yield dicts with an `id` entry.")
            return Points.numbered(self.count)
        points = _whole(dataset).select(self.indices) if are_positions else Points.named(self.indices)
        is_plain = points.ids == [str(position) for position in range(self.count)]
        return points if is_plain else points.noting({"ids": "files or indices in the data set"})


def _whole(dataset: Any) -> Points:
    positions: Sequence[int] = range(len(dataset))
    while isinstance(dataset, Subset):
        positions, dataset = [dataset.indices[position] for position in positions], dataset.dataset
    is_image_folder = all(hasattr(dataset, name) for name in ("root", "samples", "class_to_idx"))
    if not is_image_folder or len(dataset) != len(dataset.samples):
        return Points.numbered(len(positions))
    paths = (Path(dataset.samples[position][0]) for position in positions)
    return Points.named(
        (path.relative_to(dataset.root) if path.is_relative_to(dataset.root) else path).as_posix() for path in paths
    )
