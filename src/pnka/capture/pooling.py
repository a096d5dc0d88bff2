"""From an activation with the batch first to rows of features."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import torch
from torch import Tensor

from pnka.errors import require

POOLINGS = ("mean", "max", "first", "last", "flatten", "tokens")
Pooling: TypeAlias = str | Callable[..., Tensor]


def pool(positions: Tensor, real: Tensor | None, pooling: str) -> Tensor:
    """(B, T, d) to a row for each example, or for each token, over the positions where the (B, T) `real` is True."""
    if real is None:
        real = torch.ones(positions.shape[:2], dtype=torch.bool, device=positions.device)
    if pooling == "tokens":
        return positions[real]
    require(real.any(dim=1).all(), "An example's attention mask is all zeros, so it has no tokens to pool")
    if pooling in ("first", "last"):  # padding may be on either side
        index = real.int().argmax(dim=1) if pooling == "first" else real.cumsum(dim=1).argmax(dim=1)
        return positions[torch.arange(len(positions), device=positions.device), index]
    if not real.all():
        neutral = -torch.inf if pooling == "max" else 0
        positions = positions.masked_fill(~real.unsqueeze(2), neutral)
    if pooling == "max":
        return positions.amax(dim=1)
    if pooling == "flatten":
        return positions.flatten(1)
    return positions.sum(dim=1) / real.sum(dim=1, keepdim=True)


def takes_mask(function: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # built-in functions have no signature
        return "mask" in inspect.signature(function).parameters
    return False


def pool_with(function: Callable[..., Any], values: Tensor, real: Tensor | None) -> Tensor:
    """A row for each example, by a user's function of the activation and, if it takes one, the mask."""
    pooled = torch.as_tensor(function(values, mask=real) if takes_mask(function) else function(values))
    require(
        pooled.shape[:1] == values.shape[:1],
        f"The pooling function gave shape {tuple(pooled.shape)} for {len(values)} examples, and must give a row for "
        'each. For a point for each token, use pooling="tokens".',
    )
    return pooled.reshape(len(values), -1)
