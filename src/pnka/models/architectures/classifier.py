"""What our architectures share: normalization, a body and one linear head."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn

from pnka.models.network import CIFAR_MEAN, CIFAR_STD, Network


class Classifier(Network):
    """The children of `body` are the model's named depths; the last of them gives the penultimate features."""

    def __init__(self, depths: dict[str, nn.Module], feature_count: int, class_count: int) -> None:
        super().__init__(CIFAR_MEAN, CIFAR_STD)
        self.body = nn.Sequential()
        for name, depth in depths.items():
            self.body.add_module(name, depth)
        self.head = nn.Linear(feature_count, class_count)

    def features(self, pixels: Tensor) -> Tensor:
        return self.body(self.normalized(pixels))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(pixels))

    def depths(self) -> list[str]:
        return [f"body.{name}" for name, _ in self.body.named_children()]

    def for_attack(self) -> "Classifier":
        """A copy with each BatchNorm folded into its convolution, which spares the attack two passes over the maps."""
        model = copy.deepcopy(self).eval().requires_grad_(False)
        for chain in [module for module in model.modules() if isinstance(module, nn.Sequential)]:
            for index, (conv, norm) in enumerate(pairwise(list(chain))):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    chain[index], chain[index + 1] = nn.utils.fuse_conv_bn_eval(conv, norm), nn.Identity()
        return model.requires_grad_(False).placed(self.head.weight.device)


class Branches(nn.ModuleList):
    """Runs its modules side by side, and joins their channels."""

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self], dim=1)


def global_pool() -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
