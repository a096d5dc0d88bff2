"""The registry of architectures, and the settings that size one."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import nn

from pnka.errors import require, require_choice
from pnka.models.architectures.classifier import Branches, Classifier
from pnka.registry import LAST, Registry

COLORS = 3
Builder = Callable[["Architecture", int], Classifier]


@dataclass(frozen=True)
class RegisteredArchitecture:
    builder: Builder
    title: str
    max_stem_stride: int  # after a wider one, the maps are too small
    has_dropout: bool


ARCHITECTURES: Registry[RegisteredArchitecture] = Registry("pnka.models.architectures")


def register_architecture(
    name: str, title: str, max_stem_stride: int, has_dropout: bool = False, position: int = LAST
) -> Callable[[Builder], Builder]:
    """For the modules of this package. An architecture from outside needs only a config file that names it."""

    def register(builder: Builder) -> Builder:
        ARCHITECTURES.add(name, RegisteredArchitecture(builder, title, max_stem_stride, has_dropout), position)
        return builder

    return register


@dataclass
class Architecture:
    """configs/model/all.yaml explains each field."""

    name: str
    width: PositiveFloat = 1.0
    stem_stride: PositiveInt = 1
    min_channels: PositiveInt | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    init: Literal["identity"] | None = None
    norm_bias: float | None = None

    def __post_init__(self) -> None:
        require_choice("name", self.name, ARCHITECTURES)
        limit, has_dropout = ARCHITECTURES[self.name].max_stem_stride, ARCHITECTURES[self.name].has_dropout
        require(self.stem_stride <= limit, f"stem_stride must be from 1 to {limit}, not {self.stem_stride}")
        require(has_dropout or self.dropout is None, f"dropout must be null, since {self.name} has none")

    def channels(self, at_full_width: int) -> int:
        return max(self.min_channels or 1, round(at_full_width * self.width))

    def build(self, class_count: int) -> Classifier:
        model = ARCHITECTURES[self.name].builder(self, class_count)
        if self.init == "identity":
            start_as_identity(model)
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.constant_(module.bias, self.norm_bias or 0)
        return model


@torch.no_grad()
def start_as_identity(module: nn.Module, copied: int = 0) -> None:
    """Start convolutions as copies of their input, as DiracNets do (Zagoruyko and Komodakis, 2017).

    From random weights, a deep network with no shortcuts spends the whole of a short schedule getting started. Each
    input channel is copied once, and further filters stay random. Other branches carry the first `copied`.
    """
    if isinstance(module, nn.Conv2d) and module.in_channels > max(COLORS, copied):
        filters = torch.arange(min(module.in_channels - copied, module.out_channels))
        height, width = module.kernel_size
        module.weight[filters] = 0
        module.weight[filters, copied + filters, height // 2, width // 2] = 1
    side_by_side = isinstance(module, Branches)
    if side_by_side and not all(map(_output_channels, module.children())):
        copied = sys.maxsize  # a bare pool carries them all
    for child in module.children():
        start_as_identity(child, copied)
        if channels := _output_channels(child):
            copied = copied + channels if side_by_side else 0


def _output_channels(module: nn.Module) -> int:
    """0 for a module with no convolution."""
    if isinstance(module, nn.Conv2d):
        return module.out_channels
    counts = [count for count in map(_output_channels, module.children()) if count]
    return sum(counts if isinstance(module, Branches) else counts[-1:])
