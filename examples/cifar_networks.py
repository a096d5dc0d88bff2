"""Three CIFAR networks for `pnka study`, named so that the checkpoints behind outputs/reference fit them.

pnka study --model examples/cifar_networks.py:ResNet20 --checkpoints seed0.pt seed1.pt --data cifar10 --out resnet20 \
    --mean 0.4914 0.4822 0.4465 --std 0.2023 0.1994 0.2010 perturbation.attack.steps=10
"""

import torch
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if inputs != outputs:
            self.downsample.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, maps: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        return residual.add_(self.downsample(maps)).relu_()


class ResNet20(nn.Module):
    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16)
        self.layer1 = nn.Sequential(Block(16, 16), Block(16, 16), Block(16, 16))
        self.layer2 = nn.Sequential(Block(16, 32), Block(32, 32), Block(32, 32))
        self.layer3 = nn.Sequential(Block(32, 64), Block(64, 64), Block(64, 64))
        self.fc = nn.Linear(64, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.bn1(self.conv1(images)).relu_()
        return self.fc(self.layer3(self.layer2(self.layer1(maps))).mean(dim=(2, 3)))


class Tiny10(nn.Module):
    # The channels, kernel size and stride of each unpadded convolution.
    PLAN = ((16, 3, 1), (16, 3, 1), (32, 3, 2), (32, 3, 1), (32, 3, 1), (64, 3, 2), (64, 3, 1), (64, 1, 1))

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        inputs = 3
        for number, (outputs, size, stride) in enumerate(self.PLAN, start=1):
            self.add_module(f"conv{number}", nn.Conv2d(inputs, outputs, size, stride))
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))
            inputs = outputs
        self.fc = nn.Linear(inputs, num_classes)

    def forward(self, maps: Tensor) -> Tensor:
        for number in range(1, len(self.PLAN) + 1):
            maps = self.get_submodule(f"bn{number}")(self.get_submodule(f"conv{number}")(maps)).relu_()
        return self.fc(maps.mean(dim=(2, 3)))


def activated(maps: Tensor, norm: nn.BatchNorm2d) -> Tensor:
    return norm(maps).relu_()


class DenseUnit(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), nn.Conv2d(inputs, 4 * growth, 1, bias=False)
        self.bn2, self.conv2 = nn.BatchNorm2d(4 * growth), nn.Conv2d(4 * growth, growth, 3, padding=1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        narrowed = self.conv1(activated(maps, self.bn1))
        return torch.cat([maps, self.conv2(activated(narrowed, self.bn2))], dim=1)


class DenseBlock(nn.Module):
    def __init__(self, inputs: int, units: int = 16, growth: int = 12) -> None:
        super().__init__()
        self.layer = nn.Sequential(*(DenseUnit(inputs + number * growth, growth) for number in range(units)))

    def forward(self, maps: Tensor) -> Tensor:
        return self.layer(maps)


class Transition(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), nn.Conv2d(inputs, inputs // 2, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        # The mean and the 1x1 convolution commute, and this order takes a quarter of the work.
        return self.conv1(nn.functional.avg_pool2d(activated(maps, self.bn1), 2))


class DenseNet(nn.Module):
    """DenseNet-BC, of depth 100 and growth 12."""

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 24, 3, padding=1, bias=False)
        self.block1, self.trans1 = DenseBlock(24), Transition(216)
        self.block2, self.trans2 = DenseBlock(108), Transition(300)
        self.block3 = DenseBlock(150)
        self.bn1, self.fc = nn.BatchNorm2d(342), nn.Linear(342, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.trans1(self.block1(self.conv1(images)))
        maps = self.block3(self.trans2(self.block2(maps)))
        return self.fc(activated(maps, self.bn1).mean(dim=(2, 3)))
