"""One model's features over a whole loader."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from pnka.errors import require
from pnka.models.capture.batches import Batch
from pnka.models.capture.layers import Layer, Layers, as_layers
from pnka.models.capture.modes import evaluating
from pnka.models.capture.pooling import Pooling
from pnka.models.capture.recorder import Recorder


@dataclass(frozen=True)
class Extracted:
    """What one pass took from a model.

    Attributes:
        layers: The layers that were read.
        features: (N, d) float32 on the CPU, one for each layer.
        logits: (N, classes), if the model returns them.
        compared: The layer, pooling and mask that were used, in words.
    """

    layers: list[Layer]
    features: list[Tensor]
    logits: Tensor | None
    compared: dict[str, str]


def extract(
    model: nn.Module,
    batches: Iterable[Any],
    layers: Layers = None,
    pooling: Pooling = "mean",
    title: str = "the model",
) -> Extracted:
    """Run `model` once over `batches`, in eval mode and on its own device.

    Args:
        batches: What a loader yields: inputs, (inputs, labels), or dicts.
        layers: Names, patterns or `Layer`s. By default, the input of the last linear layer to run.
        pooling: How feature maps and token sequences become one row for each example.
        title: What messages call the model.
    """
    recorder = Recorder(model, title, as_layers(layers), pooling)
    with evaluating(recorder.model):
        recorded = [recorder.record(Batch.of(batch)) for batch in batches]
    require(recorded, "The loader gave no batches")
    indices = range(len(recorder.layers))
    features = [torch.cat([batch.rows[index].features for batch in recorded]).float() for index in indices]
    logits = [batch.logits for batch in recorded if batch.logits is not None]
    records = [recorder.compared(index) for index in indices]
    compared = {
        key: "; ".join(dict.fromkeys(record[key] for record in records if key in record))
        for key in dict.fromkeys(chain(*records))
    }
    return Extracted(recorder.layers, features, torch.cat(logits) if len(logits) == len(recorded) else None, compared)
