"""Offline stand-ins for CIFAR, made from the handwritten digits that scikit-learn embeds (Alpaydin and Kaynak)."""

import torch
from sklearn.datasets import load_digits
from torch import Tensor
from torch.nn import functional as F

from pnka.datasets.images import ImageData, Split

TRAINING_DIGITS, TEST_DIGITS = 1300, 497  # no digit appears in both splits


def digit_images(class_count: int) -> ImageData:
    """Single digits for 10 classes, and pairs of digits side by side for 100."""
    bunch = load_digits()
    glyphs, labels = torch.tensor(bunch.images, dtype=torch.float32) / 16, torch.tensor(bunch.target)
    splits = []
    for part in (slice(TRAINING_DIGITS), slice(TRAINING_DIGITS, None)):
        left, digits = glyphs[part], labels[part]
        if class_count == 100:
            partners = torch.randperm(len(left), generator=torch.Generator().manual_seed(0))
            left, digits = torch.cat([left, left[partners]], dim=2), 10 * digits + digits[partners]
        splits.append(Split(_enlarged(left), digits))
    names = [str(number).zfill(len(str(class_count - 1))) for number in range(class_count)]
    return ImageData(splits[0], splits[1], names)


def _enlarged(glyphs: Tensor) -> Tensor:
    gray = F.interpolate(glyphs.unsqueeze(1), size=(32, 32), mode="bilinear")
    return (255 * gray).round().to(torch.uint8).repeat(1, 3, 1, 1)
