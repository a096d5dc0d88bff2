"""Puts a model into eval mode, and back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch
from torch import nn


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode without gradients. Afterward every module's mode and statistics are as they were."""
    # Frozen TorchScript has no mode.
    modes = [(module, module.training) for module in model.modules() if hasattr(module, "training")]
    # Quantization observers update their statistics even in eval mode.
    buffers = [
        (buffer, buffer.clone())
        for buffer in model.buffers()
        if not nn.parameter.is_lazy(buffer) and buffer.layout == torch.strided and not buffer.is_meta
    ]
    try:
        with suppress(NotImplementedError):  # an exported model's mode was fixed by the export
            model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training
        for buffer, before in buffers:
            if not buffer.equal(before):
                buffer.data = before
