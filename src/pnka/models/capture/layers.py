"""Which activation to take from a model, and how to make it one row for each example."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from pnka.errors import InputError, require

POOLINGS = ("mean", "max", "first", "last", "flatten")
Pooling: TypeAlias = str | Callable[[Tensor], Tensor]
_CHANNELS_FIRST_1D = (nn.Conv1d, nn.BatchNorm1d, nn.MaxPool1d, nn.AvgPool1d, nn.AdaptiveAvgPool1d, nn.AdaptiveMaxPool1d)


@dataclass(frozen=True)
class Layer:
    """A layer, for the cases that its name alone does not settle.

    Attributes:
        name: As in `model.named_modules()`; "" is the whole model.
        call: Which call, from 0 (or from -1 backwards), if a forward pass calls the module more than once.
        select: An index or key, or a tuple of them, into a tuple or dict result. By default, its first tensor.
        input: Take what the module is given instead of what it returns.
        batch_axis: By default 0, or 1 for modules with `batch_first=False` and for a recurrent layer's states.
        feature_axis: The axis that pooling keeps. By default the last for tokens, and 1 for convolutional maps.
    """

    name: str
    call: int | None = None
    select: int | str | tuple[int | str, ...] | None = None
    input: bool = False
    batch_axis: int | None = None
    feature_axis: int | None = None

    def __str__(self) -> str:
        name = self.name or "output"
        name += "".join(f"[{key!r}]" for key in self._path()) + (
            "" if self.call in (None, -1) else f", call {self.call}"
        )
        return f"input of {name}" if self.input else name

    def _path(self) -> tuple[int | str, ...]:
        return () if self.select is None else self.select if isinstance(self.select, tuple) else (self.select,)

    def pick(self, value: Any) -> Tensor:
        for key in self._path():
            try:
                value = value[key] if not isinstance(value, Tensor) else None
            except (KeyError, IndexError, TypeError):
                offered = f"the keys {list(value)}" if isinstance(value, Mapping) else f"a {type(value).__name__}"
                raise InputError(f"Layer {self}: nothing to select by {key!r} in {offered}") from None
        tensor = first_tensor(value)
        if tensor is None:
            raise InputError(f"Layer {self} gives no tensor. Check the name and `select`.")
        return tensor

    def rows(self, values: Tensor, module: nn.Module, size: int, pooling: Pooling, mask: Tensor | None) -> Tensor:
        """(size, d) features from one batch's activation."""
        values = values.movedim(self._batch_axis(values, module), 0) if values.ndim > 1 else values
        require(
            values.shape[:1] == (size,),
            f"Layer {self} has shape {tuple(values.shape)} for a batch of {size}. Say where the batch is, as in "
            f"Layer({self.name!r}, batch_axis=1).",
        )
        if callable(pooling):
            return pooling(values).reshape(size, -1)
        if values.ndim < 3:
            return values.reshape(size, -1)
        tokens = values.ndim == 3 and not isinstance(module, _CHANNELS_FIRST_1D)
        usual = -1 if tokens or (isinstance(module, nn.Linear | nn.LayerNorm)) else 1
        positions = values.movedim(usual if self.feature_axis is None else self.feature_axis, -1).flatten(1, -2)
        fits = mask is not None and mask.shape == positions.shape[:2]
        return _pool(positions, mask.to(values.device, torch.bool) if mask is not None and fits else None, pooling)

    def _batch_axis(self, values: Tensor, module: nn.Module) -> int:
        if self.batch_axis is not None:
            return self.batch_axis
        second_result = not self.input and self._path()[:1] not in ((), (0,))
        if isinstance(module, nn.RNNBase) and second_result:
            return 1
        batch_first = getattr(getattr(module, "self_attn", module), "batch_first", True)
        return int(values.ndim == 3 and not batch_first and not second_result)


def first_tensor(value: Any) -> Tensor | None:
    if isinstance(value, Tensor):
        return value
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, tuple | list) else ()
    return next((tensor for tensor in map(first_tensor, items) if tensor is not None), None)


def _pool(positions: Tensor, mask: Tensor | None, pooling: str) -> Tensor:
    """(B, T, d) to one row an example, over the positions that `mask` keeps."""
    if mask is None:
        mask = torch.ones(positions.shape[:2], dtype=torch.bool, device=positions.device)
    require(mask.any(dim=1).all(), "An example's attention mask is all zeros, so it has no tokens to pool")
    if pooling in ("first", "last"):  # padding may be on either side
        index = mask.int().argmax(dim=1) if pooling == "first" else mask.cumsum(dim=1).argmax(dim=1)
        return positions[torch.arange(len(positions), device=positions.device), index]
    if pooling == "max":
        return positions.masked_fill(~mask.unsqueeze(2), -torch.inf).amax(dim=1)
    kept = positions.masked_fill(~mask.unsqueeze(2), 0)
    return kept.flatten(1) if pooling == "flatten" else kept.sum(dim=1) / mask.sum(dim=1, keepdim=True)
