"""The one reading of a loader: the parts of its batches, how many examples they hold, and which."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence
from torch.utils.data import DataLoader, IterableDataset, Subset, default_collate

from pnka.errors import require, warn
from pnka.points.points import Points

LABEL_KEYS = ("labels", "label", "target", "y")
ID_KEYS = ("id", "ids", "idx", "index")
ONE_AT_A_TIME = "If the loader yields single examples, batch them, as DataLoader(examples, batch_size=32) does."
_FROM_THE_DATA_SET = "files or indices in the data set"
_ARRAYS = (Tensor, np.ndarray, PackedSequence)
_PLAIN = (str, int, float, np.generic, PurePath, type(None))


class Images(list):
    """(channels, H, W) tensors, one for each example, as detectors take them. Other lists of tensors hold parts."""


@dataclass(frozen=True)
class Batch:
    """From inputs alone, (inputs, labels, ...), a dict, or (dict, labels).

    Attributes:
        parts: A dict's entries by name and a tuple's by position. Inputs alone are part 0.
        size: The number of examples, unless the parts leave it open, as the nodes and edges of graphs do.
        indices: Those of the examples in the data set, if they can be traced.
    """

    whole: Any
    parts: dict[Any, Any]
    size: int | None
    indices: Sequence[Any] = ()

    @classmethod
    def of(cls, whole: Any, indices: Sequence[Any] = ()) -> "Batch":
        require(not isinstance(whole, _PLAIN), f"The loader gave a {type(whole).__name__} as a batch. {ONE_AT_A_TIME}")
        parts: dict[Any, Any] = {0: whole}
        if isinstance(whole, Mapping):
            parts = dict(whole)
        elif _is_tuple_of_parts(whole):
            parts = dict(enumerate(whole))
            if isinstance(whole[0], Mapping):
                inputs = parts.pop(0)
                parts = {**inputs, **parts}
        return cls(whole, parts, _size(parts), indices)

    @property
    def inputs(self) -> Any:
        """The first part, which may be a dict."""
        return self.whole[0] if _is_tuple_of_parts(self.whole) else self.whole

    def described(self, size: int) -> dict[Any, list[Any]]:
        """The parts that have one plain value for each example."""
        parts = {"y": getattr(self.whole, "y", None)} | self.parts  # a batch of graphs has its labels as an attribute
        as_lists = {key: _one_each(part, size) for key, part in parts.items()}
        return {key: values for key, values in as_lists.items() if values is not None}

    def columns(self, size: int, fed: Collection[Any] = ()) -> dict[str, list[Any]]:
        """What describes the examples, as `id`, `label`, `text` or under its own key.

        Args:
            fed: The parts that the model reads, none of which is taken for a tuple's labels.
        """
        described = self.described(size)
        inputs = described.pop(0, None)
        columns = {"text": inputs} if inputs and isinstance(inputs[0], str) else {}
        unfed_positions = [key for key in described if isinstance(key, int) and key not in fed]
        for name, keys in {"id": ID_KEYS, "label": (*LABEL_KEYS, *unfed_positions)}.items():
            key = next((key for key in keys if key in described), None)
            if key is not None:
                columns[name] = described.pop(key)
        return columns | {part_name(key): values for key, values in described.items()}

    def take(self, positions: list[int]) -> "Batch":
        """The examples at `positions`. Sequences keep their length, so only batch axes change."""

        def taken(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {key: taken(item) for key, item in value.items()}
            if _is_tuple_of_parts(value) and (value is self.whole or isinstance(value[0], _ARRAYS)):
                return rebuilt(value, [taken(item) for item in value])
            length = _length(value)
            if length != self.size:
                # Such as a graph's edges, which would point beyond the nodes that are left.
                require(length is None or not isinstance(value, _ARRAYS), "A part has no entry for each example")
                return value
            if isinstance(value, tuple | list):
                return rebuilt(value, [value[at] for at in positions])
            return value[positions]

        return Batch.of(taken(self.whole))


class Roster:
    """Which points a loader's examples are: by the batches' own ids, or else by their place in the data set.

    It takes note of the examples as they arrive. Its points keep the data set's order as that of their source.
    """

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
        has_ids = len(self._ids) == self.count
        if self._has_positions:
            return self._by_own_ids(np.argsort(self.indices, kind="stable")) if has_ids else self._by_data_set()

        is_shuffled = "Random" in type(getattr(self._loader, "sampler", None)).__name__
        if has_ids:
            points = self._by_own_ids(np.arange(self.count))
        elif self._is_traced:
            points = Points.named(self.indices).noting({"ids": _FROM_THE_DATA_SET})
        else:
            if is_shuffled:
                warn("The loader shuffles, and ids are only the order of arrival. Yield dicts with an `id` entry.")
            points = Points.numbered(self.count)
        return replace(points, disorder="the loader shuffles") if is_shuffled else points

    @property
    def _is_traced(self) -> bool:
        """Whether each example's index in the data set is known. Collating may drop examples."""
        return len(self.indices) == self.count

    @property
    def _has_positions(self) -> bool:
        """A data set may also be indexed by keys of its own."""
        dataset = getattr(self._loader, "dataset", None)
        if not (self._is_traced and isinstance(dataset, Sized)):
            return False
        size = len(dataset)
        return all(isinstance(index, int) and 0 <= index < size for index in self.indices)

    def _by_own_ids(self, source_order: np.ndarray) -> Points:
        source = Points.named([self._ids[arrival] for arrival in source_order])
        return source.select(source_order.argsort()).noting({"ids": "from the batches"})

    def _by_data_set(self) -> Points:
        points = _points_of(self._loader.dataset).select(self.indices)
        only_count = points.ids == [str(position) for position in range(self.count)]
        return points if only_count else points.noting({"ids": _FROM_THE_DATA_SET})


def _points_of(dataset: Any) -> Points:
    """A folder of images names its points by their files. Those of other data sets are numbered."""
    positions: Sequence[int] = range(len(dataset))
    while isinstance(dataset, Subset):
        positions = [dataset.indices[position] for position in positions]
        dataset = dataset.dataset
    is_image_folder = all(hasattr(dataset, name) for name in ("root", "samples", "class_to_idx"))
    if not is_image_folder or len(dataset) != len(dataset.samples):
        return Points.numbered(len(positions))
    paths = [Path(dataset.samples[position][0]) for position in positions]
    within_root = [path.relative_to(dataset.root) if path.is_relative_to(dataset.root) else path for path in paths]
    return Points.named(path.as_posix() for path in within_root)


def batches_of(loader: Iterable[Any]) -> Iterator[Batch]:
    """The batches that are not empty, from one pass."""
    is_iterable = isinstance(loader, Iterable) or hasattr(loader, "__getitem__")
    require(is_iterable, f"loader must yield batches, and a {type(loader).__name__} does not")
    require(not isinstance(loader, _ARRAYS), "loader is one array. Pass its batches, as in inputs.split(64).")
    is_first = True
    # Default collation stacks images. Otherwise the first batch decides, since a short last one may look like a list.
    may_list_images = getattr(loader, "collate_fn", None) is not default_collate
    wholes, their_indices = _with_indices(loader)
    for whole, indices in zip(wholes, their_indices, strict=False):
        listed = _with_images_listed(whole, by_shape=is_first) if may_list_images else None
        may_list_images = listed is not None
        batch = Batch.of(whole if listed is None else listed, indices)
        if batch.size != 0:
            is_first = False
            yield batch
    require(not is_first, "The loader gave no batches")


def _with_images_listed(whole: Any, by_shape: bool) -> Any:
    """With `Images` for the batch itself or for its inputs; None if neither is a list of images."""
    if isinstance(whole, Mapping):
        listed = {key: Images(part) for key, part in whole.items() if _are_images(part, by_shape)}
        return {**whole, **listed} if listed else None
    if _are_images(whole, by_shape):
        return Images(whole)
    if _is_tuple_of_parts(whole) and _are_images(whole[0], by_shape):
        return rebuilt(whole, [Images(whole[0]), *whole[1:]])
    return None


def _are_images(value: Any, by_shape: bool) -> bool:
    if not isinstance(value, tuple | list) or not value:
        return False
    if not all(isinstance(item, Tensor) and item.ndim == 3 for item in value):
        return False
    # Two gray images cannot be told from one sequence with its targets.
    channels = (3,) if len(value) == 2 else (1, 3)
    return not by_shape or all(len(item) in channels and min(item.shape[1:]) >= 8 for item in value)


def _with_indices(loader: Any) -> tuple[Iterable[Any], Iterable[Sequence[Any]]]:
    """A DataLoader with its order drawn beforehand, and the indices of each batch."""
    is_plain = isinstance(loader, DataLoader) and type(loader).__iter__ is DataLoader.__iter__
    has_indices = is_plain and not isinstance(loader.dataset, IterableDataset) and loader.batch_sampler is not None
    if not (has_indices and loader.in_order):
        return loader, repeat(())
    order = [list(indices) for indices in loader.batch_sampler]
    fixed = copy.copy(loader)
    # A DataLoader forbids setting its sampler, and building a new one would lose what a subclass has set.
    vars(fixed).update(batch_sampler=order, persistent_workers=False, _iterator=None)
    return fixed, map(_as_plain_indices, order)


def _as_plain_indices(indices: list[Any]) -> list[Any]:
    return [index.item() if hasattr(index, "item") else index for index in indices]


def part_name(key: Any) -> str:
    return f"part {key}" if isinstance(key, int) else str(key)


def rebuilt(container: Any, items: list[Any]) -> Any:
    """A list, tuple or named tuple of the same type, with other items."""
    return container._make(items) if hasattr(container, "_make") else type(container)(items)


def _is_tuple_of_parts(value: Any) -> bool:
    """As opposed to a list of examples, such as texts or pictures."""
    if not isinstance(value, tuple | list) or isinstance(value, PackedSequence | Images):
        return False
    return any(isinstance(item, (*_ARRAYS, tuple, list, Mapping)) for item in value)


def _length(value: Any) -> int | None:
    """How many examples a part holds, if it holds any."""
    if isinstance(value, PackedSequence):
        return int(value.batch_sizes[0])
    if isinstance(value, Mapping):
        return _size(dict(value))
    if isinstance(value, tuple | list):
        has_views = _is_tuple_of_parts(value) and isinstance(value[0], _ARRAYS)
        length_of_a_view = _length(value[0]) if has_views else None
        return length_of_a_view or len(value)
    shape = getattr(value, "shape", ())
    return next(iter(shape), None)


def _size(parts: dict[Any, Any]) -> int | None:
    lengths = {key: length for key, value in parts.items() if (length := _length(value)) is not None}
    if len(set(lengths.values())) == 1:
        return next(iter(lengths.values()))
    # The parts disagree, but there is one label for each example.
    last_position = len(parts) - 1
    for key in (*LABEL_KEYS, *ID_KEYS, last_position):
        if key in lengths and _one_each(parts[key], lengths[key]) is not None:
            return lengths[key]
    return None


def _one_each(values: Any, size: int) -> list[Any] | None:
    """As a list, if there is one plain value for each example."""
    if isinstance(values, Tensor | np.ndarray):
        return values.reshape(size).tolist() if values.shape in ((size,), (size, 1)) else None
    if not isinstance(values, tuple | list) or len(values) != size:
        return None
    return list(values) if all(isinstance(value, _PLAIN) for value in values) else None
