"""Which axis of an activation is the batch and which the features, from evidence rather than from their sizes alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from pnka.capture.layers import Layer, tensors_in
from pnka.capture.tracing import Trace, Use
from pnka.errors import InputError, require

_TRANSFORMERS = (
    nn.TransformerEncoderLayer,
    nn.TransformerDecoderLayer,
    nn.TransformerEncoder,
    nn.TransformerDecoder,
    nn.Transformer,
)


@dataclass(frozen=True)
class Layout:
    """The axes of a layer's activations.

    Attributes:
        feature_axis: Counted with the batch moved first. None if nothing shows which it is.
    """

    ndim: int
    batch_axis: int
    feature_axis: int | None

    def __str__(self) -> str:
        names = ["features" if axis == self.feature_axis else "position" for axis in range(1, self.ndim)]
        names.insert(self.batch_axis, "batch")
        return f"({', '.join(names)})"


@dataclass(frozen=True)
class Survey:
    """The evidence of the first batch, which has `size` examples.

    Attributes:
        resized: Gives another size, and the trace of a batch of that size, if one can be made and run.
    """

    trace: Trace
    size: int
    modules: Mapping[str, nn.Module]
    resized: Callable[[], tuple[int, Trace | None]]

    def layout(self, layer: Layer, where: str) -> Layout:
        """`where` names the layer and its model in messages."""
        ndim = self.trace.activation(layer).values.ndim
        for axis in (layer.batch_axis, layer.feature_axis):
            require(axis is None or -ndim <= axis < ndim, f"{where} has {ndim} axes, so it has no axis {axis}")
        batch_axis = self._batch_axis(layer, where)
        if ndim <= 2:
            return Layout(ndim, batch_axis, 1)
        if layer.feature_axis is not None:
            require(layer.feature_axis % ndim, f"{where}: feature_axis counts the batch as axis 0, and cannot be that")
            return Layout(ndim, batch_axis, layer.feature_axis % ndim)
        feature_axis = self._feature_axis(layer, batch_axis)
        if feature_axis is not None and feature_axis < batch_axis:
            feature_axis += 1  # the batch moves in front of it
        return Layout(ndim, batch_axis, feature_axis)

    def _batch_axis(self, layer: Layer, where: str) -> int:
        activation = self.trace.activation(layer)
        shape = tuple(activation.values.shape)
        if layer.batch_axis is not None:
            return self._confirmed([layer.batch_axis % len(shape)], layer, where)
        declared = self._declared_batch_axis(layer)
        if declared == 0 or activation.real is not None:
            return 0
        if declared == 1:
            # With as many tokens as examples, a batch that was given the wrong way round would fit too.
            is_shown = shape[0] != self.size or self._axes_that_follow_the_batch(layer) == [1]
            way_out = "Pass forward=lambda model, batch: model(batch.transpose(0, 1)), or the like."
            if shape[1] == self.size:
                way_out += f" If the batch is second already, say so: {layer.written_with('batch_axis=1')}."
            require(
                shape[1] == self.size and is_shown,
                f"{where} has the batch second, as batch_first=False does, but got shape {shape} for a batch of "
                f"{self.size}. {way_out}",
            )
            return 1
        possible = _possible_batch_axes(activation.original, self.size, self.trace.uses)
        return 0 if possible in ([], [0]) else self._confirmed(possible, layer, where)

    def _confirmed(self, possible: list[int], layer: Layer, where: str) -> int:
        """The first of these axes whose length follows the size of the batch. Another may only happen to be as long."""
        shape = tuple(self.trace.activation(layer).values.shape)
        following = self._axes_that_follow_the_batch(layer)
        if following is None:
            require(
                layer.batch_axis is not None,
                f"{where} has shape {shape} for a batch of {self.size}, and nothing shows which axis is the batch. If "
                f"one has an entry for each example, say which: {layer.written_with('batch_axis=...')}.",
            )
            return possible[0]
        if confirmed := [axis for axis in possible if axis in following]:
            return confirmed[0]
        if following and layer.batch_axis is not None:
            raise InputError(f"{where} has the examples along axis {following[0]}. Leave out batch_axis.")
        raise InputError(no_entry_for_each_example(layer, where, shape, self.size))

    def _axes_that_follow_the_batch(self, layer: Layer) -> list[int] | None:
        """None if no batch of another size can be run."""
        other_size, other = self.resized()
        if other is None:
            return None
        lengths = zip(self.trace.activation(layer).values.shape, other.activation(layer).values.shape, strict=False)
        return [axis for axis, pair in enumerate(lengths) if pair == (self.size, other_size)]

    def _declared_batch_axis(self, layer: Layer) -> int | None:
        """For a 3-D activation of torch's own sequence modules, which say where they keep the batch."""
        activation = self.trace.activation(layer)
        # What a `forward` function returns need not be laid out as the model's output is.
        is_the_output = any(activation.original is tensor for _, tensor in tensors_in(self.trace.output))
        if activation.values.ndim != 3 or not (layer.name or layer.input or is_the_output):
            return None
        module = self.modules[layer.name]
        keys = (*layer.keys, *activation.keys)
        is_second_result = not layer.input and keys[:1] not in ((), (0,))  # an RNN's states, or attention's weights
        if isinstance(module, nn.RNNBase) and _is_plain_torch(module):
            return 0 if module.batch_first and not is_second_result else 1
        if isinstance(module, nn.MultiheadAttention) and _is_plain_torch(module):
            return 0 if module.batch_first or is_second_result else 1
        return self._batch_axis_of_enclosing_transformer(layer.name)

    def _batch_axis_of_enclosing_transformer(self, name: str) -> int | None:
        parts = name.split(".")
        for depth in range(len(parts), -1, -1):
            enclosing = self.modules[".".join(parts[:depth])]
            if isinstance(enclosing, _TRANSFORMERS) and _is_plain_torch(enclosing):
                attentions = (inner for inner in enclosing.modules() if isinstance(inner, nn.MultiheadAttention))
                return next((0 if attention.batch_first else 1 for attention in attentions), None)
        return None

    def _feature_axis(self, layer: Layer, batch_axis: int) -> int | None:
        activation, uses = self.trace.activation(layer), self.trace.uses
        shape = activation.values.shape
        if activation.real is not None or self._declared_batch_axis(layer) is not None:
            return len(shape) - 1
        before, after = uses[: activation.uses], uses[activation.uses :]
        if (axis := _feature_axis_by_uses(activation.original, batch_axis, before, after)) is not None:
            return axis
        others = [axis for axis in range(len(shape)) if axis != batch_axis]
        longer_than_one = [axis for axis in others if shape[axis] > 1]
        if len(longer_than_one) <= 1:
            return (longer_than_one or others)[0]
        return None if uses else self._feature_axis_of_black_box(layer, longer_than_one)

    def _feature_axis_of_black_box(self, layer: Layer, candidates: list[int]) -> int | None:
        """Where no layer could be watched, as in TorchScript or a function, the mask and the weights are left."""
        activation = self.trace.activation(layer)
        shape, sequences = activation.values.shape, self.trace.sequences
        unmasked = [axis for axis in candidates if not sequences.masks(activation.moment, (self.size, shape[axis]))]
        if len(unmasked) == 1:
            return unmasked[0]
        widths = {length for weight in self.modules[""].parameters() for length in weight.shape[:2]}
        as_wide_as_a_weight = [axis for axis in candidates if shape[axis] in widths]
        return as_wide_as_a_weight[0] if len(as_wide_as_a_weight) == 1 else None


def no_entry_for_each_example(layer: Layer, where: str, shape: tuple[int, ...], size: int) -> str:
    way_out = "Name another layer that has one, with layer=." if layer.name else "Return one, or name a layer."
    return f"{where} has shape {shape} for a batch of {size}, and no axis with an entry for each example. {way_out}"


def _possible_batch_axes(tensor: Tensor, size: int, uses: Sequence[Use]) -> list[int]:
    """The axes that could be the batch. Unless that is the first alone, only another batch size can tell."""
    axes = [axis for axis, length in enumerate(tensor.shape) if length == size]
    is_convolved = any(use.axis == 1 and use.shape == tensor.shape and use.looks_like(tensor) for use in uses)
    if is_convolved and axes[:1] == [0]:
        return [0]
    before_the_last = [axis for axis in axes if axis != tensor.ndim - 1]
    return before_the_last or axes


def _feature_axis_by_uses(tensor: Tensor, batch_axis: int, before: Sequence[Use], after: Sequence[Use]) -> int | None:
    """The axis of `tensor` that holds its features, as the modules that ran around it show, or None if they do not."""
    for use in (*before, *after):
        if use.tensor() is tensor and use.axis not in (None, batch_axis):
            return use.axis
    neighbors = [*before[-1:], *after[:1]]
    for use in neighbors:
        if use.differs_only_in_width(tensor) and use.axis != batch_axis:
            return use.axis
    axes = {axis for axis in range(tensor.ndim) if axis != batch_axis}
    possible = set(axes)
    for use in neighbors:
        if as_wide := {axis for axis in axes if tensor.shape[axis] == use.width}:
            possible &= as_wide
    if len(possible) > 1:  # as many features as positions, so the uses must also have the tensor's layout
        nearby = {use.axis for use in neighbors if use.looks_like(tensor)}
        anywhere = {use.axis for use in (*before, *after) if use.looks_like(tensor)}
        possible &= nearby or anywhere
    return possible.pop() if len(possible) == 1 else None


def _is_plain_torch(module: nn.Module) -> bool:
    """A subclass, or a part of one's own, may move the axes."""
    return all(type(part).__module__.startswith("torch.") for part in module.modules())
