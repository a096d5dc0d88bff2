"""Plain functions as models: an ONNX session, an `encode` method, a client for an API."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pnka.errors import InputError, require


class Function(nn.Module):
    """A function from a whole batch to its features. A module's method runs as the module would: in eval mode."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function, self.owner = function, getattr(function, "__self__", None)

    def forward(self, batch: Any) -> Any:
        return self.function(batch)


def as_module(model: Any, title: str, forward: Callable[[Any, Any], Any] | None) -> nn.Module:
    """With `forward`, any object is a model."""
    if isinstance(model, nn.Module):
        return model
    if forward is not None:
        return Function(partial(forward, model))
    require(
        type(model).__name__ != "ExportedProgram",
        f'{title} is an ExportedProgram, which cannot be called. Pass its .module(), with layer="".',
    )
    require(
        callable(model) and not isinstance(model, type),
        f"{title} must be a torch.nn.Module, or a function from a batch to its features, not a {type(model).__name__}",
    )
    return Function(model)


def as_tensors(result: Any, size: int | None, title: str) -> Any:
    """`result` with tensors for its arrays and for its lists of `size` vectors."""
    if type(result) is dict:
        return {key: as_tensors(item, size, title) for key, item in result.items()}
    if type(result) in (tuple, list) and not _is_list_of_rows(result, size):
        return [as_tensors(item, size, title) for item in result]
    if type(result) is list and isinstance(result[0], Tensor):
        return torch.stack(result)
    result = result.toarray() if hasattr(result, "toarray") else result
    if isinstance(result, Tensor) or not (type(result) is list or hasattr(result, "__array__")):
        return result
    try:
        array = np.array(result)
    except ValueError:
        raise InputError(f"{title} gave vectors of different lengths for one batch") from None
    return torch.from_numpy(array) if array.dtype.kind in "biuf" else result


def _is_list_of_rows(result: Any, size: int | None) -> bool:
    """As opposed to a list of several results, such as an ONNX session's."""
    if type(result) is not list or not result:
        return False
    if isinstance(result[0], Tensor | np.ndarray):
        return result[0].ndim == 1 and size in (None, len(result))
    return isinstance(result[0], list | tuple | float | int)
