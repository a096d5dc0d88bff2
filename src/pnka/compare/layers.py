"""Compare every layer of one model with every layer of another."""

from collections.abc import Iterable, Sequence
from typing import Any

from pnka.capture.layers import Layers
from pnka.capture.names import main_layers
from pnka.capture.pooling import Pooling
from pnka.capture.recorder import Forward
from pnka.compare.grid import LayerGrid, score_grid
from pnka.compare.models import Comparable
from pnka.compare.passes import run_pass
from pnka.compare.scoring import Scoring
from pnka.compare.sides import recorders, side_by_side
from pnka.errors import require
from pnka.points.metadata import Metadata


def compare_layers(
    model_a: Comparable,
    model_b: Comparable,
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
    baselines: Sequence[Comparable] = (),
    metadata: Metadata | None = None,
    thumbnails: bool = True,
    progress: bool = True,
    **options: Any,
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
    scoring = Scoring(**options)
    settings = (layers, layers_b), (pooling, pooling_b), (forward, forward_b)
    a, b, *seeds = sides = recorders((model_a, model_b), baselines, *settings, names, main_layers)
    for side in sides:
        require(
            len(set(side.labels)) == len(set(side.layers)),
            f"Two different layers of {side.title} would both be called the same. Give each under its full name, once.",
        )
    for seed in seeds:
        require(seed.labels == a.labels, f"{seed.title} must have the layers of {a.title}, of which it is another seed")
    features, points = run_pass(
        sides, loader, scoring, metadata, tokenizer=tokenizer, thumbnails=thumbnails, progress=progress
    )

    def facts(layer_a: str, layer_b: str) -> dict[str, str]:
        return side_by_side(a.compared(a.labels.index(layer_a)), b.compared(b.labels.index(layer_b)))

    titles = [*(names or "AB"), *(seed.title for seed in seeds)]
    layered = [dict(zip(recorder.labels, own, strict=True)) for recorder, own in zip(sides, features, strict=True)]
    return score_grid(list(zip(titles, layered, strict=True)), points, scoring, facts)
