"""Follows the masks and token ids that a forward pass hands around, to tell which belong to an activation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from pnka.capture import masks
from pnka.capture.layers import first_tensor

# What a model is working on: the sequence that it reads, the one that its decoder writes, or a picture.
# "either": the target has been read, and no module says which of the two sequences it works on.
Side = Literal["source", "target", "either", "image"]
_MEMORY = ("encoder_hidden_states", "memory")  # what a decoder reads from its encoder
_TARGETS = ("decoder_", "tgt", "target_", "label_")
_NOT_MASKS = ("label", "token_type", "encoder_", "memory_")
_IGNORED_LABEL = -100
_MODELS_OWN_CALL = 2  # the batch counts as the first call


class Moment(NamedTuple):
    """A point in a forward pass: the calls seen so far, and the sequence that the model is working on."""

    calls: int
    side: Side


@dataclass(frozen=True, eq=False)
class Sighting:
    """A (B, T) mask, True at real tokens, or (B, T) token ids, with the argument and the call that had it."""

    values: Tensor
    name: str
    call: int
    side: Side


@dataclass(frozen=True)
class Padding:
    """The padding of a batch's inputs.

    Attributes:
        real: (B, T), True at the positions that are not padding.
        is_marked: The caller gave a mask for it. Otherwise the model may count on it, as a part of its input.
        is_of_all_parts: Every axis of length T is this sequence's, as there is no second sequence to mistake for it.
    """

    real: Tensor
    is_marked: bool
    is_of_all_parts: bool


def is_telling(argument: str) -> bool:
    """Whether a module with this argument is worth watching."""
    named = argument in ("input_ids", "pixel_values", *_MEMORY)
    return named or masks.is_mask_name(argument) or masks.is_lengths_name(argument)


def decoder_names(modules: Mapping[str, nn.Module]) -> set[str]:
    """The modules called `decoder` that have an `encoder` beside them."""
    decoders = (name for name in modules if name.rpartition(".")[2] == "decoder")
    return {name for name in decoders if name.removesuffix("decoder") + "encoder" in modules}


def pad_token_of(model: nn.Module) -> int | None:
    for module in model.modules():
        declared = getattr(getattr(module, "config", None), "pad_token_id", None)
        declared = module.padding_idx if isinstance(module, nn.Embedding) else declared
        if isinstance(declared, int):
            return declared
    return None


class Sequences:
    """What one forward pass has been seen to receive."""

    def __init__(self, pad_token: int | None, has_decoder: bool) -> None:
        self.pad_token, self._has_decoder = pad_token, has_decoder
        self._masks: list[Sighting] = []
        self._tokens: list[Sighting] = []
        self._filler: Sighting | None = None  # what a mask would be for floats that come without one
        self.now = Moment(0, "source")

    def see_batch(self, parts: dict[Any, Any], size: int | None) -> None:
        """Before the model runs. A batch's masks hold for the pooling even if the model is never given them."""
        self.see(masks.with_named_mask(parts))
        if not self._masks and (real := masks.before_filler(first_tensor(parts), size)) is not None:
            self._filler = Sighting(real, "A run of one value in the inputs", *self.now)

    def see(self, arguments: Mapping[Any, Any], is_decoder: bool = False) -> None:
        """Take note of a call's arguments."""
        given = _flattened(arguments)
        if "key_value_states" in given or given.get("key") is not given.get("query"):
            return  # cross-attention's mask is for the sequence that it reads, not the one that it computes
        decodes = any(name in given for name in _MEMORY) or (is_decoder and self._has_target())
        labels_are_the_mask = self._has_decoder and "decoder_attention_mask" not in given
        call = self.now.calls + 1
        for name, value in given.items():
            side: Side = "target" if decodes or name.startswith(_TARGETS) else "source"
            if (real := self._real_positions(name, value, given)) is not None:
                self._masks.append(Sighting(real, name, call, side))
            elif _are_ids(value) and name == "labels" and labels_are_the_mask:
                real = (value != _IGNORED_LABEL) & (value != self.pad_token)
                self._masks.append(Sighting(real, name, call, "target"))
            elif _are_ids(value) and (name.endswith("input_ids") or value is first_tensor(given)):
                self._tokens.append(Sighting(value.clone(), name, call, side))
        self.now = Moment(call, self._side_after(call, decodes, given))

    def _has_target(self) -> bool:
        return any(seen.side == "target" for seen in (*self._masks, *self._tokens))

    def see_lookup(self, embedding: nn.Module, arguments: tuple[Any, ...], is_first: bool) -> None:
        """Take note of the ids that an embedding is given. The model's first embedding is taken to be of words."""
        if not arguments or not _are_ids(ids := arguments[0]):
            return
        if is_first and not self._tokens:  # a model that is called through another method, or that tokenizes
            self._tokens.append(Sighting(ids.clone(), "tokens", *self.now))
        are_targets = any(seen.side == "target" and seen.values.equal(ids.to(seen.values)) for seen in self._tokens)
        if are_targets and self.now.side == "source":
            self.now = self.now._replace(side="either")

    def _real_positions(self, name: str, value: Any, given: Mapping[str, Any]) -> Tensor | None:
        """(B, T), True at real tokens, if this one of a call's `given` arguments marks padding."""
        if masks.is_lengths_name(name) and isinstance(value, Tensor) and value.ndim == 1 and len(value):
            return masks.within_lengths(value, _padded_length(first_tensor(given), value))
        if masks.is_mask_name(name):
            real = masks.real_positions(name, value)
            # Inner layers get the expanded form of a mask that has been seen already.
            is_first = not self._masks and self.now.calls < _MODELS_OWN_CALL
            if real is None and name == "attention_mask" and is_first:
                return masks.attended_positions(value)
            return real
        # Under any other name, a tensor is a mask only if nothing else is, and if the inputs bear it out.
        inputs = next(iter(given.values()))
        has_mask = self._masks or any(map(masks.is_mask_name, given))
        if has_mask or name.startswith(_NOT_MASKS) or not isinstance(inputs, Tensor):
            return None
        return masks.marks_filler(value, inputs)

    def _side_after(self, call: int, decodes: bool, given: Mapping[str, Any]) -> Side:
        if decodes:
            return "target"
        if any(seen.call == call and seen.side == "source" for seen in self._masks):
            return "source"
        return "image" if "pixel_values" in given else self.now.side

    def masks(self, moment: Moment, shape: tuple[int, ...]) -> list[Sighting]:
        """The mask for a (B, T) sequence computed at `moment`; or none; or several, if one call had them all."""
        fitting = _nearest_first(self._masks, moment, shape)
        if not fitting:
            return []
        same = [seen for seen in fitting if seen.values.equal(fitting[0].values)]
        rivals = [seen for seen in fitting if seen.call == fitting[0].call and seen not in same]
        return [min(same, key=lambda seen: seen.call), *rivals]  # under the name that the caller knows it by

    def named(self, name: str) -> Tensor | None:
        return next((seen.values for seen in self._masks if seen.name == name), None)

    def tokens(self, moment: Moment, shape: tuple[int, ...]) -> Tensor | None:
        return next((seen.values for seen in _nearest_first(self._tokens, moment, shape)), None)

    def has_unsorted_lengths(self) -> bool:
        """Whether the batch's own order is not the longest first."""
        return any((seen.values.sum(dim=1).diff() > 0).any() for seen in self._masks[:1])

    def misfit(self, moment: Moment, shape: tuple[int, ...]) -> Sighting | None:
        """A mask of another shape, which shows that a sequence has padding although no mask fits it."""
        is_target = moment.side == "target" and self.tokens(moment, shape) is not None
        is_other_sequence = is_target or moment.side == "image"
        related = [seen for seen in self._masks if seen.side == moment.side or not is_other_sequence]
        if not self._masks and not is_other_sequence:
            return self._filler
        return next((seen for seen in related if not seen.values.all()), None)

    def padding(self, size: int) -> Padding | None:
        """That of a batch of `size` examples, by the outermost mask, or else by the inputs themselves."""
        marks = [seen for seen in self._masks if len(seen.values) == size]
        real = marks[0].values if marks else self._unmarked_padding()
        if real is None or len(real) != size or real.all():
            return None
        is_marked = bool(marks) and marks[0].call <= _MODELS_OWN_CALL
        has_rival = any(seen.values.shape == real.shape and not seen.values.cpu().equal(real.cpu()) for seen in marks)
        has_second_sequence = has_rival or self._has_decoder or self._has_target()
        return Padding(real.cpu(), is_marked, is_of_all_parts=not has_second_sequence)

    def _unmarked_padding(self) -> Tensor | None:
        if self._filler:
            return self._filler.values
        if not self._tokens:
            return None
        tokens = self._tokens[0].values
        pad_token = masks.padding_token(tokens, self.pad_token)
        return None if pad_token is None else ~masks.padded_with(pad_token, tokens)


def _flattened(arguments: Mapping[Any, Any]) -> dict[str, Any]:
    """The arguments that are not None, with the entries of any dict among them."""
    entries: dict[Any, Any] = {}
    for value in arguments.values():
        if isinstance(value, Mapping):
            entries.update(value)
    entries.update(arguments)
    return {str(name): value for name, value in entries.items() if value is not None}


def _padded_length(padded: Tensor | None, lengths: Tensor) -> int:
    """The length of the first axis of `padded`, other than the batch, that is long enough."""
    sizes = [] if padded is None else list(padded.shape)
    longest = int(lengths.max())
    if len(lengths) in sizes:
        sizes.remove(len(lengths))
    return next((size for size in sizes if size >= longest), longest)


def _are_ids(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim == 2 and value.dtype in (torch.int64, torch.int32)


def _nearest_first(sightings: list[Sighting], moment: Moment, shape: tuple[int, ...]) -> list[Sighting]:
    """The latest before `moment`, and then the later ones: an embedding runs before the layers that get the mask."""
    sides = ("target", "source", "either") if moment.side == "either" else (moment.side,)
    fitting = [seen for side in sides for seen in sightings if seen.side == side and seen.values.shape == shape]
    return sorted(fitting, key=lambda seen: (seen.call > moment.calls, abs(seen.call - moment.calls)))
