"""The settings of each of the two models, where B's are A's unless it has its own."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from torch import nn

from pnka.capture.layers import Layers, as_layers
from pnka.capture.pooling import Pooling
from pnka.capture.recorder import Forward, Recorder
from pnka.compare.scoring import model_names
from pnka.errors import require


class _Side(NamedTuple):
    layers: Layers
    pooling: Pooling
    forward: Forward | None


def recorders(
    models: tuple[Any, Any],
    baselines: Sequence[Any],
    layers: tuple[Layers, Layers],
    poolings: tuple[Pooling, Pooling | None],
    forwards: tuple[Forward | None, Forward | None],
    names: Sequence[str] | None,
    default_layers: Callable[[Any], Layers] = lambda model: None,
) -> list[Recorder]:
    """A's, B's and the baselines'. Each setting is a pair: the shared one, and B's own or None.

    Beside a module, a function takes no shared layer, `forward` or pooling function, since those are written for the
    module.
    """
    require(not callable(baselines), "baselines must be a list of models")
    (layer, layer_b), (pooling, pooling_b), (forward, forward_b) = layers, poolings, forwards
    a = _Side(layer, pooling, forward)
    b = _Side(layer if layer_b is None else layer_b, pooling_b or pooling, forward_b or forward)
    for_a_function = _Side(
        layers=None if layer_b is None else layer,
        pooling="mean" if callable(pooling) and pooling_b is None else pooling,
        forward=None if forward_b is None else forward,
    )
    a_is_module, b_is_module = (isinstance(model, nn.Module) for model in models)
    if a_is_module and not b_is_module:
        b = _Side(layer_b, pooling_b or for_a_function.pooling, forward_b)
    if b_is_module and not a_is_module:
        a = for_a_function
    require((a.pooling == "tokens") == (b.pooling == "tokens"), 'pooling="tokens" is for both models or for neither')

    def recorder(model: Any, title: str, side: _Side) -> Recorder:
        chosen = default_layers(model) if side.layers is None else side.layers
        return Recorder(model, title, as_layers(chosen), side.pooling, side.forward)

    title_a, title_b = model_names(names, ("model_a", "model_b"))
    compared = [recorder(models[0], title_a, a), recorder(models[1], title_b, b)]
    return compared + [recorder(seed, f"baselines[{index}]", a) for index, seed in enumerate(baselines)]


def side_by_side(*records: Mapping[str, str]) -> dict[str, str]:
    """One record of what was compared, which gives an entry once if the models agree on it."""
    merged = {}
    for key in dict.fromkeys(chain(*records)):
        if len({own.get(key) for own in records}) == 1:
            merged[key] = records[0][key]
            continue
        for position, record in enumerate(records):
            if key in record:
                merged[f"{key} of {chr(ord('A') + position)}"] = record[key]
    return merged
