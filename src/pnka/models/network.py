"""What training, attacks and studies ask of a model, whoever wrote it."""

from collections.abc import Sequence
from typing import Protocol, Self

import torch
from torch import Tensor, nn

from pnka.capture.layers import Layer

CIFAR_MEAN, CIFAR_STD = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)


class Network(nn.Module):
    """Maps (B, channels, H, W) pixels in [0, 1] to (B, classes) logits.

    Normalization sits inside, so that attacks work on plain pixels.
    """

    mean: Tensor | None
    std: Tensor | None
    layer: Layer | None = None  # the representation; by default, the input of the last linear layer to run

    def __init__(self, mean: Sequence[float] | None, std: Sequence[float] | None) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.tensor(values).view(1, -1, 1, 1) if values else None, persistent=False)

    def normalized(self, pixels: Tensor) -> Tensor:
        if self.mean is None or self.std is None:
            return pixels
        # Around a user's model, which keeps its own device, these are never placed.
        return (pixels - self.mean.to(pixels.device)) / self.std.to(pixels.device)

    def placed(self, device: torch.device) -> Self:
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def depths(self) -> list[str]:
        """The names of the modules that the input passes through, shallowest first, where they are known."""
        return []

    def for_attack(self) -> "Network":
        """A model that computes the same function in eval mode, perhaps faster."""
        return self


class Blueprint(Protocol):
    """A dataclass from which any process can build a network, and whose fields can enter a key."""

    name: str

    def build(self, class_count: int) -> Network: ...
