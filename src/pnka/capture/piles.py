"""Collects rows that arrive batch by batch."""

import torch
from torch import Tensor


class Pile:
    """Copies each batch's rows into one buffer, which doubles when it is full.

    A list of the batches would not do. Each small tensor that lives on splits the space that a batch's activations have
    left free, so the heap would grow by a batch of inputs for every batch.
    """

    def __init__(self) -> None:
        self._buffer = torch.empty(0)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, rows: Tensor) -> None:
        """`rows` is (B, ...), on any device, with the same other sizes every time."""
        end = self._count + len(rows)
        dtype = torch.promote_types(self._buffer.dtype, rows.dtype) if self._count else rows.dtype
        if not self._count or end > len(self._buffer) or dtype != self._buffer.dtype:
            larger = torch.empty((max(end, 2 * self._count), *rows.shape[1:]), dtype=dtype, device="cpu")
            if self._count:
                larger[: self._count] = self._buffer[: self._count]
            self._buffer = larger
        self._buffer[self._count : end] = rows.detach()
        self._count = end

    def rows(self) -> Tensor:
        """All that were added, on the CPU."""
        if len(self._buffer) > self._count:
            self._buffer = self._buffer[: self._count].clone()
        return self._buffer
