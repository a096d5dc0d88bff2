"""Labeled images and word lists, and the stages that bring them into the store."""

from pnka.datasets.images import ImageData, Split
from pnka.datasets.reader import register_dataset

__all__ = ["ImageData", "Split", "register_dataset"]
