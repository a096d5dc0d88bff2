"""Compare two models on a loader: at one layer, at several, or each layer with each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias, Unpack

from torch import nn

from pnka.capture.layers import Layers, as_layers
from pnka.capture.names import is_pattern, main_layers
from pnka.capture.pooling import Pooling
from pnka.capture.recorder import Forward, Recorder
from pnka.compare.comparison import compare, score_grid, score_layers
from pnka.compare.passes import run_pass
from pnka.compare.result import Comparison, LayerComparison, ManyComparison
from pnka.compare.scoring import Options, Scoring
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
    **options: Unpack[Options],
) -> Comparison | LayerComparison:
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
        baselines: Other seeds of `model_a`. The change is then held against what retraining alone does.
        metadata: Further columns, joined by the ids or else in the order of the data set.
        thumbnails: Keep small copies of image inputs for the page.
        progress: Show a progress bar in terminals and notebooks.
        options: Any of the `Options`, such as `score`, `measures`, `group_by`, `unit` and `standardize`.

    Returns:
        A `Comparison`. For a list or a pattern of layers, a `LayerComparison`, which holds one for each of A's layers.
    """
    scoring = Scoring.of(options, compare_models)
    settings = (layer, layer_b), (pooling, pooling_b), (forward, forward_b)
    sides = recorders((model_a, model_b), baselines, *settings, names)
    require_equally_deep(sides[:2], sides[2:])
    features, points = run_pass(
        sides, loader, scoring, metadata, tokenizer=tokenizer, thumbnails=thumbnails, progress=progress
    )
    result = by_layer(sides[:2], features, points, scoring, layer, names)
    assert not isinstance(result, ManyComparison)
    return result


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
    **options: Unpack[Options],
) -> LayerComparison:
    """Score each of A's layers against each of B's, point by point, from one pass over `loader`.

    Args:
        layers: Names, patterns such as "h.*", or `Layer` objects. By default each model's own blocks: the outermost
            modules that it repeats, or else those of its children that have weights.
        layers_b: The same for `model_b`, if its layers are named differently.

    The other arguments are those of `compare_models`.

    Returns:
        A `LayerComparison`. Its `unbiased`, `mean` and `cka` are DataFrames with A's layers as rows and B's as
        columns, and `grid[a, b]` is one pair's `Comparison`.
    """
    scoring = Scoring.of(options, compare_layers)
    settings = (layers, layers_b), (pooling, pooling_b), (forward, forward_b)
    sides = recorders((model_a, model_b), baselines, *settings, names, main_layers)
    a, b, *seeds = sides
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


def require_equally_deep(models: Sequence[Recorder], seeds: Sequence[Recorder]) -> None:
    """Layers pair off in order. A function's result goes with every layer."""
    modules = [model for model in models if not model.is_function]
    with_seeds = [(models[0], seed) for seed in seeds]
    for one, other in [*pairwise(modules), *with_seeds]:
        depth, other_depth = len(one.layers) or 1, len(other.layers) or 1
        require(
            depth == other_depth,
            f"The models need equally many layers, but {one.title} has {depth} and {other.title} has {other_depth}. "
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
    against: str | None = None,
) -> Comparison | ManyComparison | LayerComparison:
    """Compare the models at each depth that was recorded.

    Args:
        features: `features[model][layer]`, with those of any baselines after those of the `models`.
        asked: The layers as the user named them. A list or a pattern gives a `LayerComparison`, even of one layer.
        facts: What else is known of the models. If no layer was asked for, they say all that there is to say.
        against: The name of the one model to compare each of the others with.
    """
    depths = _depths(models)
    of_models = []
    for place, model in enumerate(models):
        layers = {key: features[place][own[place]] for key, own in depths.items()}
        if names is not None:
            layers = {key: replace(matrix, name=names[place]) for key, matrix in layers.items()}
        of_models.append((model.title if names is None else names[place], layers))
    of_seeds = [{key: seed[own[0]] for key, own in depths.items()} for seed in features[len(models) :]]
    described = {}
    for key, own in depths.items():
        recorded = side_by_side(*(model.compared(layer) for model, layer in zip(models, own, strict=True)))
        described[key] = facts if facts is not None and asked is None else {**recorded, **(facts or {})}

    is_list = isinstance(asked, list | tuple) or any(is_pattern(layer.name) for layer in as_layers(asked) or ())
    if is_list or len(depths) > 1:
        return score_layers(of_models, of_seeds, points, scoring, described, against)
    (key,) = depths
    matrices, seeds = [layers[key] for _, layers in of_models], [layers[key] for layers in of_seeds]
    return compare(matrices, points, scoring, seeds, described[key], against=against)


def _depths(models: Sequence[Recorder]) -> dict[str, list[int]]:
    """Which layer of each model goes with the others', under the name of A's; or "a vs b" if A's names repeat."""
    deepest = max(len(model.layers) for model in models)
    chosen = [[0 if model.is_function else depth for model in models] for depth in range(deepest)]
    labels = [[model.labels[layer] for model, layer in zip(models, own, strict=True)] for own in chosen]
    keys = [of_a for of_a, *_ in labels]
    if len(set(keys)) < len(keys):
        keys = [" vs ".join(own) for own in labels]
    return dict(zip(keys, chosen, strict=True))
