"""Labeled images and word lists, and the stages that bring them into the store."""

from pnka.datasets.dataset import DATASETS, Dataset, DatasetSettings
from pnka.datasets.images import ImageData, Split
from pnka.datasets.reader import register_dataset

__all__ = ["DATASETS", "Dataset", "DatasetSettings", "ImageData", "Split", "register_dataset"]
