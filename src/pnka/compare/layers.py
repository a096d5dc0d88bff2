"""Compare every layer of one model with every layer of another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from pnka.compare.grid import LayerGrid, score_grid
from pnka.compare.models import Model
from pnka.compare.passes import run_pass
from pnka.compare.settings import Settings
from pnka.compare.sides import Side, side_by_side, sides
from pnka.errors import require
from pnka.models.capture.layers import Layers
from pnka.models.capture.names import main_layers
from pnka.models.capture.pooling import Pooling
from pnka.models.capture.recorder import Forward, Recorder


def compare_layers(
    model_a: Model,
    model_b: Model,
    loader: Iterable[Any],
    *,
    layers: Layers = None,
    layers_b: Layers = None,
    pooling: Pooling = "mean",
    pooling_b: Pooling | None = None,
    forward: Forward | None = None,
    forward_b: Forward | None = None,
    names: Sequence[str] | None = None,
    tokenizer: Any = None,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    standardize: bool = False,
    neighbors: int | None = None,
    aligned_cosine: bool = False,
    thumbnails: bool = True,
    progress: bool = True,
) -> LayerGrid:
    """Score each of A's layers against each of B's, point by point, from one pass over `loader`.

    Args:
        layers: Names, patterns such as "h.*", or `Layer`s. By default each model's own blocks: the outermost modules
            that it repeats, or else those of its children that have weights.
        layers_b: The same for `model_b`, if its layers are named differently.

    The other arguments are those of `compare_models`.

    Returns:
        A `LayerGrid`. Its `mean` and `cka` are DataFrames with A's layers as rows and B's as columns, and
        `grid[a, b]` is one pair's `Comparison`.
    """
    options: dict[str, Any] = {
        "kernel": kernel,
        "bandwidth": bandwidth,
        "standardize": standardize,
        "neighbors": neighbors,
        "aligned_cosine": aligned_cosine,
        "names": names,
    }
    settings = Settings(**options)
    first, second = sides(model_a, model_b, (layers, layers_b), (pooling, pooling_b), (forward, forward_b), names)
    a, b = _recorder(first, model_a), _recorder(second, model_b)
    done = run_pass([a, b], loader, settings, tokenizer=tokenizer, thumbnails=thumbnails, progress=progress)
    records_a, records_b = ({label: r.compared(index) for index, label in enumerate(r.labels)} for r in (a, b))
    shared = side_by_side(_shared(records_a), _shared(records_b))
    return score_grid(
        dict(zip(a.labels, done.features[0], strict=True)),
        dict(zip(b.labels, done.features[1], strict=True)),
        done.ids,
        done.annotations,
        **options,
        thumbnails=done.thumbnails,
        compared=shared | done.compared,
        compared_a=_without(shared, records_a),
        compared_b=_without(shared, records_b),
        cautions=done.cautions,
    )


def _recorder(side: Side, model: Model) -> Recorder:
    if side.layers is None and isinstance(model, nn.Module):
        side = replace(side, layers=main_layers(model))
    recorder = side.recorder(model)
    require(
        len(set(recorder.labels)) == len(set(recorder.layers)),
        f"Two different layers of {side.title} would both be called the same. Give each under its full name, once.",
    )
    return recorder


def _shared(records: dict[str, dict[str, str]]) -> dict[str, str]:
    """The entries on which all of a model's layers agree."""
    first, *others = records.values()
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _without(shared: dict[str, str], records: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    return {layer: {key: own[key] for key in own if key not in shared} for layer, own in records.items()}
