"""One pass over a loader that feeds every model, so that all see the very same inputs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Sized
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import torch
from tqdm.auto import tqdm

from pnka.compare.scoring import Scoring
from pnka.compare.tokens import require_same_tokens, token_points
from pnka.errors import noted_warnings, require, warn
from pnka.measures.matrix import Matrix
from pnka.measures.memory import require_memory
from pnka.measures.rbf import require_affordable
from pnka.models.capture.layers import first_tensor
from pnka.models.capture.modes import evaluating
from pnka.models.capture.piles import Pile
from pnka.models.capture.recorder import Recorded, Recorder
from pnka.points import thumbnails as pictures
from pnka.points.batches import batches_of
from pnka.points.metadata import Metadata
from pnka.points.points import Points


def run_pass(
    recorders: Sequence[Recorder],
    loader: Iterable[Any],
    scoring: Scoring,
    metadata: Metadata | None,
    *,
    tokenizer: Any,
    thumbnails: bool,
    progress: bool,
) -> tuple[list[list[Matrix]], Points]:
    """Feed `loader` to A, B and any baselines, in that order. Returns `features[model][layer]`, and the points."""
    origins: list[str] = []
    features: dict[tuple[int, int], Pile] = defaultdict(Pile)  # by model and layer
    images, token_counts, tokens = Pile(), Pile(), Pile()
    columns: dict[str, list[Any]] = defaultdict(list)
    sizes: list[int] = []
    with ExitStack() as stack, noted_warnings() as noted:
        _warn_of_shared_adapter(*recorders[:2])
        for recorder in recorders:
            stack.enter_context(evaluating(recorder.model))
        for batch in stack.enter_context(tqdm(batches_of(loader), "comparing", disable=None if progress else True)):
            origins += batch.origins
            answers = [recorder.record(batch) for recorder in recorders]
            _require_paired(recorders, answers)
            _require_finite(recorders, answers, sum(sizes))
            if not sizes:
                _refuse_early(loader, answers, scoring)
            for model, answer in enumerate(answers):
                for layer, rows in enumerate(answer.rows):
                    features[model, layer].add(rows.features)
            sizes.append(answers[0].size)
            for name, values in (
                batch.columns(sizes[-1], recorders[0].fed(batch)) | _predictions(*answers[:2])
            ).items():
                columns[name] += values
            first = answers[0].rows[0]
            shrunk = pictures.shrink(first_tensor(batch.inputs)) if thumbnails else None
            for pile, part in ((token_counts, first.counts), (tokens, first.tokens), (images, shrunk)):
                if part is not None:
                    pile.add(part)

        annotations = {name: values for name, values in columns.items() if len(values) == sum(sizes)}
        points = _examples(annotations.pop("id", None), origins, sum(sizes)).with_columns(annotations)
        points = points.described_by(metadata)
    if token_counts:
        known = tokens.rows() if len(tokens) == len(features[0, 0]) else None
        points = token_points(points, token_counts.rows().tolist(), known, tokenizer)
    elif len(images) == sum(sizes):
        points = replace(points, pictures=pictures.from_pixels(images.rows()))
    return _matrices(recorders, features), points.noting(cautions=noted)


def _warn_of_shared_adapter(a: Recorder, b: Recorder) -> None:
    """PEFT puts its layers into the model that it is given, which then is no longer the base model."""
    for inner, outer in ((a, b), (b, a)):
        is_inside = inner.model is not outer.model and any(inner.model is module for module in outer.model.modules())
        is_adapted = is_inside and any(hasattr(module, "base_layer") for module in inner.model.modules())
        if is_adapted and inner.forward is outer.forward:  # a forward of its own may switch the adapter off
            warn(
                f"{inner.title} is the very model that {outer.title} adapts, and PEFT has put the adapter into it, so "
                "both compute the same. Load the base model again, or deepcopy it before adapting it."
            )


def _require_paired(recorders: Sequence[Recorder], answers: Sequence[Recorded]) -> None:
    for recorder, answer in zip(recorders, answers, strict=True):
        require(
            answer.size == answers[0].size,
            f"For one batch, {recorders[0].title} gave {answers[0].size} rows and {recorder.title} gave {answer.size}",
        )
    if answers[0].rows[0].counts is not None:
        require_same_tokens(
            {
                f"{label} of {recorder.title}": rows
                for recorder, answer in zip(recorders, answers, strict=True)
                for label, rows in zip(recorder.labels, answer.rows, strict=True)
            }
        )


def _require_finite(recorders: Sequence[Recorder], answers: Sequence[Recorded], earlier: int) -> None:
    for recorder, answer in zip(recorders, answers, strict=True):
        for label, rows in zip(recorder.labels, answer.rows, strict=True):
            require(
                rows.features.isfinite().all(),
                f"{recorder.title} gave NaN or infinite values at {label}, in the batch of examples {earlier} to "
                f"{earlier + answer.size - 1}. Check those inputs, and in half precision, try float32.",
            )


def _refuse_early(loader: Iterable[Any], first: Sequence[Recorded], scoring: Scoring) -> None:
    """After the first batch, so that a pass that cannot end is not begun."""
    batches = 1
    with suppress(TypeError):  # a DataLoader over a stream has a __len__ that raises
        batches = len(loader) if isinstance(loader, Sized) else 1
    needed = 2 * batches * sum(rows.features.nbytes for answer in first for rows in answer.rows)
    way_out = "Pool the features, use fewer examples, or save them as .npy files for `pnka compare`, which streams."
    require_memory(needed, torch.device("cpu"), "Keeping these features", way_out)
    if scoring.kernel == "rbf":
        at_least = (batches - 1) * len(first[0].rows[0].features) + 1
        require_affordable(at_least, at_least)


def _predictions(first: Recorded, second: Recorded) -> dict[str, list[Any]]:
    if first.logits is None or second.logits is None:
        return {}
    a, b = first.logits.argmax(dim=1), second.logits.argmax(dim=1)
    return {"same_prediction": (a == b).tolist(), "prediction_a": a.tolist(), "prediction_b": b.tolist()}


def _examples(given: list[Any] | None, origins: list[str], count: int) -> Points:
    if given is not None:
        return Points.named(given).noting({"ids": "from the batches"})
    numbered = Points.numbered(count)
    if len(origins) != count or origins == numbered.ids:
        return numbered
    points = numbered.select(list(map(int, origins))) if set(origins) == set(numbered.ids) else Points.named(origins)
    return points.noting({"ids": "files or indices in the data set"})


def _matrices(recorders: Sequence[Recorder], features: dict[tuple[int, int], Pile]) -> list[list[Matrix]]:
    return [
        [
            Matrix.of(features[model, layer].rows(), f"{recorder.title}, {label}")
            for layer, label in enumerate(recorder.labels)
        ]
        for model, recorder in enumerate(recorders)
    ]
