"""ResNet-18 for 32 x 32 images: a 3 x 3 stem and no max-pool."""

from torch import Tensor, nn
from torch.nn import functional as F

from pnka.models.architectures.architecture import Architecture, register_architecture
from pnka.models.architectures.classifier import Classifier, global_pool


class SubsamplingConv(nn.Conv2d):
    """A strided 1 x 1 convolution that subsamples first.

    With fewer input channels than a SIMD register holds, oneDNN's own strided version corrupts the heap in its
    channels-last backward pass (seen in torch 2.14.1 on AVX2).
    """

    def forward(self, maps: Tensor) -> Tensor:
        return F.conv2d(maps[:, :, :: self.stride[0], :: self.stride[1]], self.weight, self.bias)


def _normalized_conv(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    kind = SubsamplingConv if size == 1 and inputs < 16 else nn.Conv2d
    return [kind(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *_normalized_conv(inputs, outputs, 3, stride),
            nn.ReLU(inplace=True),
            *_normalized_conv(outputs, outputs, 3, 1),
        )
        reshapes = stride != 1 or inputs != outputs
        self.shortcut = nn.Sequential(*(_normalized_conv(inputs, outputs, 1, stride) if reshapes else []))

    def forward(self, maps: Tensor) -> Tensor:
        return (self.residual(maps) + self.shortcut(maps)).relu_()


@register_architecture("resnet18", "ResNet-18", max_stem_stride=4, position=10)
def resnet18(size: Architecture, class_count: int) -> Classifier:
    channels = size.channels(64)
    depths: dict[str, nn.Module] = {
        "stem": nn.Sequential(*_normalized_conv(3, channels, 3, size.stem_stride), nn.ReLU(inplace=True))
    }
    for number, (full, stride) in enumerate([(64, 1), (128, 2), (256, 2), (512, 2)], start=1):
        inputs, channels = channels, size.channels(full)
        depths[f"stage{number}"] = nn.Sequential(
            ResidualBlock(inputs, channels, stride), ResidualBlock(channels, channels, 1)
        )
    return Classifier(depths | {"pool": global_pool()}, channels, class_count)
