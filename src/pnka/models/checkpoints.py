"""Checkpoints as people save them. Nothing in one is ever run."""

import argparse
import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from pnka.capture.names import without_wrappers
from pnka.errors import InputError, require

USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")
NAMES_SHOWN = 5


class _Unread(dict):
    """Stands in for whatever else a checkpoint holds, such as hyper-parameters, so that its class is never imported."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        pass


@dataclass(frozen=True)
class Checkpoint:
    """What a file holds for one model.

    Attributes:
        weights: Under the names that the model gives them.
        choice: If the file holds more, a sentence on what was taken and what was left.
        normalization: The mean and std that the `robustness` package keeps beside its models.
    """

    weights: dict[str, Tensor]
    choice: str | None
    normalization: tuple[list[float], list[float]] | None


def read_checkpoint(path: Path, model: nn.Module) -> Checkpoint:
    """Raises an InputError if the file is unreadable, lacks a tensor, or has one too many or of another shape."""
    key, held, others = _state_dict(_read(path), path)
    stored = {_unwrapped(name): tensor for name, tensor in held.items()}
    wanted = {_unwrapped(name): name for name in model.state_dict()}
    prefix = _prefix(stored, list(wanted), path)
    weights = {name.removeprefix(prefix): tensor for name, tensor in stored.items() if name.startswith(prefix)}
    beside = {name: tensor for name, tensor in stored.items() if not name.startswith(prefix)}
    statistics = [beside.pop(f"normalizer.new_{name}", None) for name in ("mean", "std")]
    mean, std = (None if own is None else [float(f"{value:.7g}") for value in own.flatten()] for own in statistics)
    left = [*others, *dict.fromkeys(name.partition(".")[0] for name in beside)]
    taken = " under ".join(repr(part) for part in (prefix.rstrip("."), key) if part) or "top level"
    choice = f"the weights are those of {taken}, and not of {_some(list(map(repr, left)))}." if left else None
    return Checkpoint(_fitted(weights, wanted, model, path), choice, (mean, std) if mean and std else None)


def _prefix(stored: Mapping[str, Tensor], wanted: list[str], path: Path) -> str:
    """Lightning and others save the network as an attribute of what trains it, and some under several names."""
    prefixes = {name.removesuffix(own) for name in stored for own in wanted[:1] if name.endswith(f".{own}")}
    if stored.keys() & wanted or not prefixes:
        return ""
    first, *others = sorted(prefixes, key=lambda prefix: (len(prefix), prefix))
    are_one = all(
        other + name in stored and stored[other + name].equal(stored[first + name])
        for other in others
        for name in wanted
        if first + name in stored
    )
    require(are_one, f"{path} holds several such models, under {_some(sorted(prefixes))}. Save one.")
    return first


def _fitted(weights: dict[str, Tensor], wanted: dict[str, str], model: nn.Module, path: Path) -> dict[str, Tensor]:
    own = model.state_dict()
    # Checkpoints from before torch 0.4.1 lack these counters, which eval mode never reads.
    weights = {name: own[wanted[name]] for name in wanted if name.endswith("num_batches_tracked")} | weights
    faults = {
        "it lacks": [name for name in wanted if name not in weights],
        "the model has no": [name for name in weights if name not in wanted],
        "shapes differ for": [
            f"{name} ({tuple(weights[name].shape)} against the model's {tuple(own[wanted[name]].shape)})"
            for name in wanted
            if name in weights and not nn.parameter.is_lazy(own[wanted[name]])
            if weights[name].shape != own[wanted[name]].shape
        ],
        "there are NaNs in": [name for name, tensor in weights.items() if tensor.isnan().any()],
    }
    found = "; ".join(f"{fault} {_some(names)}" for fault, names in faults.items() if names)
    require(not found, f"{path} does not fit the model: {found}")
    return {wanted[name]: tensor.clone() for name, tensor in weights.items()}  # copies, as tied weights share memory


def _read(path: Path) -> Any:
    require(path.is_file(), f"There is no checkpoint {path}")
    with path.open("rb") as stream:
        is_safetensors = stream.read(9)[8:] == b"{"
    try:
        if is_safetensors:
            return safetensors.torch.load_file(path)
        others = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        stand_ins = [(type("Unread", (_Unread,), {}), name) for name in others]
        with torch.serialization.safe_globals([argparse.Namespace, *stand_ins]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is damaged, or holds objects that only running their code could rebuild. "
            "Save the weights alone: torch.save(model.state_dict(), FILE)."
        ) from None
    except Exception as error:  # torch and safetensors raise many kinds for a damaged file
        raise InputError(f"{path} is not a readable checkpoint ({str(error).partition('. ')[0]})") from None


def _state_dict(content: Any, path: Path) -> tuple[str, Mapping[str, Tensor], list[str]]:
    """Its key in the file, if it has one, and those of the other state dicts there."""
    if _is_state_dict(content):
        return "", content, []
    entries = content.items() if isinstance(content, Mapping) else ()
    inner = {str(key): value for key, value in entries if _is_state_dict(value)}
    require(inner, f"{path} holds no state dict. Save the weights alone: torch.save(model.state_dict(), FILE).")
    usual = [key for key in USUAL_KEYS if key in inner] or list(inner)
    require(len(usual) == 1, f"{path} holds several state dicts, under {_some(usual)}. Save the one to study.")
    return usual[0], inner[usual[0]], [key for key in inner if key != usual[0]]


def _is_state_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and bool(value) and all(isinstance(item, Tensor) for item in value.values())


def _unwrapped(name: str) -> str:
    return ".".join(without_wrappers(name))


def _some(names: list[str]) -> str:
    rest = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + rest
