"""Labeled images in memory."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Split:
    images: Tensor  # (N, 3, H, W) uint8
    labels: Tensor  # (N,) int64

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Tensor) -> "Split":
        return Split(self.images[rows], self.labels[rows])

    def to(self, device: torch.device) -> "Split":
        return Split(self.images.to(device).contiguous(memory_format=torch.channels_last), self.labels.to(device))

    def balanced_subset(self, size: int | None) -> "Split":
        return self if size is None else self[balanced_rows(self.labels, size)]


@dataclass(frozen=True)
class ImageData:
    train: Split
    test: Split
    classes: list[str]


def balanced_rows(labels: Tensor, size: int | None) -> Tensor:
    """The first rows of each class, `size` in all or fewer if there are no more, in their original order."""
    rank_in_class = torch.empty_like(labels)
    for label in labels.unique():
        members = labels == label
        rank_in_class[members] = torch.arange(int(members.sum()))
    return rank_in_class.argsort(stable=True)[:size].sort().values
