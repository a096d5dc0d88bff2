"""Records a model's activations, and leaves the model as it was."""

import difflib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pnka.errors import InputError, require
from pnka.measures.memory import require_memory
from pnka.models.capture.batches import Batch, copied_for
from pnka.models.capture.layers import Layer, Pooling, first_tensor

Forward = Callable[[nn.Module, Any], Any]


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    # Quantisation observers update their statistics even in eval mode.
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers() if not nn.parameter.is_lazy(buffer)]
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training
        for buffer, before in buffers:
            if not buffer.equal(before):
                buffer.data = before


class Recorder:
    """One model's features over a loader. With `layers` None, it takes the input of the last linear layer to run."""

    def __init__(
        self, model: nn.Module, title: str, layers: list[Layer] | None, pooling: Pooling, forward: Forward | None
    ) -> None:
        require(isinstance(model, nn.Module), f"{title} must be a torch.nn.Module, not a {type(model).__name__}")
        self.model, self.layers = model, layers or []
        self.title, self._pooling, self._forward = title, pooling, forward
        self._modules = dict(model.named_modules(remove_duplicate=False))
        for layer in self.layers:
            self._require_module(layer.name)
        # By name, to include the quantised kinds, which are not subclasses.
        self._linear = [
            name
            for name, m in self._modules.items()
            if isinstance(m, nn.Linear) or type(m).__name__ in ("Linear", "LinearReLU")
        ]
        require(
            layers or self._linear,
            f'{title} has no linear layer to default to. Name one with layer=; "" is its output.',
        )
        self._features: list[list[Tensor]] = []
        self._logits: list[Tensor | None] = []

    def _require_module(self, name: str) -> None:
        if name not in self._modules:
            nearest = difflib.get_close_matches(name, [known for known in self._modules if known], n=5, cutoff=0)
            is_weight = name in dict(self.model.named_parameters())
            hint = f" That is a weight of the layer {name.rpartition('.')[0]!r}." * is_weight
            raise InputError(
                f"{self.title} has no layer {name!r}.{hint} The nearest names are: {', '.join(map(repr, nearest))}"
            )

    def record(self, batch: Batch) -> None:
        watched = self.layers or [Layer(name, call=-1, input=True) for name in self._linear]
        calls: dict[Layer, list[Tensor]] = {}

        def keep(layer: Layer, module: nn.Module, arguments: Any, keywords: Any, output: Any = None) -> None:
            if not self.layers:  # still looking for the last linear layer
                calls.clear()
            values = layer.pick((*arguments, *keywords.values()) if layer.input else output)
            values = values.dequantize() if values.is_quantized else values
            # A copy, or an in-place ReLU further on would erase the negatives.
            calls.setdefault(layer, []).append(values.to(torch.promote_types(values.dtype, torch.float32), copy=True))

        with ExitStack() as hooks:
            for layer in dict.fromkeys(watched):
                module = self._modules[layer.name]
                if layer.name or layer.input:
                    require(
                        not isinstance(module, torch.jit.ScriptModule),
                        f'{self.title} is TorchScript, which hides its layers. Use layer="".',
                    )
                    register = module.register_forward_pre_hook if layer.input else module.register_forward_hook
                    hooks.enter_context(register(partial(keep, layer), with_kwargs=True))
            output = (
                self._forward(self.model, copied_for(self.model, batch.whole))
                if self._forward
                else batch.feed(self.model)
            )
        for layer in dict.fromkeys(watched):
            if not (layer.name or layer.input):
                keep(layer, self.model, (), {}, output)
        self.layers = self.layers or list(calls)
        require(self.layers, f"No linear layer of {self.title} ran. Name a layer with layer=.")
        self._features.append([self._rows(layer, calls.get(layer, []), batch) for layer in self.layers])
        self._logits.append(_logits_in(output, batch.size))

    def _rows(self, layer: Layer, calls: list[Tensor], batch: Batch) -> Tensor:
        where = f"Layer {layer.name!r} of {self.title} was called {len(calls)} times in a forward pass"
        require(calls, f"{where}. Name a layer that runs.")
        require(
            len(calls) == 1 if layer.call is None else -len(calls) <= layer.call < len(calls),
            f"{where}. Pick a call from 0 to {len(calls) - 1}, as in Layer({layer.name!r}, call=0).",
        )
        rows = layer.rows(calls[layer.call or 0], self._modules[layer.name], batch.size, self._pooling, batch.mask)
        width = self._features[0][self.layers.index(layer)].shape[1] if self._features else rows.shape[1]
        require(
            rows.shape[1] == width,
            f'Layer {layer} has {width} features in one batch and {rows.shape[1]} in another. Use pooling="mean".',
        )
        return rows.cpu()

    def bytes_a_batch(self) -> int:
        return sum(rows.nbytes for rows in self._features[0])

    def features(self, index: int) -> Tensor:
        return torch.cat([batch[index] for batch in self._features])

    def logits(self) -> Tensor | None:
        known = [batch for batch in self._logits if batch is not None]
        return torch.cat(known) if len(known) == len(self._logits) else None


def require_room(recorders: list[Recorder], batches: int) -> None:
    """Called after the first batch, so that a pass that cannot end is not begun."""
    needed = 2 * batches * sum(recorder.bytes_a_batch() for recorder in recorders)
    way_out = "Pool the features, use fewer examples, or save them as .npy files for `pnka compare`, which streams."
    require_memory(needed, torch.device("cpu"), "Keeping these features", way_out)


def _logits_in(output: Any, size: int) -> Tensor | None:
    logits = first_tensor(output.get("logits") if isinstance(output, Mapping) else output)
    if logits is None or logits.ndim != 2 or len(logits) != size or logits.shape[1] < 2:
        return None
    return (logits.dequantize() if logits.is_quantized else logits).to("cpu", torch.float32, copy=True)
