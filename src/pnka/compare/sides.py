"""The settings of each of the two models, where B's are A's unless it has its own."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

from torch import nn

from pnka.capture.layers import Layers, as_layers
from pnka.capture.pooling import Pooling
from pnka.capture.recorder import Forward, Recorder
from pnka.compare.scoring import model_names
from pnka.errors import require


def recorders(
    models: tuple[Any, Any],
    baselines: Sequence[Any],
    layers: tuple[Layers, Layers],
    poolings: tuple[Pooling, Pooling | None],
    forwards: tuple[Forward | None, Forward | None],
    names: Sequence[str] | None,
    default_layers: Callable[[Any], Layers] = lambda model: None,
) -> list[Recorder]:
    """A's, B's and the baselines'. Between a module and a function, shared settings for modules are the module's."""
    require(not callable(baselines), "baselines must be a list of models")
    title_a, title_b = model_names(names, ("model_a", "model_b"))
    layer_a, layer_b = layers[0], layers[0] if layers[1] is None else layers[1]
    forward_a, forward_b = forwards[0], forwards[1] or forwards[0]
    pooling_a, pooling_b = poolings[0], poolings[1] or poolings[0]
    is_module = tuple(isinstance(model, nn.Module) for model in models)
    if is_module == (True, False):
        layer_b, forward_b = layers[1], forwards[1]
        pooling_b = "mean" if callable(pooling_b) and poolings[1] is None else pooling_b
    if is_module == (False, True):
        layer_a = None if layers[1] is None else layer_a
        forward_a = None if forwards[1] is None else forward_a
        pooling_a = "mean" if callable(pooling_a) and poolings[1] is None else pooling_a
    require((pooling_a == "tokens") == (pooling_b == "tokens"), 'pooling="tokens" is for both models or for neither')
    of_a, of_b = (layer_a, pooling_a, forward_a), (layer_b, pooling_b, forward_b)
    seeds = [(seed, f"baselines[{index}]", *of_a) for index, seed in enumerate(baselines)]
    return [
        Recorder(model, title, as_layers(default_layers(model) if own is None else own), pooling, forward)
        for model, title, own, pooling, forward in [(models[0], title_a, *of_a), (models[1], title_b, *of_b), *seeds]
    ]


def side_by_side(*records: Mapping[str, str]) -> dict[str, str]:
    """One record of what was compared, which gives an entry once if the models agree on it."""
    merged = {}
    for key in dict.fromkeys(chain(*records)):
        if len({own.get(key) for own in records}) == 1:
            merged[key] = records[0][key]
        else:
            merged |= {f"{key} of {chr(ord('A') + at)}": own[key] for at, own in enumerate(records) if key in own}
    return merged
