"""Compare two models on a loader, at one layer or at several."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from torch import nn

from pnka.compare.comparison import compare
from pnka.compare.passes import run_pass
from pnka.compare.result import Comparison, LayerComparisons
from pnka.compare.scoring import Scoring
from pnka.compare.sides import side_by_side, sides
from pnka.errors import require
from pnka.models.capture.layers import Layers, as_layers
from pnka.models.capture.names import is_pattern
from pnka.models.capture.pooling import Pooling
from pnka.models.capture.recorder import Forward, Recorder
from pnka.points.metadata import Metadata

Model: TypeAlias = nn.Module | Callable[[Any], Any]


def compare_models(
    model_a: Model,
    model_b: Model,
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
    baselines: Sequence[Model] = (),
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
    require(not callable(baselines), "baselines must be a list of models")
    first, second = sides(model_a, model_b, (layer, layer_b), (pooling, pooling_b), (forward, forward_b), names)
    a, b = first.recorder(model_a), second.recorder(model_b)
    seeds = [first.recorder(seed, f"baselines[{index}]") for index, seed in enumerate(baselines)]
    pairs = _pairs(a, b, seeds)
    (of_a, of_b, *of_seeds), points = run_pass(
        [a, b, *seeds], loader, scoring, metadata, tokenizer=tokenizer, thumbnails=thumbnails, progress=progress
    )
    is_unique = len({a.labels[i] for i, _ in pairs}) == len(pairs)
    results = LayerComparisons()
    for i, j in pairs:
        matrices = [of_a[i], of_b[j]]
        if names is not None:
            matrices = [replace(matrix, name=name) for matrix, name in zip(matrices, names, strict=True)]
        facts = side_by_side(a.compared(i), b.compared(j))
        result = compare(matrices, points, scoring, [of_seed[i] for of_seed in of_seeds], facts)
        results[a.labels[i] if is_unique else f"{a.labels[i]} vs {b.labels[j]}"] = result
    return results if _are_several(layer) or len(results) > 1 else result


def _are_several(layers: Layers) -> bool:
    return isinstance(layers, list | tuple) or any(is_pattern(layer.name) for layer in as_layers(layers) or ())


def _pairs(a: Recorder, b: Recorder, seeds: Sequence[Recorder]) -> list[tuple[int, int]]:
    """Which of A's layers goes with which of B's. A function's result goes with every layer."""
    count = len((b if a.is_function else a).layers) or 1
    for recorder in (b, *seeds):
        found = len(recorder.layers) or 1
        require(
            found == (len(a.layers) or 1) or (recorder is b and (a.is_function or b.is_function)),
            f"The models need equally many layers, but {a.title} has {len(a.layers) or 1} and {recorder.title} has "
            f"{found}. compare_layers scores every layer against every layer.",
        )
    return [(0 if a.is_function else index, 0 if b.is_function else index) for index in range(count)]
