"""Compare two models on a loader, at one layer or at several."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

from torch import nn

from pnka.capture.layers import Layers, as_layers
from pnka.capture.names import is_pattern
from pnka.capture.pooling import Pooling
from pnka.capture.recorder import Forward, Recorder
from pnka.compare.comparison import compare
from pnka.compare.passes import run_pass
from pnka.compare.result import Comparison, LayerComparisons
from pnka.compare.scoring import Scoring
from pnka.compare.sides import recorders, side_by_side
from pnka.errors import require
from pnka.measures.matrix import Matrix
from pnka.points.metadata import Metadata
from pnka.points.points import Points

Comparable: TypeAlias = nn.Module | Callable[[Any], Any]


def compare_models(
    model_a: Comparable,
    model_b: Comparable,
    loader: Iterable[Any],
    *,
    layer: Layers = None,
    layer_b: Layers = None,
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
) -> Comparison | LayerComparisons:
    """Score how similarly two models represent each example that `loader` yields.

    One pass feeds every model, so shuffling and random transforms do no harm. Modules run in eval mode on their own
    devices, and are left as they were found.

    Args:
        model_a: A module, or a function from a whole batch of B examples to (B, d) features.
        model_b: The same. Its width may differ.
        loader: Yields inputs, (inputs, labels), or dicts. Their `id`, `label` and `text` entries describe the points.
        layer: A name, a pattern such as "h.*", a `Layer`, or a list of them. By default, the input of the last linear
            layer to run. A function has only its result.
        layer_b: The same for `model_b`, if its layers are named differently.
        pooling: For feature maps and token sequences: "mean", "max", "first", "last" or "flatten", which skip padding;
            "tokens" for a point for each real token; or a function from a (B, ...) activation to (B, d).
        pooling_b: The same for `model_b`, if it differs.
        forward: `forward(model, batch)`, for batches that need more than `model(inputs)`.
        forward_b: The same for `model_b`, if it differs.
        names: What the results call the two models.
        tokenizer: With pooling="tokens", anything whose `decode(ids)` turns token ids into text.
        baselines: Other seeds of `model_a`. Points that changed by more than they do are flagged.
        metadata: Further columns, joined by the ids or else in the order of the data set.
        thumbnails: Keep small copies of image inputs for the page.
        progress: Show a progress bar in terminals and notebooks.
        options: The fields of `Scoring`, such as `score`, `measures`, `group_by`, `kernel` and `standardize`.

    Returns:
        A `Comparison`; for a list or a pattern of layers, a `LayerComparisons`, which is a dict of them by A's layer.
    """
    scoring = Scoring(**options)
    settings = (layer, layer_b), (pooling, pooling_b), (forward, forward_b)
    sides = recorders((model_a, model_b), baselines, *settings, names)
    require_equally_deep(sides[:2], sides[2:])
    features, points = run_pass(
        sides, loader, scoring, metadata, tokenizer=tokenizer, thumbnails=thumbnails, progress=progress
    )
    return by_layer(sides[:2], features, points, scoring, layer, names)


def require_equally_deep(models: Sequence[Recorder], seeds: Sequence[Recorder]) -> None:
    """Layers pair off in order. A function's result goes with every layer."""
    modules = [model for model in models if not model.is_function]
    for one, other in [*pairwise(modules), *((models[0], seed) for seed in seeds)]:
        depths = [len(recorder.layers) or 1 for recorder in (one, other)]
        require(
            depths[0] == depths[1],
            f"The models need equally many layers, but {one.title} has {depths[0]} and {other.title} has {depths[1]}. "
            "compare_layers scores every layer against every layer.",
        )


def by_layer(
    models: Sequence[Recorder],
    features: list[list[Matrix]],
    points: Points,
    scoring: Scoring,
    asked: Layers,
    names: Sequence[str] | None,
    facts: Mapping[str, str] | None = None,
) -> Comparison | LayerComparisons:
    """A comparison at each depth. `features[model][layer]` has those of any baselines after those of the `models`."""
    depths = range(max(len(model.layers) for model in models))
    chosen = [[0 if model.is_function else depth for model in models] for depth in depths]
    is_unique = len({models[0].labels[layers[0]] for layers in chosen}) == len(chosen)
    results = LayerComparisons()
    for layers in chosen:
        matrices = [own[layer] for own, layer in zip(features, layers, strict=False)]
        if names is not None:
            matrices = [replace(matrix, name=name) for matrix, name in zip(matrices, names, strict=True)]
        taken = side_by_side(*map(Recorder.compared, models, layers)) if facts is None or asked is not None else {}
        labels = [model.labels[layer] for model, layer in zip(models, layers, strict=True)]
        seeds = [own[layers[0]] for own in features[len(models) :]]
        result = compare(matrices, points, scoring, seeds, {**taken, **(facts or {})})
        results[labels[0] if is_unique else " vs ".join(labels)] = result
    are_several = isinstance(asked, list | tuple) or any(is_pattern(layer.name) for layer in as_layers(asked) or ())
    return results if are_several or len(results) > 1 else result
