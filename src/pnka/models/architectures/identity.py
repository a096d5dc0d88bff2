"""Start convolutions as copies of their input, as DiracNets do (Zagoruyko and Komodakis, 2017).

From random weights, a deep network with no shortcuts spends the whole of a short schedule getting started.
"""

import sys

import torch
from torch import nn

from pnka.models.architectures.classifier import Branches

COLORS = 3


@torch.no_grad()
def start_as_identity(module: nn.Module, copied: int = 0) -> None:
    """Copy each input channel once, and leave further filters random. Other branches carry the first `copied`."""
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
