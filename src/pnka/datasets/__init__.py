"""Labeled images and word lists, and the stages that bring them into the store."""

from pnka.datasets.dataset import register_dataset
from pnka.datasets.images import ImageData, Split

__all__ = ["ImageData", "Split", "register_dataset"]
