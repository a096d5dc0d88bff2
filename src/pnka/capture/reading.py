"""Turns one layer's activations into rows, and keeps account of what that assumed."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pnka.capture import masks
from pnka.capture.layers import Layer, subscript
from pnka.capture.layouts import Survey
from pnka.capture.pooling import Pooling, pool, pool_with, takes_mask
from pnka.capture.tracing import Activation, Trace
from pnka.errors import InputError, require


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
    """Learns a layer's layout from the first batch, and holds the later ones to it.

    Attributes:
        compared: The layer, pooling and mask that have been used, in words.
        lacks_mask: There has been padding that no mask fits, and a warning of it.
    """

    def __init__(
        self, layer: Layer, title: str, pooling: Pooling, survey: Survey, caution: Callable[[str, str], None]
    ) -> None:
        self.layer, self._pooling, self._caution = layer, pooling, caution
        self.where = f"Layer {str(layer)!r} of {title}"
        self._layout = survey.layout(layer, self.where)
        self._width: int | None = None
        self._pad_token: int | None = None
        self._last_mask: Tensor | None = None
        self._known_mask: Tensor | None = None
        self.lacks_mask = False
        first = survey.trace.activation(layer)
        entry = subscript(first.keys) if any(isinstance(key, str) for key in first.keys) else ""
        self.compared = {"layer": f"{layer}{entry}", "pooling": "none"}
        if self._layout.batch_is_guess:
            caution(
                "batch axis",
                f"{self.where} has shape {tuple(first.values.shape)}, and axis {self._layout.batch_axis} was taken as "
                f"the batch. Use another batch size, or say so with {layer.written_with('batch_axis=...')}.",
            )

    def rows(self, trace: Trace, size: int) -> Rows:
        rows = self._read(trace, size)
        self._width = self._width or rows.features.shape[1]
        require(
            rows.features.shape[1] == self._width,
            f"{self.where} has {self._width} features in one batch and {rows.features.shape[1]} in another. "
            'Use pooling="mean", or say where the features are with Layer(..., feature_axis=...).',
        )
        return rows

    def rows_off_record(self, trace: Trace, positions: list[int]) -> Rows:
        """For the last batch's examples at `positions`, which must leave no caution and no record."""
        silent = copy.copy(self)
        silent.compared, silent._caution = {}, lambda kind, message: None
        # A few rows of a mask may not show which of its two values marks padding.
        silent._known_mask = None if self._last_mask is None else self._last_mask[positions]
        return silent._read(trace, len(positions))

    def _read(self, trace: Trace, size: int) -> Rows:
        activation = trace.activation(self.layer)
        values, shape = activation.values, tuple(activation.values.shape)
        if self._layout.batch_axis >= len(shape) or shape[self._layout.batch_axis] != size:
            way_out = (
                "Name another layer that has one, with layer=." if self.layer.name else "Return one, or name a layer."
            )
            if size in shape and self.layer.batch_axis is None:
                declared = self.layer.written_with(f"batch_axis={shape.index(size)}")
                way_out = f"If they are along another axis, say so: {declared}. {way_out}"
            raise InputError(
                f"{self.where} has shape {shape} for a batch of {size}, and needs an entry for each example. {way_out}"
            )
        values = values.movedim(self._layout.batch_axis, 0)
        if values.ndim > 2:
            return self._pooled(values, activation, trace)
        require(
            self._pooling != "tokens", f"{self.where} has shape {shape}, with no tokens. Name a layer that has them."
        )
        values = pool_with(self._pooling, values, None) if callable(self._pooling) else values
        return Rows(values.reshape(size, -1).cpu())

    def _pooled(self, values: Tensor, activation: Activation, trace: Trace) -> Rows:
        positions = values.movedim(self._layout.feature_axis, -1)
        sequence = tuple(positions.shape[:-1])
        if callable(self._pooling):
            masked = takes_mask(self._pooling)
            real = self._last_mask = self._real_positions(sequence, activation, trace) if masked else None
            self.compared["pooling"] = "a function" if masked else "a function, which also sees any padding"
            return Rows(pool_with(self._pooling, values, real).cpu())
        real = self._last_mask = self._real_positions(sequence, activation, trace)
        self.compared["pooling"] = f"{self._pooling}, of {self._layout}"
        if self._layout.features_are_guess and (self._pooling != "flatten" or real is not None):
            self._caution(
                "feature axis",
                f"{self.where} has shape {tuple(activation.values.shape)}, and nothing in the model shows where its "
                f"features are. It was read as {self._layout}. Say so: {self.layer.written_with('feature_axis=...')}.",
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
        if self._known_mask is not None and self._known_mask.shape == sequence:
            return self._known_mask
        if activation.real is not None:
            self.compared["mask"] = "the packed sequence's lengths"
            return activation.real.to(activation.values.device)
        if self.layer.mask is not None:
            self.compared["mask"] = self.layer.mask
            return self._declared_mask(self.layer.mask, sequence, trace).to(activation.values.device)
        fitting = trace.sequences.masks(activation.moment, sequence)
        if len(fitting) > 1:
            names = " and ".join(seen.name for seen in fitting)
            way_out = f"Say which, as in {self.layer.written_with(f'mask={fitting[0].name!r}')}."
            self._caution("masks", f"{self.where} fits the masks {names}, and the first was used. {way_out}")
        if fitting:
            self.compared["mask"] = fitting[0].name + (", for the decoder" if fitting[0].side == "target" else "")
            return fitting[0].values.to(activation.values.device)
        self.compared.setdefault("mask", "none")
        real = self._likely_mask(sequence, activation, trace) if any(length > 1 for length in sequence[1:]) else None
        return None if real is None else real.to(activation.values.device)

    def _likely_mask(self, sequence: tuple[int, ...], activation: Activation, trace: Trace) -> Tensor | None:
        """Where no mask fits: from the padding tokens, or from a mask that is a multiple of the layer's length."""
        tokens = trace.sequences.tokens(activation.moment, sequence)
        misfit = trace.sequences.misfit(activation.moment, sequence)
        if tokens is not None and self._pad_token is None:
            self._pad_token = masks.padding_token(tokens, trace.sequences.pad_token)
        real, outcome = None, "Padding is included with the real positions."
        way_out = "Leave the padding out of the inputs, with one example in each batch."
        if tokens is not None and self._pad_token is not None:
            sign = (
                f"its tokens are padded with {self._pad_token}, but neither the batch nor any layer has a mask for them"
            )
            real, outcome = ~masks.padded_with(self._pad_token, tokens), "They are not pooled, but the model sees them."
            self.compared["mask"] = f"the tokens other than {self._pad_token}"
        elif misfit:
            sign = f"{misfit.name} marks padding, but has shape {tuple(misfit.values.shape)}"
            length = misfit.values.shape[1]
            self.compared["mask"] = "none fits, so padding is included"
            if len(sequence) == 2 and length > sequence[1]:
                declared = self.layer.written_with(f"mask={misfit.name!r}")
                way_out = f"If the layer shortens that sequence evenly, say so: {declared}."
                if length % sequence[1] == 0 and len(misfit.values) == sequence[0]:
                    real, outcome = misfit.values[:, :: length // sequence[1]], "It is thinned out to fit."
                    self.compared["mask"] = f"{misfit.name}, thinned out"
        else:
            return None
        self.lacks_mask, shape = True, tuple(activation.values.shape)
        self._caution("padding", f"{self.where} has shape {shape}, and no mask fits it: {sign}. {outcome} {way_out}")
        return real

    def _declared_mask(self, name: str, sequence: tuple[int, ...], trace: Trace) -> Tensor:
        real = trace.sequences.named(name)
        if real is None or len(sequence) != 2 or real.shape[1] < sequence[1]:
            found = "the model was given no such mask" if real is None else f"it has shape {tuple(real.shape)}"
            raise InputError(f"{self.where} has positions of shape {sequence}, and cannot take {name!r}: {found}")
        return real[:, torch.arange(sequence[1]) * real.shape[1] // sequence[1]]
