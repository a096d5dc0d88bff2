"""VGG-16 for 32 x 32 images: BatchNorm after every convolution, and one linear layer."""

from torch import nn

from pnka.models.architectures.architecture import Architecture, register_architecture
from pnka.models.architectures.classifier import Classifier

# Channels and number of convolutions between one max-pool and the next.
STAGES = [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]


@register_architecture("vgg16", "VGG-16", max_stem_stride=4, position=20)
def vgg16(size: Architecture, class_count: int) -> Classifier:
    depths: dict[str, nn.Module] = {}
    channels, stride = 3, size.stem_stride
    for number, (full, convolutions) in enumerate(STAGES, start=1):
        layers: list[nn.Module] = []
        for _ in range(convolutions):
            inputs, channels = channels, size.channels(full)
            layers += [nn.Conv2d(inputs, channels, 3, stride, 1), nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            stride = 1
        # Rounding up lets the last pool pass the 1 x 1 maps that a strided stem leaves.
        depths[f"stage{number}"] = nn.Sequential(*layers, nn.MaxPool2d(2, ceil_mode=True))
    return Classifier(depths | {"pool": nn.Flatten()}, channels, class_count)
