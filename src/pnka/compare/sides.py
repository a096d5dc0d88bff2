"""The settings of each of the two models, where B's are A's unless it has its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from torch import nn

from pnka.compare.scoring import model_names
from pnka.errors import require
from pnka.models.capture.layers import Layers, as_layers
from pnka.models.capture.pooling import Pooling
from pnka.models.capture.recorder import Forward, Recorder


@dataclass(frozen=True)
class Side:
    title: str
    layers: Layers
    pooling: Pooling
    forward: Forward | None

    def recorder(self, model: Any, title: str | None = None) -> Recorder:
        return Recorder(model, title or self.title, as_layers(self.layers), self.pooling, self.forward)


def sides(
    model_a: Any,
    model_b: Any,
    layers: tuple[Layers, Layers],
    poolings: tuple[Pooling, Pooling | None],
    forwards: tuple[Forward | None, Forward | None],
    names: Sequence[str] | None,
) -> tuple[Side, Side]:
    """Between a module and a function, the shared layer, `forward` and pooling function are the module's."""
    title_a, title_b = model_names(names, ("model_a", "model_b"))
    layer_a, layer_b = layers[0], layers[0] if layers[1] is None else layers[1]
    forward_a, forward_b = forwards[0], forwards[1] or forwards[0]
    pooling_a, pooling_b = poolings[0], poolings[1] or poolings[0]
    is_module = isinstance(model_a, nn.Module), isinstance(model_b, nn.Module)
    if is_module == (True, False):
        layer_b, forward_b = layers[1], forwards[1]
        pooling_b = "mean" if callable(pooling_b) and poolings[1] is None else pooling_b
    if is_module == (False, True):
        layer_a = None if layers[1] is None else layer_a
        forward_a = None if forwards[1] is None else forward_a
        pooling_a = "mean" if callable(pooling_a) and poolings[1] is None else pooling_a
    require((pooling_a == "tokens") == (pooling_b == "tokens"), 'pooling="tokens" is for both models or for neither')
    return Side(title_a, layer_a, pooling_a, forward_a), Side(title_b, layer_b, pooling_b, forward_b)


def side_by_side(*records: Mapping[str, str]) -> dict[str, str]:
    """One record of what was compared, which gives an entry once if the models agree on it."""
    merged = {}
    for key in dict.fromkeys(chain(*records)):
        if len({own.get(key) for own in records}) == 1:
            merged[key] = records[0][key]
        else:
            merged |= {f"{key} of {chr(ord('A') + at)}": own[key] for at, own in enumerate(records) if key in own}
    return merged
