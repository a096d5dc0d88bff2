"""What a loader's batch means, and how to feed it to a model."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from pnka.errors import InputError
from pnka.models.capture.layers import first_tensor

LABEL_KEYS = ("labels", "label", "target", "y")
ID_KEYS = ("id", "ids", "idx", "index")


@dataclass(frozen=True)
class Batch:
    """From inputs alone, (inputs, labels, ...), or a dict."""

    whole: Any
    inputs: Any
    labels: list[Any] | None
    ids: list[Any] | None
    size: int

    @classmethod
    def of(cls, batch: Any) -> "Batch":
        inputs, labels, ids = batch, None, None
        if isinstance(batch, Mapping):
            labels, ids = (next((batch[key] for key in keys if key in batch), None) for keys in (LABEL_KEYS, ID_KEYS))
            inputs = {key: value for key, value in batch.items() if key not in LABEL_KEYS + ID_KEYS}
        elif isinstance(batch, tuple | list) and batch and not isinstance(batch[0], str):
            inputs, labels = batch[0], batch[1] if len(batch) > 1 else None
        tensor = first_tensor(inputs)
        if tensor is not None and tensor.ndim:
            size = len(tensor)
        elif isinstance(inputs, tuple | list):
            size = len(inputs)
        else:
            raise InputError(f"The loader gave a {type(batch).__name__} with no batch of tensors in it")
        return cls(batch, inputs, _one_each(labels, size), _one_each(ids, size), size)

    @property
    def mask(self) -> Tensor | None:
        return self.inputs.get("attention_mask") if isinstance(self.inputs, Mapping) else None

    def feed(self, model: nn.Module) -> Any:
        inputs = copied_for(model, self.inputs)
        if not isinstance(inputs, Mapping):
            return model(inputs)
        parameters = inspect.signature(model.forward).parameters
        tensors = {key: value for key, value in inputs.items() if first_tensor(value) is not None}
        named = {key: value for key, value in inputs.items() if key in parameters}
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            named |= tensors
        if named:
            return model(**named)
        return model(*tensors.values()) if len(tensors) == 1 and "batch" not in parameters else model(inputs)


def copied_for(model: nn.Module, value: Any) -> Any:
    """On the model's device and in its precision. A copy, since a model may overwrite what the next one is to see."""
    if isinstance(value, Mapping):
        return {key: copied_for(model, item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(copied_for(model, item) for item in value)
    if not isinstance(value, Tensor):
        return value
    weight = next(
        (tensor for tensor in chain(model.parameters(), model.buffers()) if tensor.is_floating_point()), value
    )
    return value.to(weight.device, weight.dtype if value.is_floating_point() else value.dtype, copy=True)


def _one_each(values: Any, size: int) -> list[Any] | None:
    """As a list, if there is one plain value for each example."""
    if isinstance(values, torch.Tensor):
        return values.flatten().tolist() if values.numel() == size else None
    plain = isinstance(values, tuple | list) and len(values) == size and first_tensor(values) is None
    return list(values) if plain else None
