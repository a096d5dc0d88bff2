"""One model's features over a whole loader."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from pnka.capture.layers import Layer, Layers, as_layers
from pnka.capture.modes import evaluating
from pnka.capture.piles import Pile
from pnka.capture.pooling import Pooling
from pnka.capture.recorder import Recorder
from pnka.points.batches import batches_of


@dataclass(frozen=True)
class Extracted:
    """(N, d) float32 `features` on the CPU for each of the `layers`, and (N, classes) `logits`, if there are any.

    `compared` says in words how the first layer's were taken.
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
    probing: bool = False,
    title: str = "the model",
) -> Extracted:
    """Run `model` once over `batches`, in eval mode and on its own device. `compare_models` explains the arguments.

    With `probing`, a few examples run a second time, to see that their features are theirs alone.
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
    has_logits = len(logits) == len(piles[0])
    return Extracted(recorder.layers, features, logits.rows() if has_logits else None, recorder.compared(0))
