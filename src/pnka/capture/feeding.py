"""How a model is called on a batch: which part goes to which argument of a module, or all of it to a function."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, jit, nn
from torch.nn.utils.rnn import PackedSequence

from pnka.capture.layers import tensors_in
from pnka.capture.masks import is_mask_name, mask_part, means_the_same
from pnka.errors import InputError, require
from pnka.points.batches import ID_KEYS, LABEL_KEYS, Batch, Images, part_name, rebuilt

OWN_FORWARD = "To feed the model yourself, pass forward=lambda model, batch: ..."
_REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Signature:
    """The arguments of a module's `forward`, in order.

    Attributes:
        optional_inputs: Those whose default is None, as is usual for a tensor that a model can do without.
    """

    names: tuple[str, ...]
    required: tuple[str, ...] = ()
    optional_inputs: tuple[str, ...] = ()
    takes_any_keyword: bool = False

    @classmethod
    def of(cls, module: nn.Module) -> "Signature":
        """Compiling and data parallelism hide a model's own behind (*args, **kwargs)."""
        if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
            return cls.of(module.module)
        if (compiled := dict(module.named_children()).get("_orig_mod")) is not None:
            return cls.of(compiled)
        if isinstance(module, jit.ScriptModule):
            arguments = module.forward.schema.arguments[1:]  # type: ignore[attr-defined]
            defaults = {own.name: own.default_value if own.has_default_value() else _REQUIRED for own in arguments}
            return cls._with_defaults(defaults, takes_any_keyword=False)
        try:
            parameters = inspect.signature(module.forward).parameters.values()
        except ValueError:  # a built-in function
            return cls(())
        named = [own for own in parameters if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
        takes_any_keyword = any(own.kind is own.VAR_KEYWORD for own in parameters)
        return cls._with_defaults({own.name: own.default for own in named}, takes_any_keyword)

    @classmethod
    def _with_defaults(cls, defaults: dict[str, Any], takes_any_keyword: bool) -> "Signature":
        required = tuple(name for name, default in defaults.items() if default is _REQUIRED)
        optional_inputs = tuple(name for name, default in defaults.items() if default is None)
        return cls(tuple(defaults), required, optional_inputs, takes_any_keyword)


@dataclass(frozen=True)
class Feed:
    """One way to call a model on a batch.

    Attributes:
        positional: The keys of the parts that go first.
        named: The key of the part for each keyword.
        whole: Give the batch's dict as the only argument.
    """

    positional: tuple[Any, ...] = ()
    named: dict[str, Any] = field(default_factory=dict)
    whole: bool = False

    def __call__(self, model: nn.Module, batch: Batch) -> Any:
        if isinstance(model, nn.DataParallel):  # it would call each layer once on every device
            model = model.module
        if self.whole:
            return model(copied_for(model, batch.inputs))
        lacking = [part_name(key) for key in self.keys(batch) if key not in batch.parts]
        require(not lacking, f"A batch lacks {', '.join(lacking)}, which the first batch had")
        parts = {key: copied_for(model, as_tensor(batch.parts[key])) for key in self.keys(batch)}
        arguments = [parts[key] for key in self.positional]
        keywords = {name: parts[key] for name, key in self.named.items()}
        return model(*arguments, **keywords)

    def __str__(self) -> str:
        if self.whole:
            return "model(dict)"
        arguments = [part_name(key) for key in self.positional]
        keywords = [name if name == key else f"{name}={part_name(key)}" for name, key in self.named.items()]
        return f"model({', '.join(arguments + keywords)})"

    def keys(self, batch: Batch) -> list[Any]:
        """Those of the parts that the model is given."""
        return list(batch.inputs) if self.whole else [*self.positional, *self.named.values()]

    def unused(self, batch: Batch, size: int) -> list[str]:
        """The tensors that neither reach the model nor describe the points."""
        used = [*self.keys(batch), *batch.described(size), *LABEL_KEYS, *ID_KEYS]
        if any(isinstance(part, Images) for part in batch.parts.values()):
            used += [1, "targets"]  # a detector's boxes
        return [part_name(key) for key, value in batch.parts.items() if key not in used and _has_tensors(value)]

    def left_open(self, model: nn.Module) -> list[str]:
        """The model's optional inputs that this call does not fill."""
        signature = Signature.of(model)
        by_position = signature.names[: 1 if self.whole else len(self.positional)]
        return [name for name in signature.optional_inputs if name not in (*by_position, *self.named)]


def feeds(model: nn.Module, batch: Batch, title: str) -> list[Feed]:
    """The ways to call `model` that its signature allows, most likely first."""
    signature = Signature.of(model)
    return [_by_position(signature, batch, title)] if 0 in batch.parts else _by_name(signature, batch, title)


def _by_position(signature: Signature, batch: Batch, title: str) -> Feed:
    """A tuple's first part goes first, its mask to the argument for one, and its next parts to the required ones."""
    named = {}
    mask, argument = mask_part(batch.parts), _mask_argument(signature)
    if mask is not None and argument and means_the_same(batch.parts[mask], argument):
        named[argument] = mask
    needed = [name for name in signature.required[1:] if name not in named]
    others = [key for key in batch.parts if key != 0 and key not in named.values()]
    require(len(needed) <= len(others), f"{title} also needs {', '.join(needed)}, which a batch lacks. {OWN_FORWARD}")
    return Feed((0,), named | dict(zip(needed, others, strict=False)))


def _mask_argument(signature: Signature) -> str | None:
    """The one with the most specific name: beside a padding mask, plain `mask` is a causal one."""
    if not signature.names and signature.takes_any_keyword:
        return "attention_mask"
    names = filter(is_mask_name, signature.names[1:])
    return min(names, key=lambda name: (name != "attention_mask", "pad" not in name), default=None)


def _by_name(signature: Signature, batch: Batch, title: str) -> list[Feed]:
    inputs = {key: value for key, value in batch.parts.items() if _is_input(key, value, signature)}
    named = {key: key for key in inputs if key in signature.names}
    spare = [key for key, value in inputs.items() if key not in named and _has_tensors(value)]
    as_keywords = {key: key for key in spare} if signature.takes_any_keyword else {}
    lacking = [name for name in signature.required if name not in named]
    if not lacking and (named or as_keywords):
        return [Feed(named=named | as_keywords)]
    require(
        set(lacking) <= set(signature.names[:1]),
        f"{title} needs {', '.join(lacking)}, but a batch has {', '.join(map(part_name, batch.parts))}. {OWN_FORWARD}",
    )
    # One argument is open. Only running the model shows whether that is for the dict or for the tensor in it.
    descriptions = batch.described(batch.size or 0)
    main = [key for key in spare if not is_mask_name(key) and key not in descriptions] or spare
    the_tensor = [Feed((main[0],), named)] if len(main) == 1 else []
    the_dict = [Feed(whole=True)]
    return the_tensor + the_dict if len(spare) == 1 else the_dict + the_tensor


def _is_input(key: Any, value: Any, signature: Signature) -> bool:
    """Whether a dict's entry may go to the model. Labels and ids do only if it needs them."""
    if key not in LABEL_KEYS + ID_KEYS:
        return isinstance(key, str)
    # Labels that are tokens are also what a decoder reads.
    are_tokens = isinstance(value, Tensor) and value.ndim == 2 and value.shape[1] > 1 and not value.is_floating_point()
    return key in signature.required or (key in signature.names and are_tokens)


def copied_for(model: nn.Module, value: Any) -> Any:
    """On the model's device and in its precision. A copy, since a model may overwrite what the next one is to see."""
    if isinstance(value, Mapping):
        return {key: copied_for(model, item) for key, item in value.items()}
    if isinstance(value, tuple | list) and not isinstance(value, PackedSequence):
        return rebuilt(value, [copied_for(model, item) for item in value])
    if isinstance(value, np.ndarray):
        return value.copy()
    if not hasattr(value, "to"):
        return value
    weight = first_weight(model)
    if isinstance(value, PackedSequence):
        value = value._replace(data=copied_for(model, value.data))
    if not isinstance(value, Tensor):  # such as a batch of graphs
        return value if weight is None else copy.deepcopy(value).to(weight.device)
    if weight is None:
        return value.clone()
    dtype = weight.dtype if value.is_floating_point() else value.dtype
    return value.to(weight.device, dtype, copy=True)


def first_weight(model: nn.Module) -> Tensor | None:
    """A tensor that shows the model's device and precision."""
    tensors = chain(model.parameters(), model.buffers())
    return next((tensor for tensor in tensors if tensor.is_floating_point() and not tensor.is_meta), None)


def as_tensor(value: Any) -> Any:
    """A tensor for an array of numbers. Anything else stays as it is."""
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    return torch.from_numpy(value.copy()) if is_numeric else value


def _has_tensors(value: Any) -> bool:
    return any(tensors_in(as_tensor(value)))


class Function(nn.Module):
    """A function from a whole batch to its features, such as an ONNX session, an `encode` method or an API's client.

    A module's method runs as the module would: in eval mode.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function
        self.owner = getattr(function, "__self__", None)  # a submodule from now on, if it is a module

    def forward(self, batch: Any) -> Any:
        return self.function(batch)


def as_module(model: Any, title: str, forward: Callable[[Any, Any], Any] | None) -> nn.Module:
    """With `forward`, any object is a model."""
    if isinstance(model, nn.Module):
        return model
    if forward is not None:
        return Function(partial(forward, model))
    require(
        type(model).__name__ != "ExportedProgram",
        f'{title} is an ExportedProgram, which cannot be called. Pass its .module(), with layer="".',
    )
    require(
        callable(model) and not isinstance(model, type),
        f"{title} must be a torch.nn.Module, or a function from a batch to its features, not a {type(model).__name__}",
    )
    return Function(model)


def with_tensors(result: Any, size: int | None, title: str) -> Any:
    """`result` with tensors for its arrays and for its lists of `size` vectors."""
    if type(result) is dict:
        return {key: with_tensors(item, size, title) for key, item in result.items()}
    if type(result) in (tuple, list) and not _is_list_of_rows(result, size):
        return [with_tensors(item, size, title) for item in result]
    if type(result) is list and isinstance(result[0], Tensor):
        return torch.stack(result)
    if hasattr(result, "toarray"):  # a sparse matrix
        result = result.toarray()
    is_array_like = type(result) is list or hasattr(result, "__array__")
    if isinstance(result, Tensor) or not is_array_like:
        return result
    try:
        array = np.array(result)
    except ValueError:
        raise InputError(f"{title} gave vectors of different lengths for one batch") from None
    return torch.from_numpy(array) if array.dtype.kind in "biuf" else result


def _is_list_of_rows(result: Any, size: int | None) -> bool:
    """As opposed to a list of several results, such as an ONNX session's."""
    if type(result) is not list or not result:
        return False
    if isinstance(result[0], Tensor | np.ndarray):
        return result[0].ndim == 1 and size in (None, len(result))
    return isinstance(result[0], list | tuple | float | int)
