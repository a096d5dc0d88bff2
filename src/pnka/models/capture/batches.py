"""What the parts of a loader's batch are, and how many examples it holds."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePath
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from pnka.errors import require

LABEL_KEYS = ("labels", "label", "target", "y")
ID_KEYS = ("id", "ids", "idx", "index")
ONE_AT_A_TIME = "If the loader yields single examples, batch them, as DataLoader(examples, batch_size=32) does."
_ARRAYS = (Tensor, np.ndarray, PackedSequence)
_PLAIN = (str, int, float, np.generic, PurePath, type(None))


@dataclass(frozen=True)
class Batch:
    """From inputs alone, (inputs, labels, ...), a dict, or (dict, labels).

    Attributes:
        parts: A dict's entries by name and a tuple's by position. Inputs alone are part 0.
        size: The number of examples, unless the parts leave it open, as the nodes and edges of graphs do.
    """

    whole: Any
    parts: dict[Any, Any]
    size: int | None

    @classmethod
    def of(cls, whole: Any) -> "Batch":
        require(not isinstance(whole, _PLAIN), f"The loader gave a {type(whole).__name__} as a batch. {ONE_AT_A_TIME}")
        parts: dict[Any, Any] = {0: whole}
        if isinstance(whole, Mapping):
            parts = dict(whole)
        elif _is_tuple_of_parts(whole):
            parts = dict(enumerate(whole))
            if isinstance(whole[0], Mapping):
                parts = {**parts.pop(0), **parts}
        return cls(whole, parts, _size(parts))

    @property
    def inputs(self) -> Any:
        """The first part, which may be a dict."""
        return self.whole[0] if _is_tuple_of_parts(self.whole) else self.whole

    def described(self, size: int) -> dict[Any, list[Any]]:
        """The parts that have one plain value for each example."""
        parts = {"y": getattr(self.whole, "y", None)} | self.parts  # a batch of graphs has its labels as an attribute
        return {key: values for key, part in parts.items() if (values := _one_each(part, size)) is not None}

    def columns(self, size: int, fed: Collection[Any] = ()) -> dict[str, list[Any]]:
        """What describes the examples, as `id`, `label`, `text` or under its own key.

        Args:
            fed: The parts that the model reads, none of which is taken for a tuple's labels.
        """
        described = self.described(size)
        first = described.pop(0, None)
        columns = {"text": first} if first and isinstance(first[0], str) else {}
        positions = [key for key in described if isinstance(key, int) and key not in fed]
        for name, keys in (("id", ID_KEYS), ("label", (*LABEL_KEYS, *positions))):
            key = next((key for key in keys if key in described), None)
            if key is not None:
                columns[name] = described.pop(key)
        return columns | {part_name(key): values for key, values in described.items()}

    def with_one_more(self) -> "Batch":
        """The same examples and the first one again. Sequences keep their length, so only batch axes change."""

        def extended(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {key: extended(item) for key, item in value.items()}
            if _is_tuple_of_parts(value) and (value is self.whole or isinstance(value[0], _ARRAYS)):
                return _rebuilt(value, [extended(item) for item in value])
            if _length(value) != self.size:
                return value
            rows = [*range(len(value)), 0]
            return value[rows] if isinstance(value, Tensor | np.ndarray) else type(value)(value[row] for row in rows)

        return Batch.of(extended(self.whole))


def part_name(key: Any) -> str:
    return f"part {key}" if isinstance(key, int) else str(key)


def copied_for(model: nn.Module, value: Any) -> Any:
    """On the model's device and in its precision. A copy, since a model may overwrite what the next one is to see."""
    if isinstance(value, Mapping):
        return {key: copied_for(model, item) for key, item in value.items()}
    if isinstance(value, PackedSequence):
        return value._replace(data=copied_for(model, value.data)).to(_weight(model, value.data).device)
    if isinstance(value, tuple | list):
        return _rebuilt(value, [copied_for(model, item) for item in value])
    if isinstance(value, Tensor):
        weight = _weight(model, value)
        return value.to(weight.device, weight.dtype if value.is_floating_point() else value.dtype, copy=True)
    if isinstance(value, np.ndarray):
        return value.copy()
    if hasattr(value, "to") and (weight := _weight(model, None)) is not None:  # such as a batch of graphs
        return copy.deepcopy(value).to(weight.device)
    return value


def _weight(model: nn.Module, otherwise: Any) -> Any:
    weights = chain(model.parameters(), model.buffers())
    return next((tensor for tensor in weights if tensor.is_floating_point() and not tensor.is_meta), otherwise)


def _rebuilt(container: Any, items: list[Any]) -> Any:
    return container._make(items) if hasattr(container, "_make") else type(container)(items)


def _is_tuple_of_parts(value: Any) -> bool:
    """As opposed to a list of examples, such as texts or pictures."""
    if not isinstance(value, tuple | list) or isinstance(value, PackedSequence):
        return False
    return any(isinstance(item, (*_ARRAYS, tuple, list, Mapping)) for item in value)


def _length(value: Any) -> int | None:
    if isinstance(value, PackedSequence):
        return int(value.batch_sizes[0])
    if isinstance(value, Mapping):
        return _size(dict(value))
    if isinstance(value, tuple | list):
        return _length(value[0]) if value and isinstance(value[0], _ARRAYS) and _length(value[0]) else len(value)
    shape = getattr(value, "shape", ())
    return next(iter(shape), None)


def _size(parts: dict[Any, Any]) -> int | None:
    lengths = {key: length for key, value in parts.items() if (length := _length(value)) is not None}
    if len(set(lengths.values())) == 1:
        return next(iter(lengths.values()))
    # The parts disagree, but there is one label for each example.
    for key in (*LABEL_KEYS, *ID_KEYS, len(parts) - 1):
        if key in lengths and _one_each(parts[key], lengths[key]) is not None:
            return lengths[key]
    return None


def _one_each(values: Any, size: int) -> list[Any] | None:
    """As a list, if there is one plain value for each example."""
    if isinstance(values, Tensor | np.ndarray):
        return values.reshape(size).tolist() if values.shape in ((size,), (size, 1)) else None
    plain = isinstance(values, tuple | list) and len(values) == size and all(isinstance(v, _PLAIN) for v in values)
    return list(values) if plain else None
