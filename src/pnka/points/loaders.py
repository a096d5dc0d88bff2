"""Traces the examples that a DataLoader yields back to its data set."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, Subset


def with_ids(loader: Iterable[Any]) -> tuple[Iterable[Any], list[list[str]] | None]:
    """`loader` with its order drawn beforehand, and each batch's files or indices in the data set, if knowable."""
    if not isinstance(loader, DataLoader) or not _follows_its_sampler(loader):
        return loader, None
    order = [list(indices) for indices in loader.batch_sampler or ()]
    fixed = copy.copy(loader)
    # A DataLoader forbids setting its sampler, and building a new one would lose what a subclass has set.
    vars(fixed).update(batch_sampler=order, persistent_workers=False, _iterator=None)
    return fixed, [[_id(loader.dataset, index) for index in indices] for indices in order]


def is_shuffled(loader: Iterable[Any]) -> bool:
    return "Random" in type(getattr(loader, "sampler", None)).__name__


def _follows_its_sampler(loader: DataLoader[Any]) -> bool:
    is_indexed = not isinstance(loader.dataset, IterableDataset) and loader.batch_sampler is not None
    return is_indexed and loader.in_order and type(loader).__iter__ is DataLoader.__iter__


def _id(dataset: Any, index: Any) -> str:
    source, position = dataset, index
    while isinstance(source, Subset):
        position, source = source.indices[position], source.dataset
    # The attributes of torchvision's ImageFolder and DatasetFolder.
    if all(hasattr(source, name) for name in ("root", "samples", "class_to_idx")) and len(source) == len(
        source.samples
    ):
        path = Path(source.samples[position][0])
        return (path.relative_to(source.root) if path.is_relative_to(source.root) else path).as_posix()
    return str(index.item() if hasattr(index, "item") else index)
