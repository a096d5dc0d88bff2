"""Models that other people wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn

from pnka.capture.layers import Layer, as_layers
from pnka.capture.names import resolve
from pnka.engine.store import digest
from pnka.errors import InputError, require
from pnka.models.network import Network
from pnka.user_code import fingerprints, import_by_name, module_name


class Wrapped(Network):
    """A user's classifier behind our normalization. It keeps its own device and precision until it is placed."""

    def __init__(
        self,
        model: nn.Module,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        layer: str | Layer | None = None,
        channels_last: bool = False,
        probabilities: bool = False,
    ) -> None:
        require((mean is None) == (std is None), "mean and std must be given together")
        require(all(value > 0 for value in std or ()), f"std must be above 0, not {std}")
        super().__init__(mean, std)
        self.model, self.channels_last, self.probabilities = model, channels_last, probabilities
        if layer is not None:
            (_, inner), *others = resolve(as_layers(layer) or [], model, "The model")
            require(not others, f"A study is of one layer, and {layer!r} means {1 + len(others)}. Name one.")
            self.layer = replace(inner, name=f"model.{inner.name}".rstrip("."))

    def forward(self, pixels: Tensor) -> Tensor:
        logits = self.outputs(pixels)
        if logits.shape[1] > 1:
            return logits.clamp(min=torch.finfo(torch.float32).tiny).log() if self.probabilities else logits
        # One output is a choice between two classes.
        logits = logits.logit(torch.finfo(torch.float32).eps) if self.probabilities else logits
        return torch.cat([torch.zeros_like(logits), logits], dim=1)

    def outputs(self, pixels: Tensor) -> Tensor:
        """(B, k), as the model returns them."""
        weights = chain(self.model.parameters(), self.model.buffers())
        like = next((tensor for tensor in weights if tensor.is_floating_point()), pixels)
        inputs = self.normalized(pixels).to(like.device, like.dtype if pixels.is_floating_point() else pixels.dtype)
        # A copy, or a model that normalizes in place would move an attack's starting point.
        layout = torch.preserve_format if self.channels_last else torch.contiguous_format
        return _rows(self.model(inputs.clone(memory_format=layout))).to(pixels.device, torch.float32)

    def renormalized(self, mean: Sequence[float] | None, std: Sequence[float] | None) -> "Wrapped":
        other = Wrapped(self.model, mean, std, None, self.channels_last, self.probabilities)
        other.layer = self.layer
        return other

    def placed(self, device: torch.device) -> Self:
        if self.channels_last:
            for module in self.modules():
                if isinstance(module, nn.Conv2d):
                    module.to(memory_format=torch.channels_last)
        return self.to(device)


def _rows(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output.get("logits", output)
    elif isinstance(output, tuple | list):
        output = output[0]
    require(isinstance(output, Tensor), f"it returns a {type(output).__name__} with no logits in it")
    logits = output.reshape(len(output), -1) if output.shape[2:].numel() == 1 else output
    require(logits.ndim == 2, f"it returns the shape {tuple(output.shape)}, and not (batch, classes)")
    return logits


@dataclass
class External:
    """How to build a user's model.

    Attributes:
        builder: MODULE:CALLABLE, which is called with `arguments`.
        takes_class_count: Also pass it `num_classes`.
        channels_last: Feed it images in that faster layout, on which some models' `view` calls fail.
        probabilities: It returns those, in place of logits.
        code: What its source was when the run began; see `identified`.
    """

    name: str
    builder: str
    arguments: dict[str, Any] = field(default_factory=dict)
    takes_class_count: bool = False
    mean: list[float] | None = None
    std: list[float] | None = None
    layer: str | None = None
    channels_last: bool = False
    probabilities: bool | None = None
    code: dict[str, str] | None = None

    def identified(self) -> "External":
        """With `code` filled in, so that keys follow the source, the libraries' versions and the model's structure."""
        with torch.random.fork_rng(devices=[]):
            model = self.build(class_count=2).model
        structure = digest(re.sub(r"0x[0-9a-f]+", "", repr(model)))  # without memory addresses
        return replace(self, code=fingerprints(module_name(self.builder)) | {"_structure": structure})

    def build(self, class_count: int) -> Wrapped:
        builder = import_by_name(self.builder)
        arguments = self.arguments | ({"num_classes": class_count} if self.takes_class_count else {})
        require(not isinstance(builder, nn.Module), f"{self.builder} is a model. Name its class, or a function.")
        try:
            model = builder(**arguments)
        except Exception as error:  # the user's code can raise anything
            call = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
            raise InputError(f"{self.builder}({call}) failed ({type(error).__name__}: {error})") from error
        require(isinstance(model, nn.Module), f"{self.builder} returns a {type(model).__name__}, not a torch module")
        for module, checksum in fingerprints(module_name(self.builder)).items():
            require(
                (self.code or {}).get(module, checksum) == checksum,
                f"{module} has changed since this run began, or differs on this machine. Run the command again.",
            )
        return Wrapped(model, self.mean, self.std, self.layer, self.channels_last, bool(self.probabilities))
