"""Compare two torch modules on a loader."""

from collections.abc import Iterable, Sequence, Sized
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import nn
from tqdm.auto import tqdm

from pnka.compare import thumbnails as pictures
from pnka.compare.comparison import Comparison, LayerComparisons, compare
from pnka.compare.noise import FALSE_ALARM_RATE, require_rate
from pnka.errors import require, require_choice
from pnka.measures.alignment import require_kernel
from pnka.measures.matrix import Matrix
from pnka.measures.rbf import require_affordable
from pnka.models.capture.batches import Batch
from pnka.models.capture.layers import POOLINGS, Layer, Pooling, first_tensor
from pnka.models.capture.recorder import Forward, Recorder, evaluating, require_room

Layers = str | Layer | Sequence[str | Layer] | None


def compare_models(
    model_a: nn.Module,
    model_b: nn.Module,
    loader: Iterable[Any],
    *,
    layer: Layers = None,
    layer_b: Layers = None,
    pooling: Pooling = "mean",
    baselines: Sequence[nn.Module] = (),
    false_alarm_rate: float = FALSE_ALARM_RATE,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    forward: Forward | None = None,
    thumbnails: bool = True,
    progress: bool = True,
) -> Any:
    """Score how similarly two models represent each example that `loader` yields.

    One pass feeds every model, so shuffling and random transforms do no harm. The models run in eval mode on their
    own devices, and are left as they were found.

    Args:
        loader: Yields inputs, (inputs, labels), or dicts, which may hold `labels`, `id` and `attention_mask`.
        layer: A name, a `Layer`, or a list of them. By default, the input of the last linear layer to run.
        layer_b: The same for `model_b`, if its layers are named differently.
        pooling: For feature maps and token sequences: "mean", "max", "first", "last", "flatten", or a function from
            an activation to (B, ...). The named ones skip what the attention mask marks as padding.
        baselines: Other seeds of `model_a`. Points that changed by more than they do are flagged.
        false_alarm_rate: The share of points that would be flagged if `model_b` were just another seed.
        forward: `forward(model, batch)`, for batches that need more than `model(inputs)`.
        thumbnails: Keep small copies of image inputs for the page.

    Returns:
        A `Comparison`; for a list of layers, a `LayerComparisons`, which is a dict of them.
    """
    require_kernel(kernel, bandwidth)
    require_rate(false_alarm_rate)
    if not callable(pooling):
        require_choice("pooling", pooling, POOLINGS)
    require(not isinstance(loader, torch.Tensor), "loader is a tensor. Pass its batches, as in inputs.split(64).")
    require(not isinstance(baselines, nn.Module), "baselines must be a list of models")
    layers_a, layers_b = _as_layers(layer), _as_layers(layer if layer_b is None else layer_b)
    require(len(layers_a or [0]) == len(layers_b or [0]), "layer and layer_b must name equally many layers")
    recorders = [
        Recorder(model_a, "model_a", layers_a, pooling, forward),
        Recorder(model_b, "model_b", layers_b, pooling, forward),
    ]
    recorders += [Recorder(seed, f"baselines[{i}]", layers_a, pooling, forward) for i, seed in enumerate(baselines)]

    labels: list[list[Any] | None] = []
    ids, images = [], []
    with ExitStack() as stack:
        for recorder in recorders:
            stack.enter_context(evaluating(recorder.model))
        for batch in map(Batch.of, stack.enter_context(tqdm(loader, "comparing", disable=None if progress else True))):
            for recorder in recorders:
                recorder.record(batch)
            if not labels:
                _refuse_early(loader, batch, recorders, kernel)
            labels.append(batch.labels)
            ids.append(batch.ids)
            images.append(pictures.shrink(first_tensor(batch.inputs)) if thumbnails else None)
    require(labels, "The loader gave no batches")

    annotations = _annotations(_joined(labels), *recorders[:2])
    pixels = None if any(batch is None for batch in images) else torch.cat(images)  # type: ignore[arg-type]
    results = LayerComparisons()
    for index, name in enumerate(map(str, recorders[0].layers)):
        a, b, *seeds = (Matrix.of(r.features(index), f"{r.title}, {r.layers[index]}") for r in recorders)
        results[name] = compare(
            a,
            b,
            seeds,
            [str(name) for name in _joined(ids) or range(len(a))],
            annotations,
            kernel=kernel,
            bandwidth=bandwidth,
            false_alarm_rate=false_alarm_rate,
            thumbnails=None if pixels is None else pictures.from_pixels(pixels),
        )
    only: Comparison = next(iter(results.values()))
    return results if isinstance(layer, list | tuple) else only


def _as_layers(layers: Layers) -> list[Layer] | None:
    if layers is None:
        return None
    listed = layers if isinstance(layers, list | tuple) else [layers]
    require(
        listed and all(isinstance(item, str | Layer) for item in listed),
        "layer must be a name, a Layer, or a list of them",
    )
    return [item if isinstance(item, Layer) else Layer(str(item)) for item in listed]


def _refuse_early(loader: Iterable[Any], first: Batch, recorders: list[Recorder], kernel: str) -> None:
    batches = 1
    with suppress(TypeError):  # a DataLoader over a stream has a __len__ that raises
        batches = len(loader) if isinstance(loader, Sized) else 1
    require_room(recorders, batches)
    if kernel == "rbf":
        at_least = (batches - 1) * first.size + 1
        require_affordable(at_least, at_least)


def _joined(batches: list[list[Any] | None]) -> list[Any] | None:
    return None if None in batches else [value for batch in batches for value in batch or ()]


def _annotations(labels: list[Any] | None, first: Recorder, second: Recorder) -> dict[str, list[Any]]:
    columns = {} if labels is None else {"label": labels}
    a, b = first.logits(), second.logits()
    if a is not None and b is not None:
        a, b = a.argmax(dim=1), b.argmax(dim=1)
        columns |= {"same_prediction": (a == b).tolist(), "prediction_a": a.tolist(), "prediction_b": b.tolist()}
    return columns
