"""Watches one forward pass through hooks, which are gone when it ends."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from typing import Any

import torch
from torch import Tensor, jit, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from pnka.capture import masks
from pnka.capture.axes import Use, knows_its_features
from pnka.capture.feeding import Signature
from pnka.capture.layers import Keys, Layer, first_tensor, tensors_in
from pnka.capture.sequences import Moment, Sequences, decoder_names, is_telling, pad_token_of
from pnka.errors import require
from pnka.points.batches import Batch


@dataclass(frozen=True)
class Activation:
    """What a layer gave in one call.

    Attributes:
        values: A copy, or an in-place ReLU further on would erase the negatives.
        original: In a survey, the tensor itself, by which the modules that made and used it are known.
        keys: Where it was found within the layer's `select`.
        real: For a packed sequence, which is unpacked with the batch first, (B, T) True within its lengths.
        uses: How many of the trace's `uses` came before it.
    """

    values: Tensor
    original: Tensor
    keys: Keys
    real: Tensor | None
    moment: Moment
    uses: int


@dataclass
class Trace:
    """What one forward pass showed.

    Attributes:
        result: What the call returned, which with a `forward` function need not be the model's `output`.
        head_output: While the default layer is sought, what the last linear layer returned.
    """

    title: str
    sequences: Sequences
    is_survey: bool
    calls: dict[Layer, list[Activation]] = field(default_factory=dict)
    uses: list[Use] = field(default_factory=list)
    given: dict[str, list[Any]] = field(default_factory=dict)
    result: Any = None
    output: Any = None
    head_output: Any = None

    def activation(self, layer: Layer) -> Activation:
        calls = self.calls.get(layer, [])
        called = f"Layer {layer.name!r} of {self.title} was called {len(calls)} times in a forward pass"
        first_call = replace(layer, call=None).written_with("call=0")
        require(calls, f"{called}. Name a layer that runs.")
        require(
            len(calls) == 1 if layer.call is None else -len(calls) <= layer.call < len(calls),
            f"{called}. Pick a call from 0 to {len(calls) - 1}, as in {first_call}.",
        )
        return calls[layer.call or 0]

    def note_given(self, name: str, arguments: Any) -> None:
        """Before the call, since a module may add its results to the dict that it is given."""
        self.given[name] = [tensor for _, tensor in tensors_in(arguments)]

    def keep(self, layer: Layer, value: Any) -> None:
        keys, original = layer.pick(value, () if layer.input else self.given.get(layer.name, ()))
        real = None
        if isinstance(original, PackedSequence):
            original, lengths = pad_packed_sequence(original, batch_first=True)
            real = masks.within_lengths(lengths, original.shape[1])
        original = original if original.layout == torch.strided else original.to_dense()
        values = original.dequantize() if original.is_quantized else original
        values = values.to(torch.promote_types(values.dtype, torch.float32), copy=True)
        # An encoder's result is handed out only after the decoder has run.
        is_encoders = any(str(key).startswith("encoder_") for key in (*layer.keys, *keys))
        moment = self.sequences.now._replace(side="source") if is_encoders else self.sequences.now
        if moment.side == "either" and (not layer.name or (layer.input and layer.call == -1)):
            moment = moment._replace(side="target")  # a model ends on its decoder's side
        original = original if self.is_survey else values  # so that its memory is freed
        self.calls.setdefault(layer, []).append(Activation(values, original, keys, real, moment, len(self.uses)))


class Tracer:
    """Runs a model with hooks on the chosen layers, and on the modules that are given masks."""

    def __init__(self, model: nn.Module, title: str) -> None:
        self._title = title
        self.modules = dict(model.named_modules(remove_duplicate=False))
        self._hookable = {name: m for name, m in model.named_modules() if not isinstance(m, jit.ScriptModule)}
        self._pad_token, self._decoders = pad_token_of(model), decoder_names(self.modules)
        self._embeddings = [module for module in self._hookable.values() if isinstance(module, nn.Embedding)]
        signatures = {name: Signature.of(module) for name, module in self._hookable.items()}
        self._telling = {
            name: own.names
            for name, own in signatures.items()
            if name in ("", *self._decoders) or own.takes_any_keyword or any(map(is_telling, own.names))
        }

    def trace(self, call: Callable[[], Any], batch: Batch, layers: list[Layer], survey: bool, last_only: bool) -> Trace:
        """Run `call`, which feeds `batch` to the model.

        Args:
            survey: Also gather the evidence on axes, which one batch gives for all.
            last_only: Keep only the last of `layers` to run.
        """
        trace = Trace(self._title, Sequences(self._pad_token, bool(self._decoders)), survey)
        trace.sequences.see(masks.with_named_mask(batch.parts))
        inner = [layer for layer in dict.fromkeys(layers) if layer.name or layer.input]
        with ExitStack() as hooks:
            if inner:  # fused attention and compiled code skip the hooks of the layers inside them
                hooks.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
                torch.backends.mha.set_fastpath_enabled(False)
                if "torch._dynamo" in sys.modules:  # otherwise nothing is compiled, and importing it takes seconds
                    hooks.enter_context(torch.compiler.set_stance("force_eager"))
            self._watch_arguments(trace, hooks)
            for embedding in self._embeddings:
                hook = partial(trace.sequences.see_lookup, is_first=embedding is self._embeddings[0])
                hooks.enter_context(embedding.register_forward_pre_hook(hook))
            if survey:
                self._watch_widths(trace, hooks)
            for layer in inner:
                self._watch_layer(trace, hooks, layer, last_only)
            trace.result = call()
        for layer in set(layers) - set(inner):
            trace.keep(layer, trace.result)
        return trace

    def _watch_layer(self, trace: Trace, hooks: ExitStack, layer: Layer, last_only: bool) -> None:
        def before(module: nn.Module, arguments: Any, keywords: Any) -> None:
            is_sorted = any(isinstance(value, PackedSequence) and value.sorted_indices is None for value in arguments)
            require(
                not (is_sorted and trace.sequences.has_unsorted_lengths()),
                f"{self._title} sorts the examples by length before layer {layer.name!r}, whose rows would then belong "
                "to the wrong points. Name a later layer, or pack with enforce_sorted=False.",
            )
            if last_only:
                trace.calls.clear()
            if layer.input:
                trace.keep(layer, (*arguments, *keywords.values()))
            else:
                trace.note_given(layer.name, (arguments, keywords))

        def after(module: nn.Module, arguments: Any, output: Any) -> None:
            if last_only:
                trace.head_output = output
            if not layer.input:
                trace.keep(layer, output)

        hooks.enter_context(self.modules[layer.name].register_forward_pre_hook(before, with_kwargs=True))
        hooks.enter_context(self.modules[layer.name].register_forward_hook(after))

    def _watch_arguments(self, trace: Trace, hooks: ExitStack) -> None:
        def before(name: str, module: nn.Module, arguments: Any, keywords: Any) -> None:
            named = dict(zip(chain(self._telling[name], count()), arguments, strict=False)) | keywords
            trace.sequences.see(named, is_decoder=name in self._decoders)
            if not name:
                trace.note_given(name, named)

        def after(model: nn.Module, arguments: Any, output: Any) -> None:
            trace.output = output

        for name in self._telling:
            hooks.enter_context(self.modules[name].register_forward_pre_hook(partial(before, name), with_kwargs=True))
            if not name:
                hooks.enter_context(self.modules[name].register_forward_hook(after))

    def _watch_widths(self, trace: Trace, hooks: ExitStack) -> None:
        def note(module: nn.Module, arguments: Any, *output: Any) -> None:
            tensor = first_tensor(output or arguments)
            if tensor is not None and tensor.ndim > 2 and tensor.layout == torch.strided and not tensor.is_nested:
                trace.uses.append(Use.of(module, tensor))

        for module in filter(knows_its_features, self._hookable.values()):
            hooks.enter_context(module.register_forward_pre_hook(note))
            hooks.enter_context(module.register_forward_hook(note))
