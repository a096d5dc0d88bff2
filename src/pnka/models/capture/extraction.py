"""One model's features over a whole loader."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from torch import Tensor, nn

from pnka.errors import require
from pnka.models.capture.batches import Batch
from pnka.models.capture.layers import Layer, Layers, as_layers
from pnka.models.capture.modes import evaluating
from pnka.models.capture.piles import Pile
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
    piles: dict[int, Pile] = defaultdict(Pile)
    logits, examples = Pile(), 0
    with evaluating(recorder.model):
        for batch in batches:
            recorded = recorder.record(Batch.of(batch))
            examples += recorded.size
            for index, rows in enumerate(recorded.rows):
                piles[index].add(rows.features.float())
            if recorded.logits is not None:
                logits.add(recorded.logits)
    require(piles, "The loader gave no batches")
    features, records = [pile.rows() for pile in piles.values()], [recorder.compared(index) for index in piles]
    compared = {
        key: "; ".join(dict.fromkeys(record[key] for record in records if key in record))
        for key in dict.fromkeys(chain(*records))
    }
    return Extracted(recorder.layers, features, logits.rows() if len(logits) == examples else None, compared)
