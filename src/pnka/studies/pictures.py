"""Stored inputs as pictures for a reader."""

import io

import torch
from PIL import Image

from pnka.engine.arrays import StoredArray
from pnka.points.thumbnails import as_image

GALLERY_SIDE = 128  # pixels


def are_pictures(inputs: StoredArray) -> bool:
    return len(inputs.shape) == 4 and inputs.shape[1] in (1, 3)


def picture(inputs: StoredArray, row: int) -> Image.Image:
    """An input that was normalized is stretched back over the whole range."""
    (image,) = inputs.take([row])
    if image.dtype != torch.uint8:
        low, high = (0, 1) if 0 <= image.min() <= image.max() <= 1 else (image.min(), image.max())
        image = (255 * (image - low) / (high - low)).nan_to_num().round().to(torch.uint8)
    return as_image(image)


def small_png(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.thumbnail((GALLERY_SIDE, GALLERY_SIDE))
    image.save(encoded, "PNG")
    return encoded.getvalue()
