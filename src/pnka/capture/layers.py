"""Which tensor to take from a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeAlias

from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from pnka.errors import InputError, require

Keys: TypeAlias = tuple[Any, ...]  # the indices and names that lead into nested tuples and dicts
NO_MASK = "none"


@dataclass(frozen=True)
class Layer:
    """A layer, for the cases that its name alone does not settle.

    Attributes:
        name: As in `model.named_modules()`; "" is the whole model. `*` stands for any part of a name between dots.
        call: Which call, from 0 (or from -1 backward), if a forward pass calls the module more than once.
        select: An index or key, or a tuple of them, into a tuple or dict result. By default, its
            `sentence_embedding`, or else the first tensor of floats that the layer computed, other than a loss.
        input: Take what the module is given instead of what it returns.
        batch_axis: The axis that has an entry for each example. By default it is found from the model.
        feature_axis: The axis that pooling keeps, counted with the batch first. By default it is found from the model.
        mask: The argument or batch entry that marks this layer's padding. A longer one is thinned out evenly, as a
            strided layer thins out its sequence. With "none", every position counts as real. By default it is found
            from the model.
    """

    name: str
    call: int | None = None
    select: int | str | tuple[int | str, ...] | None = None
    input: bool = False
    batch_axis: int | None = None
    feature_axis: int | None = None
    mask: str | None = None

    def __str__(self) -> str:
        name = (self.name or "output") + subscript(self.keys)
        if self.call not in (None, -1):
            name += f", call {self.call}"
        return f"input of {name}" if self.input else name

    def written_with(self, option: str = "") -> str:
        """The code for this layer with one more option, for advice."""
        defaults = vars(Layer(self.name))
        given = [f"{key}={value!r}" for key, value in vars(self).items() if value != defaults[key]]
        arguments = [repr(self.name), *given, option] if option else [repr(self.name), *given]
        return f"Layer({', '.join(arguments)})"

    @property
    def keys(self) -> Keys:
        if self.select is None:
            return ()
        return self.select if isinstance(self.select, tuple) else (self.select,)

    def pick(self, value: Any, given: Sequence[Any] = ()) -> tuple[Keys, Tensor | PackedSequence]:
        """The selected tensor of a layer's result, and the keys that lead to it from `select`."""
        for key in self.keys:
            if isinstance(value, Tensor):  # which has no parts to select
                value = None
                break
            try:
                value = vars(value)[key] if _is_record(value) else value[key]
            except (KeyError, IndexError, TypeError):
                offered = f"the keys {list(value)}" if isinstance(value, Mapping) else f"a {type(value).__name__}"
                raise InputError(f"Layer {self}: nothing to select by {key!r} in {offered}") from None
        found = main_tensor(value, given)
        if found is None:
            raise InputError(f"Layer {self} gives no tensor. Check the name and `select`.")
        return found


Layers: TypeAlias = str | Layer | Sequence[str | Layer] | None


def as_layers(layers: Layers) -> list[Layer] | None:
    if layers is None:
        return None
    listed = layers if isinstance(layers, list | tuple) else [layers]
    require(
        listed and all(isinstance(item, str | Layer) for item in listed),
        "A layer must be a name, a Layer, or a list of them",
    )
    return [item if isinstance(item, Layer) else Layer(str(item)) for item in listed]


def subscript(keys: Keys) -> str:
    return "".join(f"[{key!r}]" for key in keys)


def _is_record(value: Any) -> bool:
    """Whether it is an instance of a dataclass, whose fields are then its parts."""
    return is_dataclass(value) and not isinstance(value, Mapping | type) and hasattr(value, "__dict__")


def tensors_in(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Tensor | PackedSequence]]:
    """Every tensor in nested tuples, lists, dicts and dataclasses, with the keys that lead to it."""
    if isinstance(value, Tensor | PackedSequence):
        yield keys, value
    elif _is_record(value):
        yield from tensors_in(vars(value), keys)
    elif isinstance(value, Mapping | tuple | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from tensors_in(item, (*keys, key))


def first_tensor(value: Any) -> Tensor | None:
    return next((tensor for _, tensor in tensors_in(value) if isinstance(tensor, Tensor)), None)


def main_tensor(value: Any, given: Sequence[Any] = ()) -> tuple[Keys, Tensor | PackedSequence] | None:
    """The tensor that a result is about: not a loss, not token ids, and not an entry passed through from `given`."""

    def rank(found: tuple[Keys, Tensor | PackedSequence]) -> tuple[bool, ...]:
        """The most important reason against a tensor comes first."""
        keys, tensor = found
        values = tensor.data if isinstance(tensor, PackedSequence) else tensor
        is_loss = values.ndim == 0
        are_ids = not (values.is_floating_point() or values.is_quantized)
        is_entry = bool(keys) and isinstance(keys[-1], str)
        was_given = is_entry and any(tensor is item for item in given)
        return is_loss, are_ids, was_given, "sentence_embedding" not in keys

    return min(tensors_in(value), key=rank, default=None)
