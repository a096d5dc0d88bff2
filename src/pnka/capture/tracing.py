"""Watches one forward pass through hooks, which are gone when it ends."""

import sys
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np
import torch
from torch import Tensor, jit, nn
from torch.nn.modules import batchnorm, conv, pooling
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from pnka.capture import masks
from pnka.capture.feeding import Signature, as_tensor
from pnka.capture.layers import Keys, Layer, first_tensor, tensors_in
from pnka.capture.names import is_linear
from pnka.capture.sequences import Moment, Sequences, decoder_names, is_telling, pad_token_of
from pnka.errors import require
from pnka.points.batches import Batch

_CHANNELS_FIRST = (
    conv._ConvNd,
    batchnorm._NormBase,
    nn.GroupNorm,
    pooling._MaxPoolNd,
    pooling._AvgPoolNd,
    pooling._AdaptiveAvgPoolNd,
    pooling._AdaptiveMaxPoolNd,
)
_FEATURES_LAST = (nn.Embedding, nn.RNNBase, nn.MultiheadAttention)


@dataclass(frozen=True, eq=False)
class Use:
    """A tensor that went into or came out of a module that knows how many features it has, and perhaps where.

    Attributes:
        order: The axes, from the outermost in memory to the innermost.
        width: The number of features.
        axis: The axis that holds them, if the kind of module tells.
    """

    tensor: weakref.ref[Tensor]
    shape: tuple[int, ...]
    order: tuple[int, ...]
    width: int
    axis: int | None

    @classmethod
    def of(cls, module: nn.Module, tensor: Tensor) -> "Use":
        axis = _declared_feature_axis(module)
        if axis is None:  # it scales each feature by a weight
            width = module.get_parameter("weight").numel()
        else:
            axis %= tensor.ndim
            width = tensor.shape[axis]
        return cls(weakref.ref(tensor), tuple(tensor.shape), _memory_order(tensor), width, axis)

    def looks_like(self, tensor: Tensor) -> bool:
        """Whether `tensor` is laid out as this one was, with as many features in the same place."""
        return self.axis is not None and self.order == _memory_order(tensor) and tensor.shape[self.axis] == self.width

    def differs_only_in_width(self, tensor: Tensor) -> bool:
        """As after a concatenation or a gate."""
        if len(self.shape) != tensor.ndim:
            return False
        differing = [axis for axis in range(tensor.ndim) if self.shape[axis] != tensor.shape[axis]]
        return differing == [self.axis]


def _memory_order(tensor: Tensor) -> tuple[int, ...]:
    return tuple(sorted(range(tensor.ndim), key=lambda axis: -tensor.stride()[axis]))


def _knows_its_features(module: nn.Module) -> bool:
    weight = dict(module.named_parameters(recurse=False)).get("weight")
    is_scaling = weight is not None and not nn.parameter.is_lazy(weight) and weight.ndim == 1 and len(weight) > 1
    return is_scaling or _declared_feature_axis(module) is not None


def _declared_feature_axis(module: nn.Module) -> int | None:
    # By exact type, since subclasses of LayerNorm exist to normalize another axis. Conv1D is GPT-2's linear layer.
    is_norm = type(module) in (nn.LayerNorm, nn.RMSNorm)
    if is_norm or is_linear(module) or isinstance(module, _FEATURES_LAST) or type(module).__name__ == "Conv1D":
        return -1
    is_quantized_convolution = type(module).__module__.startswith("torch.ao") and hasattr(module, "in_channels")
    return 1 if isinstance(module, _CHANNELS_FIRST) or is_quantized_convolution else None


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
        is_survey: The pass also gathers what one batch shows for all: the `uses` and the `head_output`.
        calls: For each layer, what it gave each time that it ran.
        given: For each module, by name, the tensors that it was called with.
        result: What the call returned, which with a `forward` function need not be the model's `output`.
        head_output: What the last linear layer to run returned.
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
        """Store a copy of the tensor that `layer` selects from `value`."""
        passed_through = () if layer.input else self.given.get(layer.name, ())
        keys, original = layer.pick(value, passed_through)
        real = None
        if isinstance(original, PackedSequence):
            original, lengths = pad_packed_sequence(original, batch_first=True)
            real = masks.within_lengths(lengths, original.shape[1])
        if original.layout != torch.strided:
            original = original.to_dense()
        values = original.dequantize() if original.is_quantized else original
        values = values.to(torch.promote_types(values.dtype, torch.float32), copy=True)
        if not self.is_survey:
            original = values  # so that its memory is freed
        activation = Activation(values, original, keys, real, self.moment_of(layer, keys), len(self.uses))
        self.calls.setdefault(layer, []).append(activation)

    def moment_of(self, layer: Layer, keys: Keys) -> Moment:
        """The present moment, on the side of the model that the tensor under `keys` belongs to."""
        now = self.sequences.now
        # An encoder's result is handed out only after the decoder has run.
        if any(str(key).startswith("encoder_") for key in (*layer.keys, *keys)):
            return now._replace(side="source")
        is_at_the_end = not layer.name or (layer.input and layer.call == -1)
        if now.side == "either" and is_at_the_end:  # a model ends on its decoder's side
            return now._replace(side="target")
        return now


class Tracer:
    """Runs a model with hooks on the chosen layers, and on the modules that are given masks."""

    def __init__(self, model: nn.Module, title: str) -> None:
        self._title = title
        self.modules = dict(model.named_modules(remove_duplicate=False))
        self._hookable = {
            name: module for name, module in model.named_modules() if not isinstance(module, jit.ScriptModule)
        }
        self._pad_token = pad_token_of(model)
        self._decoders = decoder_names(self.modules)
        self._embeddings = [module for module in self._hookable.values() if isinstance(module, nn.Embedding)]
        self._watched_arguments = {}  # their names, for each module that may be given a mask or tokens
        for name, module in self._hookable.items():
            signature = Signature.of(module)
            if name in ("", *self._decoders) or signature.takes_any_keyword or any(map(is_telling, signature.names)):
                self._watched_arguments[name] = signature.names

    def trace(self, call: Callable[[], Any], batch: Batch, layers: list[Layer], survey: bool, last_only: bool) -> Trace:
        """Run `call`, which feeds `batch` to the model.

        Args:
            survey: Also gather the evidence on axes, which one batch gives for all.
            last_only: Keep only the last of `layers` to run.
        """
        trace = Trace(self._title, Sequences(self._pad_token, bool(self._decoders)), survey)
        trace.sequences.see_batch({key: _readable(key, part) for key, part in batch.parts.items()}, batch.size)
        inner = [layer for layer in dict.fromkeys(layers) if layer.name or layer.input]
        with ExitStack() as hooks:
            if inner:
                _run_every_layer(hooks)
            self._watch_arguments(trace, hooks)
            self._watch_embeddings(trace, hooks)
            if survey:
                self._watch_widths(trace, hooks)
                self._watch_heads(trace, hooks)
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
            if not layer.input:
                trace.keep(layer, output)

        hooks.enter_context(self.modules[layer.name].register_forward_pre_hook(before, with_kwargs=True))
        hooks.enter_context(self.modules[layer.name].register_forward_hook(after))

    def _watch_arguments(self, trace: Trace, hooks: ExitStack) -> None:
        def before(name: str, module: nn.Module, arguments: Any, keywords: Any) -> None:
            names = chain(self._watched_arguments[name], count())  # those of *args get numbers
            named = dict(zip(names, arguments, strict=False)) | keywords
            trace.sequences.see(named, is_decoder=name in self._decoders)
            if not name:
                trace.note_given(name, named)

        def after(model: nn.Module, arguments: Any, output: Any) -> None:
            trace.output = output

        for name in self._watched_arguments:
            hooks.enter_context(self.modules[name].register_forward_pre_hook(partial(before, name), with_kwargs=True))
            if not name:
                hooks.enter_context(self.modules[name].register_forward_hook(after))

    def _watch_embeddings(self, trace: Trace, hooks: ExitStack) -> None:
        for embedding in self._embeddings:
            hook = partial(trace.sequences.see_lookup, is_first=embedding is self._embeddings[0])
            hooks.enter_context(embedding.register_forward_pre_hook(hook))

    def _watch_heads(self, trace: Trace, hooks: ExitStack) -> None:
        def after(module: nn.Module, arguments: Any, output: Any) -> None:
            trace.head_output = output

        for module in filter(is_linear, self._hookable.values()):
            hooks.enter_context(module.register_forward_hook(after))

    def _watch_widths(self, trace: Trace, hooks: ExitStack) -> None:
        def note(module: nn.Module, arguments: Any, *output: Any) -> None:
            tensor = first_tensor(output or arguments)
            if tensor is not None and tensor.ndim > 2 and tensor.layout == torch.strided and not tensor.is_nested:
                trace.uses.append(Use.of(module, tensor))

        for module in filter(_knows_its_features, self._hookable.values()):
            hooks.enter_context(module.register_forward_pre_hook(note))
            hooks.enter_context(module.register_forward_hook(note))


def _readable(key: Any, part: Any) -> Any:
    """A batch's part as a tensor if it is an array, or a mask in lists, as a tokenizer makes for a function."""
    if masks.is_mask_name(key) and not isinstance(part, Tensor):
        with suppress(ValueError):  # lists of several lengths have no padding
            part = np.asarray(part)
    return as_tensor(part)


def _run_every_layer(until: ExitStack) -> None:
    """Fused attention and compiled code skip the hooks of the layers inside them, so both are switched off."""
    until.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
    torch.backends.mha.set_fastpath_enabled(False)
    if "torch._dynamo" in sys.modules:  # otherwise nothing is compiled, and importing it takes seconds
        until.enter_context(torch.compiler.set_stance("force_eager"))
