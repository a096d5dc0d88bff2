"""Collects one model's features over a whole loader."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pnka.capture.layers import Layer, Layers, as_layers
from pnka.capture.pooling import Pooling
from pnka.capture.recorder import Recorder, evaluating
from pnka.points.batches import batches_of


@dataclass(frozen=True)
class Extracted:
    """What one model gave for N examples, on the CPU.

    Attributes:
        features: (N, d) in float32, for each of the `layers`.
        logits: (N, classes), if the model gives any.
        compared: In words, how the first layer's features were taken.
        ran_alone: Each example had to be run by itself, since its features depended on its batch.
    """

    layers: list[Layer]
    features: list[Tensor]
    logits: Tensor | None
    compared: dict[str, str]
    ran_alone: bool


def extract(
    model: nn.Module,
    batches: Iterable[Any],
    layers: Layers = None,
    pooling: Pooling = "mean",
    probing: bool = False,
    title: str = "the model",
) -> Extracted:
    """Run `model` once over `batches`, in eval mode and on its own device. `compare_models` explains the arguments.

    With `probing`, a `Probe` sees to it that each example's features are its own.
    """
    recorder = Recorder(model, title, as_layers(layers), pooling, probing=probing)
    piles: dict[int, Pile] = defaultdict(Pile)
    logits = Pile()
    with evaluating(recorder.model):
        for recorded in map(recorder.record, batches_of(batches)):
            for index, rows in enumerate(recorded.rows):
                piles[index].add(rows.features.float())
            if recorded.logits is not None:
                logits.add(recorded.logits)
    features = [pile.rows() for pile in piles.values()]
    all_logits = logits.rows() if len(logits) == len(piles[0]) else None
    return Extracted(recorder.layers, features, all_logits, recorder.compared(0), recorder.runs_alone)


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
