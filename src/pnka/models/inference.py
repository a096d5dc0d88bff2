"""A network's features and logits: in eval mode and float32, in the order given."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pnka.capture.extraction import Extracted, extract
from pnka.measures.memory import free_memory
from pnka.measures.precision import full_precision
from pnka.models.network import Network

_CIFAR_VALUES = 3 * 32 * 32


class ModelOutputs(NamedTuple):
    """Tensors, so that the measures run on the device that holds them."""

    features: Tensor  # (N, d), the penultimate layer
    logits: Tensor  # (N, classes)

    def predictions(self) -> np.ndarray:
        return self.logits.argmax(dim=1).cpu().numpy()

    def confidence(self) -> np.ndarray:
        return self.logits.double().softmax(dim=1).amax(dim=1).cpu().numpy()


def batch_size(device: torch.device, shape: Sequence[int], free_bytes: int | None = None) -> int:
    """How many of the (N, ...) inputs to take at once, for work whose result does not depend on it.

    `free_bytes` spares asking the GPU, which only a process that computes there may do.
    """
    # On a CPU, larger batches fall out of the cache. On a GPU, a full-width Inception-V3 keeps 50 MB a CIFAR image
    # for the backward pass, and three workers may see the same memory free. Powers of two keep the size steady while
    # their memory comes and goes, since cuDNN plans anew for every size.
    cifar_images = 64
    if device.type != "cpu":
        free_bytes = free_memory(device) if free_bytes is None else free_bytes
        fitting = min(1024, max(16, free_bytes // (160 << 20)))
        cifar_images = 2 ** int(math.log2(fitting))
    values_each = max(_CIFAR_VALUES, math.prod(shape[1:]))
    return max(cifar_images // 16, cifar_images * _CIFAR_VALUES // values_each)


def as_pixels(images: Tensor, device: torch.device) -> Tensor:
    """Turn a batch of bytes, or of floats in [0, 1], into what a placed network takes."""
    images = images.to(device)
    images = images.contiguous(memory_format=torch.channels_last) if images.ndim == 4 else images
    return images / 255 if images.dtype == torch.uint8 else images


def representation(network: Network, batches: Iterable[Tensor], device: torch.device) -> Extracted:
    """One pass that takes `network.layer`."""
    with full_precision(device):
        pixels = (as_pixels(batch, device) for batch in batches)
        return extract(network, pixels, None if network.layer is None else [network.layer])


def infer(network: Network, batches: Iterable[Tensor], device: torch.device) -> ModelOutputs:
    """The network must be on `device`, and so are the results."""
    extracted = representation(network, batches, device)
    assert extracted.logits is not None
    return ModelOutputs(extracted.features[0].to(device), extracted.logits.to(device))


def features_by_depth(
    network: Network, batches: Iterable[Tensor], device: torch.device, grid: int
) -> dict[str, Tensor]:
    """(N, d) features after each of the network's depths, with maps averaged down to at most `grid` x `grid`."""

    def coarse(maps: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(maps, min(grid, maps.shape[-1])) if maps.ndim == 4 else maps

    with full_precision(device):
        extracted = extract(network, (as_pixels(batch, device) for batch in batches), network.depths(), coarse)
    names = [name.rpartition(".")[2] for name in network.depths()]
    return {name: features.to(device) for name, features in zip(names, extracted.features, strict=True)}
