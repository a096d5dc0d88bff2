"""Turns one layer's activations into rows of features, and finds the mask that leaves their padding out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from pnka.capture import masks
from pnka.capture.axes import Survey, no_entry_for_each_example
from pnka.capture.layers import NO_MASK, Layer, subscript
from pnka.capture.pooling import Pooling, pool, pool_with, takes_mask
from pnka.capture.sequences import Padding, Sighting
from pnka.capture.tracing import Activation, Trace
from pnka.errors import InputError, require


@dataclass(frozen=True)
class Rows:
    """One batch's features from one layer, on the CPU.

    Attributes:
        features: (B, d), or with pooling="tokens" a row for each real token.
        how: The pooling and the mask, in words.
        fault: If they hold padding that no mask fits, the message that refuses them.
        counts: With pooling="tokens", (B,) how many rows each example has.
        tokens: With pooling="tokens", each row's token id, if the model was given ids.
    """

    features: Tensor
    how: dict[str, str] = field(default_factory=dict)
    fault: str | None = None
    counts: Tensor | None = None
    tokens: Tensor | None = None

    def of_example(self, position: int) -> Tensor:
        """(1, d), or a row for each of its tokens."""
        return self.features.split(1 if self.counts is None else self.counts.tolist())[position]


@dataclass(frozen=True)
class Recorded:
    """One model's answer to one batch of `size` examples.

    Attributes:
        rows: For each layer.
        logits: (size, classes), if the model gives any.
        outputs: (size, k) for each tensor that the model returns, unless those are the features themselves.
        padding: That of the batch, if it has any.
    """

    size: int
    rows: list[Rows]
    logits: Tensor | None
    outputs: list[Tensor]
    padding: Padding | None = None

    @classmethod
    def joined(cls, parts: Sequence["Recorded"]) -> "Recorded":
        """From the answers to single examples, whose features are equally wide."""
        rows = [
            Rows(
                torch.cat([own.features for own in of_layer]),
                of_layer[0].how,
                next((own.fault for own in of_layer if own.fault), None),
                _joined([own.counts for own in of_layer]),
                _joined([own.tokens for own in of_layer]),
            )
            for of_layer in zip(*(part.rows for part in parts), strict=True)
        ]
        outputs = [_joined(of_output) for of_output in zip(*(part.outputs for part in parts), strict=False)]
        logits = _joined([part.logits for part in parts])
        return cls(len(parts), rows, logits, [output for output in outputs if output is not None])


def _joined(tensors: Sequence[Tensor | None]) -> Tensor | None:
    """None if one is missing, or if their other sizes differ."""
    present = [tensor for tensor in tensors if tensor is not None]
    fit = len(present) == len(tensors) and len({tensor.shape[1:] for tensor in present}) == 1
    return torch.cat(present) if fit else None


@dataclass(frozen=True)
class _Mask:
    """(B, T) `real` positions, or None for all of them, and where they came from. `fault` is as in `Rows`."""

    real: Tensor | None
    origin: str
    fault: str | None = None


class Reader:
    """Learns a layer's layout from the first batch, and reads every batch by it.

    Attributes:
        where: The layer and its model, to begin a message with.
        description: The layer, with the entry of its result that is read.
    """

    def __init__(self, layer: Layer, title: str, pooling: Pooling, survey: Survey) -> None:
        self.layer = layer
        self.where = f"Layer {str(layer)!r} of {title}"
        keys = survey.trace.activation(layer).keys
        is_entry = any(isinstance(key, str) for key in keys)
        self.description = f"{layer}{subscript(keys)}" if is_entry else str(layer)
        self._pooling = pooling
        self._layout = survey.layout(layer, self.where)
        self._pad_token: int | None = None

    def rows(self, trace: Trace, size: int) -> Rows:
        activation = trace.activation(self.layer)
        shape, batch_axis = tuple(activation.values.shape), self._layout.batch_axis
        if batch_axis >= len(shape) or shape[batch_axis] != size:
            raise InputError(no_entry_for_each_example(self.layer, self.where, shape, size))
        values = activation.values.movedim(batch_axis, 0)
        if values.ndim > 2:
            return self._pooled(values, activation, trace)
        require(
            self._pooling != "tokens", f"{self.where} has shape {shape}, with no tokens. Name a layer that has them."
        )
        if callable(self._pooling):
            values = pool_with(self._pooling, values, None)
        return Rows(values.reshape(size, -1).cpu(), {"pooling": "none"})

    def _pooled(self, values: Tensor, activation: Activation, trace: Trace) -> Rows:
        """For `values` that have the batch first, and positions besides their features."""
        if callable(self._pooling) and not takes_mask(self._pooling):
            return Rows(pool_with(self._pooling, values, None).cpu(), {"pooling": "a function"})
        feature_axis = self._layout.feature_axis
        positions = values.movedim(-1 if feature_axis is None else feature_axis, -1)
        sequence = tuple(positions.shape[:-1])
        mask = self._mask(sequence, activation, trace)
        real = None if mask.real is None else mask.real.to(values.device)
        if callable(self._pooling):
            features = pool_with(self._pooling, values, real)
            return Rows(features.cpu(), {"pooling": "a function", "mask": mask.origin}, mask.fault)
        needs_no_axis = self._pooling == "flatten" and real is None
        require(
            feature_axis is not None or needs_no_axis,
            f"{self.where} has shape {tuple(activation.values.shape)}, and nothing in the model shows which axis holds "
            f"its features. Say which, with the batch as axis 0: layer={self.layer.written_with('feature_axis=...')}.",
        )
        positions = positions.flatten(1, -2)
        features = pool(positions, real, self._pooling).cpu()
        how = {"pooling": f"{self._pooling}, of {self._layout}", "mask": mask.origin}
        if self._pooling != "tokens":
            return Rows(features, how, mask.fault)
        real = torch.ones(positions.shape[:2], dtype=torch.bool) if real is None else real.cpu()
        tokens = trace.sequences.tokens(activation.moment, sequence)
        real_tokens = None if tokens is None else tokens.cpu()[real]
        return Rows(features, how, mask.fault, real.sum(dim=1), real_tokens)

    def _mask(self, sequence: tuple[int, ...], activation: Activation, trace: Trace) -> _Mask:
        """The one that belongs to this activation, whose batch and positions have the shape `sequence`."""
        if activation.real is not None:
            return _Mask(activation.real, "the packed sequence's lengths")
        if self.layer.mask is not None:
            return self._declared_mask(self.layer.mask, sequence, trace)
        if fitting := trace.sequences.masks(activation.moment, sequence):
            return self._only_mask(fitting)
        if all(length == 1 for length in sequence[1:]):
            return _Mask(None, NO_MASK)
        if (tokens := trace.sequences.tokens(activation.moment, sequence)) is not None:
            if self._pad_token is None:  # kept, since a later batch may have too little padding to show it
                self._pad_token = masks.padding_token(tokens, trace.sequences.pad_token)
            if self._pad_token is not None:
                return _Mask(~masks.padded_with(self._pad_token, tokens), f"the tokens other than {self._pad_token}")
        if misfit := trace.sequences.misfit(activation.moment, sequence):
            return self._in_place_of(misfit, sequence)
        return _Mask(None, NO_MASK)

    def _declared_mask(self, name: str, sequence: tuple[int, ...], trace: Trace) -> _Mask:
        if name == NO_MASK:
            return _Mask(None, NO_MASK)
        real = trace.sequences.named(name)
        if real is None or len(sequence) != 2 or real.shape[1] < sequence[1]:
            found = "the model was given no such mask" if real is None else f"it has shape {tuple(real.shape)}"
            raise InputError(f"{self.where} has positions of shape {sequence}, and cannot take {name!r}: {found}")
        return _Mask(_thinned(real, sequence[1]), name)

    def _only_mask(self, fitting: list[Sighting]) -> _Mask:
        names = " and ".join(seen.name for seen in fitting)
        require(
            len(fitting) == 1,
            f"{self.where} fits the masks {names}. Say which is its own: layer={self.layer.written_with('mask=...')}.",
        )
        (mask,) = fitting
        return _Mask(mask.values, f"{mask.name}, for the decoder" if mask.side == "target" else mask.name)

    def _in_place_of(self, misfit: Sighting, sequence: tuple[int, ...]) -> _Mask:
        """A stride divides a sequence's length evenly, as in Whisper. A mask of any other length is no help."""
        size, length = misfit.values.shape
        is_strided = len(sequence) == 2 and size == sequence[0] and length > sequence[1] and length % sequence[1] == 0
        if is_strided:
            return _Mask(_thinned(misfit.values, sequence[1]), f"{misfit.name}, thinned out")
        fault = f"{self.where} would be pooled with its padding. {misfit.name} shows that there is some, but no mask"
        return _Mask(None, NO_MASK, f"{fault} is given for its positions. {ways_out_of_padding(self.layer)}")


def ways_out_of_padding(layer: Layer) -> str:
    as_it_is = layer.written_with(f"mask={NO_MASK!r}")
    return (
        "Add an attention_mask to the batches, or use batches of one example without padding. If the padding is "
        f"meant as a part of the input, say so: layer={as_it_is}."
    )


def _thinned(real: Tensor, length: int) -> Tensor:
    """A (B, T) mask at `length` evenly spaced positions."""
    return real[:, torch.arange(length) * real.shape[1] // length]
