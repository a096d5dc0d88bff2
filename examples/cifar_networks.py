"""Two CIFAR-10 networks for `pnka study`, named so that the checkpoints of Csiszárik et al. (2021) fit them.

pnka study --model examples/cifar_networks.py:ResNet20 --checkpoints seed0.pt seed1.pt --data cifar10 --out resnet20 \
    --mean 0.4914 0.4822 0.4465 --std 0.2023 0.1994 0.2010 perturbation.attack.steps=10
"""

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
