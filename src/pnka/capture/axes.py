"""Which axis of an activation is the batch and which the features, from evidence rather than from their sizes alone."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn.modules import batchnorm, conv, pooling

from pnka.capture.layers import Keys, Layer
from pnka.capture.names import is_linear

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
_TRANSFORMERS = (
    nn.TransformerEncoderLayer,
    nn.TransformerDecoderLayer,
    nn.TransformerEncoder,
    nn.TransformerDecoder,
    nn.Transformer,
)


@dataclass(frozen=True, eq=False)
class Use:
    """A tensor that went into or came out of a module that knows how many features it has, and perhaps where."""

    tensor: weakref.ref[Tensor]
    shape: tuple[int, ...]
    order: tuple[int, ...]  # the axes, from the outermost in memory to the innermost
    width: int
    axis: int | None

    @classmethod
    def of(cls, module: nn.Module, tensor: Tensor) -> "Use":
        axis = _declared_feature_axis(module)
        axis = None if axis is None else axis % tensor.ndim
        width = module.get_parameter("weight").numel() if axis is None else tensor.shape[axis]
        return cls(weakref.ref(tensor), tuple(tensor.shape), _memory_order(tensor), width, axis)

    def looks_like(self, tensor: Tensor) -> bool:
        """Whether `tensor` is laid out as this one was, with as many features in the same place."""
        return self.axis is not None and self.order == _memory_order(tensor) and tensor.shape[self.axis] == self.width

    def differs_only_in_width(self, tensor: Tensor) -> bool:
        """As after a concatenation or a gate."""
        axes = range(tensor.ndim) if len(self.shape) == tensor.ndim else ()
        return [axis for axis in axes if self.shape[axis] != tensor.shape[axis]] == [self.axis]


def _memory_order(tensor: Tensor) -> tuple[int, ...]:
    return tuple(sorted(range(tensor.ndim), key=lambda axis: -tensor.stride()[axis]))


def knows_its_features(module: nn.Module) -> bool:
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


def feature_axis(tensor: Tensor, batch_axis: int, before: Sequence[Use], after: Sequence[Use]) -> int | None:
    """The axis of `tensor` that holds its features, as the modules that ran around it show, or None if they do not."""
    for use in (*before, *after):
        if use.tensor() is tensor and use.axis not in (None, batch_axis):
            return use.axis
    neighbors = [*before[-1:], *after[:1]]
    for use in neighbors:
        if use.differs_only_in_width(tensor) and use.axis != batch_axis:
            return use.axis
    axes = [axis for axis in range(tensor.ndim) if axis != batch_axis]
    by_width = [{axis for axis in axes if tensor.shape[axis] == use.width} for use in neighbors]
    possible = set(axes).intersection(*filter(None, by_width))
    if len(possible) > 1:  # as many features as positions, so the neighbors must also have the tensor's layout
        near, far = ({use.axis for use in uses if use.looks_like(tensor)} for uses in (neighbors, [*before, *after]))
        possible &= near or far
    return possible.pop() if len(possible) == 1 else None


def declared_batch_axis(layer: Layer, keys: Keys, modules: Mapping[str, nn.Module]) -> int | None:
    """For a 3-D activation of torch's own sequence modules, which say where they keep the batch."""
    module = modules[layer.name]
    is_second_result = not layer.input and keys[:1] not in ((), (0,))
    if isinstance(module, nn.RNNBase) and _is_torchs(module):
        return 1 if is_second_result else int(not module.batch_first)
    if isinstance(module, nn.MultiheadAttention) and _is_torchs(module):
        return 0 if is_second_result else int(not module.batch_first)
    parts = layer.name.split(".")
    for depth in range(len(parts), -1, -1):
        enclosing = modules[".".join(parts[:depth])]
        if isinstance(enclosing, _TRANSFORMERS) and _is_torchs(enclosing):
            attentions = (inner for inner in enclosing.modules() if isinstance(inner, nn.MultiheadAttention))
            return next((int(not attention.batch_first) for attention in attentions), None)
    return None


def _is_torchs(module: nn.Module) -> bool:
    """A subclass, or a part of one's own, may move the axes."""
    return all(type(part).__module__.startswith("torch.") for part in module.modules())


def possible_batch_axes(tensor: Tensor, size: int, uses: Sequence[Use]) -> list[int]:
    """The axes that could be the batch. Unless that is the first alone, only another batch size can tell."""
    axes = [axis for axis, length in enumerate(tensor.shape) if length == size]
    if axes[:1] == [0] and any(use.axis == 1 and use.shape == tensor.shape and use.looks_like(tensor) for use in uses):
        return [0]  # convolutions have the batch first
    return [axis for axis in axes if axis != tensor.ndim - 1] or axes
