"""Stored inputs as pictures for a reader."""

import io

import torch
from PIL import Image
from torch import Tensor

from pnka.engine.arrays import StoredArray

GALLERY_SIDE = 128  # pixels


def are_pictures(inputs: StoredArray) -> bool:
    return len(inputs.shape) == 4 and inputs.shape[1] in (1, 3)


def picture(inputs: StoredArray, row: int) -> Tensor:
    """(3, H, W) bytes. An input that was normalized is stretched back over the whole range."""
    (image,) = inputs.take([row])
    if image.dtype != torch.uint8:
        low, high = (0, 1) if 0 <= image.min() <= image.max() <= 1 else (image.min(), image.max())
        image = (255 * (image - low) / (high - low)).nan_to_num().round().to(torch.uint8)
    return image.expand(3, -1, -1)


def small_png(image: Tensor) -> bytes:
    small, encoded = Image.fromarray(image.permute(1, 2, 0).contiguous().numpy()), io.BytesIO()
    small.thumbnail((GALLERY_SIDE, GALLERY_SIDE))
    small.save(encoded, "PNG")
    return encoded.getvalue()
