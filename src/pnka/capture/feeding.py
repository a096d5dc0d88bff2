"""Which part of a batch goes to which argument of a model's `forward`."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, jit, nn
from torch.nn.utils.rnn import PackedSequence

from pnka.capture.layers import tensors_in
from pnka.capture.masks import is_mask_name, mask_part, means_the_same
from pnka.errors import require
from pnka.points.batches import ID_KEYS, LABEL_KEYS, Batch, Images, part_name, rebuilt

OWN_FORWARD = "To feed the model yourself, pass forward=lambda model, batch: ..."


@dataclass(frozen=True)
class Signature:
    """The arguments of a module's `forward`, in order."""

    names: tuple[str, ...]
    required: tuple[str, ...] = ()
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
            return cls(tuple(a.name for a in arguments), tuple(a.name for a in arguments if not a.has_default_value()))
        try:
            parameters = inspect.signature(module.forward).parameters.values()
        except ValueError:  # a built-in function
            return cls(())
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        required = tuple(p.name for p in named if p.default is p.empty)
        return cls(tuple(p.name for p in named), required, any(p.kind is p.VAR_KEYWORD for p in parameters))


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
        parts = {key: copied_for(model, _as_tensor(batch.parts[key])) for key in self.keys(batch)}
        return model(*(parts[key] for key in self.positional), **{name: parts[key] for name, key in self.named.items()})

    def __str__(self) -> str:
        named = [name if name == key else f"{name}={part_name(key)}" for name, key in self.named.items()]
        return f"model({'dict' if self.whole else ', '.join([*map(part_name, self.positional), *named])})"

    def keys(self, batch: Batch) -> list[Any]:
        return list(batch.inputs) if self.whole else [*self.positional, *self.named.values()]

    def unused(self, batch: Batch, size: int) -> list[str]:
        """The tensors that neither reach the model nor describe the points."""
        used = [*self.keys(batch), *batch.described(size), *LABEL_KEYS, *ID_KEYS]
        used += [1, "targets"] if any(isinstance(part, Images) for part in batch.parts.values()) else []  # the boxes
        return [part_name(key) for key, value in batch.parts.items() if key not in used and _has_tensors(value)]

    def leaves_room(self, model: nn.Module) -> bool:
        """Whether the model has an argument that this call does not fill."""
        return len(Signature.of(model).names) > (1 if self.whole else len(self.positional) + len(self.named))


def feeds(model: nn.Module, batch: Batch, title: str) -> list[Feed]:
    """The ways to call `model` that its signature allows, most likely first."""
    signature = Signature.of(model)
    return [_by_position(signature, batch, title)] if 0 in batch.parts else _by_name(signature, batch, title)


def _by_position(signature: Signature, batch: Batch, title: str) -> Feed:
    mask = mask_part(batch.parts)
    # The most specific name first: beside a padding mask, plain `mask` is a causal one.
    names = sorted(filter(is_mask_name, signature.names[1:]), key=lambda n: (n != "attention_mask", "pad" not in n))
    if not signature.names and signature.takes_any_keyword:
        names = ["attention_mask"]
    fits = mask is not None and names and means_the_same(batch.parts[mask], names[0])
    named = {names[0]: mask} if fits else {}
    needed = [name for name in signature.required[1:] if name not in named]
    others = [key for key in batch.parts if key != 0 and key not in named.values()]
    require(len(needed) <= len(others), f"{title} also needs {', '.join(needed)}, which a batch lacks. {OWN_FORWARD}")
    return Feed((0,), named | dict(zip(needed, others, strict=False)))


def _by_name(signature: Signature, batch: Batch, title: str) -> list[Feed]:
    def is_input(key: Any, value: Any) -> bool:
        if key not in LABEL_KEYS + ID_KEYS:
            return isinstance(key, str)
        # Labels that are tokens are also what a decoder reads.
        are_tokens = isinstance(value, Tensor) and value.ndim == 2 and not value.is_floating_point()
        return key in signature.required or (key in signature.names and are_tokens and value.shape[1] > 1)

    inputs = {key: value for key, value in batch.parts.items() if is_input(key, value)}
    named = {key: key for key in inputs if key in signature.names}
    spare = [key for key, value in inputs.items() if key not in named and _has_tensors(value)]
    lacking = [name for name in signature.required if name not in named]
    if not lacking and (named or (signature.takes_any_keyword and spare)):
        return [Feed(named=named | ({key: key for key in spare} if signature.takes_any_keyword else {}))]
    require(
        set(lacking) <= set(signature.names[:1]),
        f"{title} needs {', '.join(lacking)}, but a batch has {', '.join(map(part_name, batch.parts))}. {OWN_FORWARD}",
    )
    # One argument is open. Only running the model shows whether that is for the dict or for the tensor in it.
    main = [key for key in spare if not is_mask_name(key) and key not in batch.described(batch.size or 0)] or spare
    alone = [Feed((main[0],), named)] if len(main) == 1 else []
    return [*alone, Feed(whole=True)] if len(spare) == 1 else [Feed(whole=True), *alone]


def copied_for(model: nn.Module, value: Any) -> Any:
    """On the model's device and in its precision. A copy, since a model may overwrite what the next one is to see."""
    if isinstance(value, Mapping):
        return {key: copied_for(model, item) for key, item in value.items()}
    if isinstance(value, tuple | list) and not isinstance(value, PackedSequence):
        return rebuilt(value, [copied_for(model, item) for item in value])
    if not hasattr(value, "to"):
        return value.copy() if isinstance(value, np.ndarray) else value
    weights = chain(model.parameters(), model.buffers())
    like = next((tensor for tensor in weights if tensor.is_floating_point() and not tensor.is_meta), None)
    if isinstance(value, PackedSequence):
        value = value._replace(data=copied_for(model, value.data))
    if not isinstance(value, Tensor):  # such as a batch of graphs
        return value if like is None else copy.deepcopy(value).to(like.device)
    like = value if like is None else like
    return value.to(like.device, like.dtype if value.is_floating_point() else value.dtype, copy=True)


def _as_tensor(value: Any) -> Any:
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    return torch.from_numpy(value.copy()) if is_numeric else value


def _has_tensors(value: Any) -> bool:
    return any(tensors_in(_as_tensor(value)))
