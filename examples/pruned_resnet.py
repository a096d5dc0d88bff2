"""Which CIFAR-10 images does pruning change in a pretrained ResNet-18? Needs `pip install timm`."""

import copy
import sys

import timm
import torch
from torch.nn.utils import prune
from torchvision import datasets, transforms

from pnka import compare_models

model = timm.create_model("resnet18.a1_in1k", pretrained=True)
pruned = copy.deepcopy(model)
weights = [(layer, "weight") for layer in pruned.modules() if isinstance(layer, torch.nn.Conv2d)]
prune.global_unstructured(weights, prune.L1Unstructured, amount=0.5)

normalize = transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
transform = transforms.Compose([transforms.Resize(128), transforms.ToTensor(), normalize])
images = datasets.CIFAR10(sys.argv[1] if sys.argv[1:] else "data", train=False, download=True, transform=transform)
images.target_transform = images.classes.__getitem__
loader = torch.utils.data.DataLoader(torch.utils.data.Subset(images, range(2000)), batch_size=50)

result = compare_models(model, pruned, loader)
print(result.conclusion)
print(result.most_changed(5))
result.save("outputs/pruned_resnet")
