"""Settles a layer's batch and feature axes on the first batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from torch import nn

from pnka.capture import axes
from pnka.capture.layers import Layer, tensors_in
from pnka.capture.tracing import Trace
from pnka.errors import require


@dataclass(frozen=True)
class Layout:
    """`feature_axis` is counted with the batch moved first. A guess is an axis that no evidence bore out."""

    ndim: int
    batch_axis: int
    feature_axis: int
    batch_is_guess: bool = False
    features_are_guess: bool = False

    def __str__(self) -> str:
        names = ["features" if axis == self.feature_axis else "position" for axis in range(1, self.ndim)]
        names.insert(self.batch_axis, "batch")
        return f"({', '.join(names)})"


@dataclass(frozen=True)
class Survey:
    """The first batch's trace. `resized()` gives another size and the trace of such a batch, if one can be made."""

    trace: Trace
    size: int
    modules: Mapping[str, nn.Module]
    resized: Callable[[], tuple[int, Trace | None]]

    def layout(self, layer: Layer, where: str) -> Layout:
        ndim = self.trace.activation(layer).values.ndim
        for axis in (layer.batch_axis, layer.feature_axis):
            require(axis is None or -ndim <= axis < ndim, f"{where} has {ndim} axes, so it has no axis {axis}")
        batch, batch_is_guess = self._batch_axis(layer, where)
        if ndim <= 2:
            return Layout(ndim, batch, 1)
        if layer.feature_axis is not None:
            require(layer.feature_axis % ndim, f"{where}: feature_axis counts the batch as axis 0, and cannot be that")
            return Layout(ndim, batch, layer.feature_axis % ndim, batch_is_guess)
        features = self._feature_axis(layer, batch)
        if features is None:
            return Layout(ndim, batch, 2 if ndim == 3 else 1, batch_is_guess, features_are_guess=True)
        return Layout(ndim, batch, features + 1 if features < batch else features, batch_is_guess)

    def _batch_axis(self, layer: Layer, where: str) -> tuple[int, bool]:
        """The axis, and whether it is a guess."""
        activation = self.trace.activation(layer)
        shape = tuple(activation.values.shape)
        if layer.batch_axis is not None:
            return layer.batch_axis % len(shape), False
        if len(shape) <= 2 or activation.real is not None:
            return 0, False
        declared = self._declared_batch_axis(layer)
        if declared == 0:
            return 0, False
        if declared == 1:
            require(
                shape[1] == self.size,
                f"{where} has the batch second, as batch_first=False does, but got shape {shape} for a batch of "
                f"{self.size}. Pass forward=lambda model, batch: model(batch.transpose(0, 1)), or the like.",
            )
            # With as many tokens as examples, a batch that was given the wrong way round would fit too.
            return 1, shape[0] == self.size and self._axes_that_follow_the_batch(layer) != [1]
        possible = axes.possible_batch_axes(activation.original, self.size, self.trace.uses)
        if possible in ([], [0]):
            return 0, False
        following = self._axes_that_follow_the_batch(layer)
        if following is None:
            return possible[0], True
        require(following, f"{where} has shape {shape}, and no axis with an entry for each example. Name another.")
        return following[0], False

    def _declared_batch_axis(self, layer: Layer) -> int | None:
        activation = self.trace.activation(layer)
        # What a `forward` function returns need not be laid out as the model's output is.
        is_models = layer.name or layer.input or any(activation.original is t for _, t in tensors_in(self.trace.output))
        if activation.values.ndim != 3 or not is_models:
            return None
        return axes.declared_batch_axis(layer, (*layer.keys, *activation.keys), self.modules)

    def _axes_that_follow_the_batch(self, layer: Layer) -> list[int] | None:
        other_size, other = self.resized()
        if other is None:
            return None
        shapes = (trace.activation(layer).values.shape for trace in (self.trace, other))
        return [axis for axis, pair in enumerate(zip(*shapes, strict=False)) if pair == (self.size, other_size)]

    def _feature_axis(self, layer: Layer, batch_axis: int) -> int | None:
        activation, uses = self.trace.activation(layer), self.trace.uses
        shape = activation.values.shape
        if activation.real is not None or self._declared_batch_axis(layer) is not None:
            return len(shape) - 1
        found = axes.feature_axis(activation.original, batch_axis, uses[: activation.uses], uses[activation.uses :])
        if found is not None:
            return found
        long_axes = [axis for axis, length in enumerate(shape) if axis != batch_axis and length > 1]
        if len(long_axes) <= 1:
            return long_axes[0] if long_axes else int(batch_axis == 0)
        if uses:
            return None
        # No layer could be watched, as in TorchScript or a function. What is left is the weights and the mask.
        widths = {length for weight in self.modules[""].parameters() for length in weight.shape[:2]}
        as_wide = [axis for axis in long_axes if shape[axis] in widths]
        masks = self.trace.sequences.masks
        unmasked = [axis for axis in long_axes if not masks(activation.moment, (self.size, shape[axis]))]
        return next((found[0] for found in (unmasked, as_wide) if len(found) == 1), None)
