"""Crop, flip, color jitter and rotation on a whole batch, with separate parameters for each image.

torchvision's transforms draw one set of parameters for a batch, which is a weaker augmentation.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pnka.models.training.recipe import Augmentation

BRIGHTNESS, CONTRAST, SATURATION = range(3)
BYTES_A_VALUE = 32  # what `augment` holds at its peak, for each byte of its input


class Draws(NamedTuple):
    """One row of random parameters for each image."""

    corner: Tensor  # (N, 2): the crop's top and left in the padded image
    flipped: Tensor  # (N,)
    adjustments: Tensor  # (N, 3): the order of brightness, contrast and saturation
    factors: Tensor  # (N, 3): their strengths, in that order
    degrees: Tensor  # (N,)

    def rows(self, span: slice) -> "Draws":
        return Draws(*(field[span] for field in self))

    def to(self, device: torch.device) -> "Draws":
        return Draws(*(field.to(device) for field in self))


def draw(count: int, settings: Augmentation, generator: torch.Generator) -> Draws:
    def symmetric(*shape: int) -> Tensor:
        return 2 * torch.rand(shape, generator=generator) - 1

    return Draws(
        corner=torch.randint(2 * settings.padding + 1, (count, 2), generator=generator),
        flipped=(symmetric(count) < 0) & settings.flip,
        adjustments=symmetric(count, 3).argsort(dim=1),
        factors=1 + settings.jitter * symmetric(count, 3),
        degrees=settings.rotation * symmetric(count),
    )


def augment(images: Tensor, draws: Draws, settings: Augmentation) -> Tensor:
    """Turn (B, 3, H, W) bytes into augmented channels-last pixels in [0, 1]."""
    pixels = _crop_and_flip(images, draws, settings.padding) / 255
    if settings.jitter:
        pixels = _jitter(pixels, draws)
    if settings.rotation:
        pixels = _rotate(pixels, draws.degrees)
    return pixels.contiguous(memory_format=torch.channels_last)


def _crop_and_flip(images: Tensor, draws: Draws, padding: int) -> Tensor:
    count, channels, height, width = images.shape
    across = torch.arange(width, device=images.device)
    rows = draws.corner[:, :1] + torch.arange(height, device=images.device)
    columns = draws.corner[:, 1:] + torch.where(draws.flipped.unsqueeze(1), across.flip(0), across)
    sources = (rows.unsqueeze(2) * (width + 2 * padding) + columns.unsqueeze(1)).view(count, 1, -1)
    padded = F.pad(images, [padding] * 4).flatten(2)
    return padded.gather(2, sources.expand(-1, channels, -1)).view(images.shape)


def _jitter(pixels: Tensor, draws: Draws) -> Tensor:
    # Each adjustment blends with something: black, the image's mean gray, or its gray version.
    for adjustment, factor in zip(draws.adjustments.unbind(1), draws.factors.unbind(1), strict=True):
        adjustment, factor = adjustment.view(-1, 1, 1, 1), factor.view(-1, 1, 1, 1)
        red, green, blue = pixels.split(1, dim=1)
        gray = 0.2989 * red + 0.587 * green + 0.114 * blue
        other = (adjustment == SATURATION) * gray + (adjustment == CONTRAST) * gray.mean(dim=(2, 3), keepdim=True)
        pixels = torch.addcmul((1 - factor) * other, factor, pixels).clamp_(0, 1)
    return pixels


def _rotate(pixels: Tensor, degrees: Tensor) -> Tensor:
    angle = degrees.deg2rad()
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    matrices = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, list(pixels.shape), align_corners=False)
    return F.grid_sample(pixels, grid, mode="nearest", align_corners=False)
