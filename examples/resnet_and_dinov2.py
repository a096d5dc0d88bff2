"""Which layers of a ResNet-18 and of DINOv2-small arrange CIFAR-10 images alike?

Usage: resnet_and_dinov2.py [DATA], the folder that has, or is to get, CIFAR-10. Needs `pip install ".[hub]"`.
"""

import sys

import timm
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms
from transformers import AutoModel

from pnka import compare_layers

resnet = timm.create_model("resnet18.a1_in1k", pretrained=True)
dinov2 = AutoModel.from_pretrained("facebook/dinov2-small")

# Both were trained with ImageNet's mean and deviation, and take any multiple of DINOv2's patch size, 14.
normalize = transforms.Normalize(resnet.pretrained_cfg["mean"], resnet.pretrained_cfg["std"])
transform = transforms.Compose([transforms.Resize(112), transforms.ToTensor(), normalize])
images = datasets.CIFAR10(sys.argv[1] if sys.argv[1:] else "data", train=False, download=True, transform=transform)
images.target_transform = images.classes.__getitem__
loader = DataLoader(Subset(images, range(500)), batch_size=50)

grid = compare_layers(
    resnet, dinov2, loader, layers="layer*.*", layers_b="encoder.layer.*", names=("ResNet-18", "DINOv2-small")
)
print(grid.unbiased.rename(columns=lambda name: name.removeprefix("encoder.layer.")).round(2).to_string())
print(grid["layer4.1", "encoder.layer.11"].most_changed(5))
grid.save("outputs/resnet_and_dinov2")
grid.plot().savefig("outputs/resnet_and_dinov2/grid.png", dpi=150)
