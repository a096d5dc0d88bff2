"""Turns one layer's activations into rows, and keeps account of what that assumed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pnka.errors import require
from pnka.models.capture import axes
from pnka.models.capture.layers import Layer, subscript
from pnka.models.capture.pooling import Pooling, pool, pool_with, takes_mask
from pnka.models.capture.tracing import Activation, Trace


@dataclass(frozen=True)
class Rows:
    """One batch's features from one layer, on the CPU.

    Attributes:
        features: (B, d), or with pooling="tokens" a row for each real token.
        counts: With pooling="tokens", (B,) how many rows each example has.
        tokens: With pooling="tokens", each row's token id, if the model was given ids.
    """

    features: Tensor
    counts: Tensor | None = None
    tokens: Tensor | None = None


class Reader:
    """Learns a layer's axes from the first batch, and holds the later ones to them."""

    def __init__(self, layer: Layer, title: str, pooling: Pooling, caution: Callable[[str, str], None]) -> None:
        self.layer, self._pooling, self._caution = layer, pooling, caution
        self._where = f"Layer {str(layer)!r} of {title}"
        self._title = title
        self._batch_axis, self._feature_axis, self._is_feature_axis_known = 0, -1, True
        self._width: int | None = None
        self.compared = {"layer": str(layer), "pooling": "none"}

    def activation(self, trace: Trace) -> Activation:
        layer, calls = self.layer, trace.calls.get(self.layer, [])
        called = f"Layer {layer.name!r} of {self._title} was called {len(calls)} times in a forward pass"
        require(calls, f"{called}. Name a layer that runs; attention uses its projections without calling them.")
        require(
            len(calls) == 1 if layer.call is None else -len(calls) <= layer.call < len(calls),
            f"{called}. Pick a call from 0 to {len(calls) - 1}, as in Layer({layer.name!r}, call=0).",
        )
        return calls[layer.call or 0]

    def learn(
        self, trace: Trace, size: int, modules: Mapping[str, nn.Module], one_more: Callable[[], Trace | None]
    ) -> None:
        """Settle the axes. `one_more()` traces the same batch with one more example, if that can be done."""
        activation = self.activation(trace)
        tensor = activation.original
        if any(isinstance(key, str) for key in activation.keys):
            self.compared["layer"] += subscript(activation.keys)
        if self.layer.batch_axis is not None:
            require(-tensor.ndim <= self.layer.batch_axis < tensor.ndim, f"{self._where} has only {tensor.ndim} axes")
            self._batch_axis = self.layer.batch_axis % tensor.ndim
        elif tensor.ndim > 2 and activation.real is None:
            declared = axes.declared_batch_axis(self.layer, (*self.layer.keys, *activation.keys), modules)
            is_declared = declared is not None and tensor.ndim == 3
            self._batch_axis = declared or 0 if is_declared else self._find_batch_axis(trace, size, one_more)
            require(
                not is_declared or not self._batch_axis or tensor.shape[1] == size,
                f"{self._where} has the batch second, as batch_first=False does, but got shape {tuple(tensor.shape)} "
                f"for a batch of {size}. Pass forward=lambda model, batch: model(batch.transpose(0, 1)), or the like.",
            )
        if tensor.ndim > 2:
            self._learn_feature_axis(trace, modules[""])

    def _find_batch_axis(self, trace: Trace, size: int, one_more: Callable[[], Trace | None]) -> int:
        tensor = self.activation(trace).original
        possible = axes.possible_batch_axes(tensor, size, trace.uses)
        if possible in ([], [0]):
            return 0
        larger = one_more()
        if larger is None:
            self._caution(
                "batch axis",
                f"{self._where} has shape {tuple(tensor.shape)} for a batch of {size}, and axis {possible[0]} was "
                f"taken as the batch. Use another batch size, or say so: Layer({self.layer.name!r}, batch_axis=...).",
            )
            return possible[0]
        pairs = enumerate(zip(tensor.shape, self.activation(larger).values.shape, strict=False))
        following = [axis for axis, lengths in pairs if lengths == (size, size + 1)]
        require(
            following,
            f"{self._where} has shape {tuple(tensor.shape)}, and no axis with an entry for each example. "
            "Name another layer.",
        )
        return following[0]

    def _learn_feature_axis(self, trace: Trace, model: nn.Module) -> None:
        activation = self.activation(trace)
        tensor, uses = activation.original, trace.uses
        if self.layer.feature_axis is not None:
            self._feature_axis = self.layer.feature_axis % tensor.ndim
            require(
                -tensor.ndim <= self.layer.feature_axis < tensor.ndim and self._feature_axis,
                f"{self._where} has {tensor.ndim} axes, the batch first, so feature_axis is 1 to {tensor.ndim - 1}",
            )
            return
        found = axes.feature_axis(tensor, self._batch_axis, uses[: activation.uses], uses[activation.uses :])
        if found is None and (not uses or sum(length > 1 for length in tensor.shape) <= 2):
            found = axes.feature_axis_by_weights(tensor.shape, self._batch_axis, model)
        if found is None and not uses and tensor.ndim == 3:
            lengths = (tensor.shape[:2], tensor.shape[::2])
            fits = [bool(trace.sequences.masks(activation.moment, length)) for length in lengths]
            found = 2 if fits == [True, False] or activation.real is not None else None
        self._is_feature_axis_known = found is not None
        usual = 2 if tensor.ndim == 3 else 1
        self._feature_axis = usual if found is None else found + (found < self._batch_axis)

    def rows(self, trace: Trace, size: int) -> Rows:
        activation = self.activation(trace)
        values = activation.values
        require(
            values.shape[self._batch_axis :][:1] == (size,),
            f"{self._where} has shape {tuple(values.shape)} for a batch of {size}, and needs an entry for each "
            f"example. If they are along another axis, say so, as in Layer({self.layer.name!r}, batch_axis=1).",
        )
        values = values.movedim(self._batch_axis, 0)
        if values.ndim > 2:
            rows = self._pooled(values, activation, trace)
        else:
            require(
                self._pooling != "tokens",
                f"{self._where} has shape {tuple(values.shape)}, with no tokens. Name a layer that has them.",
            )
            values = pool_with(self._pooling, values, None) if callable(self._pooling) else values
            rows = Rows(values.reshape(size, -1).cpu())
        self._width = self._width or rows.features.shape[1]
        require(
            rows.features.shape[1] == self._width,
            f"{self._where} has {self._width} features in one batch and {rows.features.shape[1]} in another. "
            'Use pooling="mean", or say where the features are with Layer(..., feature_axis=...).',
        )
        return rows

    def _pooled(self, values: Tensor, activation: Activation, trace: Trace) -> Rows:
        positions = values.movedim(self._feature_axis, -1)
        sequence = tuple(positions.shape[:-1])
        if callable(self._pooling):
            masked = takes_mask(self._pooling)
            real = self._real_positions(sequence, activation, trace) if masked else None
            self.compared["pooling"] = "a function" if masked else "a function, which also sees any padding"
            return Rows(pool_with(self._pooling, values, real).cpu())
        real = self._real_positions(sequence, activation, trace)
        names = ["features" if axis == self._feature_axis else "position" for axis in range(1, values.ndim)]
        layout = ", ".join([*names[: self._batch_axis], "batch", *names[self._batch_axis :]])
        self.compared["pooling"] = f"{self._pooling}, of ({layout})"
        if not self._is_feature_axis_known and (self._pooling != "flatten" or real is not None):
            self._caution(
                "feature axis",
                f"{self._where} has shape {tuple(activation.values.shape)}, and nothing in the model shows where its "
                f"features are. It was read as ({layout}). Say so with Layer({self.layer.name!r}, feature_axis=...).",
            )
        positions = positions.flatten(1, -2)
        features = pool(positions, real, self._pooling).cpu()
        if self._pooling != "tokens":
            return Rows(features)
        real = torch.ones(positions.shape[:2], dtype=torch.bool) if real is None else real.cpu()
        tokens = trace.sequences.tokens(activation.moment, sequence)
        return Rows(features, real.sum(dim=1), None if tokens is None else tokens.cpu()[real])

    def _real_positions(self, sequence: tuple[int, ...], activation: Activation, trace: Trace) -> Tensor | None:
        """The (B, T) mask that belongs to this activation, with a warning if it needs one and has none."""
        if activation.real is not None:
            self.compared["mask"] = "the packed sequence's lengths"
            return activation.real.to(activation.values.device)
        way_out = "Use batches without padding, such as of one example each, or a pooling function."
        fitting = trace.sequences.masks(activation.moment, sequence)
        if len(fitting) > 1:
            names = " and ".join(seen.name for seen in fitting)
            self._caution("masks", f"{self._where} fits the masks {names}, and the first was used. {way_out}")
        if fitting:
            self.compared["mask"] = fitting[0].name + (", for the decoder" if fitting[0].side == "target" else "")
            return fitting[0].values.to(activation.values.device)
        self.compared.setdefault("mask", "none")
        sign = trace.sequences.padding(activation.moment, sequence)
        if sign and any(length > 1 for length in sequence[1:]):
            self.compared["mask"] = "none fits, so padding is included"
            self._caution(
                "padding",
                f"{self._where} has shape {tuple(activation.values.shape)}, and no mask fits it: {sign}. Padding is "
                f"included with the real positions. {way_out}",
            )
        return None
