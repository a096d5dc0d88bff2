"""One model's features over a whole loader."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from pnka.errors import require
from pnka.models.capture.batches import Batch
from pnka.models.capture.layers import Layer, Pooling
from pnka.models.capture.recorder import Recorder, evaluating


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
    layers: Sequence[str | Layer] | None = None,
    pooling: Pooling = "mean",
    title: str = "the model",
) -> Extracted:
    """Run `model` once over `batches`, in eval mode and on its own device.

    Args:
        batches: What a loader yields: inputs, (inputs, labels), or dicts.
        layers: Names or `Layer`s. By default, the input of the last linear layer to run.
        pooling: How feature maps and token sequences become one row for each example.
        title: What messages call the model.
    """
    chosen = None if layers is None else [Layer(layer) if isinstance(layer, str) else layer for layer in layers]
    recorder = Recorder(model, title, chosen, pooling, None)
    count = 0
    with evaluating(model):
        for batch in batches:
            recorder.record(Batch.of(batch))
            count += 1
    require(count, "The loader gave no batches")
    features = [recorder.features(index).float() for index in range(len(recorder.layers))]
    compared = {"layer": ", ".join(map(str, recorder.layers)), "pooling": str(pooling)}
    return Extracted(recorder.layers, features, recorder.logits(), compared)
