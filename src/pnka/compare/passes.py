"""One pass over a loader that feeds every model, so that all see the very same inputs."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence, Sized
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import torch
from tqdm.auto import tqdm

from pnka.compare.settings import Settings
from pnka.compare.tokens import require_same_tokens, token_points
from pnka.errors import PnkaWarning, require
from pnka.measures.matrix import Matrix
from pnka.measures.memory import require_memory
from pnka.measures.rbf import require_affordable
from pnka.models.capture.layers import first_tensor
from pnka.models.capture.modes import evaluating
from pnka.models.capture.piles import Pile
from pnka.models.capture.recorder import Recorded, Recorder
from pnka.points import thumbnails as pictures
from pnka.points.batches import batches_of

_ARRIVAL = "the order of arrival"


@dataclass(frozen=True)
class Pass:
    """The points of a pass, and `features[model][layer]`, each with a row for each point."""

    features: list[list[Matrix]]
    ids: list[str]
    annotations: dict[str, list[Any]]
    thumbnails: pictures.Thumbnails | None
    compared: dict[str, str]
    cautions: list[str]


def run_pass(
    recorders: Sequence[Recorder],
    loader: Iterable[Any],
    settings: Settings,
    *,
    tokenizer: Any,
    thumbnails: bool,
    progress: bool,
) -> Pass:
    """Feed `loader` to A, B and any baselines, in that order."""
    cautions = _shared_adapter(*recorders[:2])
    origins: list[str] = []
    features: dict[tuple[int, int], Pile] = defaultdict(Pile)  # by model and layer
    images, token_counts, tokens = Pile(), Pile(), Pile()
    columns: dict[str, list[Any]] = defaultdict(list)
    sizes: list[int] = []
    with ExitStack() as stack:
        for recorder in recorders:
            stack.enter_context(evaluating(recorder.model))
        for batch in stack.enter_context(tqdm(batches_of(loader), "comparing", disable=None if progress else True)):
            origins += batch.origins
            answers = [recorder.record(batch) for recorder in recorders]
            _require_paired(recorders, answers)
            _require_finite(recorders, answers, sum(sizes))
            if not sizes:
                _refuse_early(loader, answers, settings)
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
    ids, origin = _ids(annotations.pop("id", None), origins, sum(sizes))
    compared = {} if ids == [str(position) for position in range(len(ids))] else {"ids": origin}
    picture = pictures.from_pixels(images.rows()) if len(images) == sum(sizes) else None
    if token_counts:
        known = tokens.rows() if len(tokens) == len(features[0, 0]) else None
        ids, annotations = token_points(token_counts.rows().tolist(), known, ids, annotations, tokenizer)
        picture = None
    cautions += [caution for recorder in recorders for caution in recorder.cautions.values()]
    return Pass(_matrices(recorders, features), ids, annotations, picture, compared, cautions)


def _warn(caution: str) -> list[str]:
    warnings.warn(caution, PnkaWarning, stacklevel=4)
    return [caution]


def _shared_adapter(a: Recorder, b: Recorder) -> list[str]:
    """PEFT puts its layers into the model that it is given, which then is no longer the base model."""
    for inner, outer in ((a, b), (b, a)):
        is_inside = inner.model is not outer.model and any(inner.model is module for module in outer.model.modules())
        is_adapted = is_inside and any(hasattr(module, "base_layer") for module in inner.model.modules())
        if is_adapted and inner.forward is outer.forward:  # a forward of its own may switch the adapter off
            return _warn(
                f"{inner.title} is the very model that {outer.title} adapts, and PEFT has put the adapter into it, so "
                "both compute the same. Load the base model again, or deepcopy it before adapting it."
            )
    return []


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


def _refuse_early(loader: Iterable[Any], first: Sequence[Recorded], settings: Settings) -> None:
    """After the first batch, so that a pass that cannot end is not begun."""
    batches = 1
    with suppress(TypeError):  # a DataLoader over a stream has a __len__ that raises
        batches = len(loader) if isinstance(loader, Sized) else 1
    needed = 2 * batches * sum(rows.features.nbytes for answer in first for rows in answer.rows)
    way_out = "Pool the features, use fewer examples, or save them as .npy files for `pnka compare`, which streams."
    require_memory(needed, torch.device("cpu"), "Keeping these features", way_out)
    if settings.kernel == "rbf":
        at_least = (batches - 1) * len(first[0].rows[0].features) + 1
        require_affordable(at_least, at_least)


def _predictions(first: Recorded, second: Recorded) -> dict[str, list[Any]]:
    if first.logits is None or second.logits is None:
        return {}
    a, b = first.logits.argmax(dim=1), second.logits.argmax(dim=1)
    return {"same_prediction": (a == b).tolist(), "prediction_a": a.tolist(), "prediction_b": b.tolist()}


def _ids(given: list[Any] | None, origins: list[str], count: int) -> tuple[list[str], str]:
    """The examples' ids, and where they are from."""
    if given is not None:
        return [str(name) for name in given], "from the batches"
    if len(origins) == count:
        return origins, "files or indices in the data set"
    return [str(position) for position in range(count)], _ARRIVAL


def _matrices(recorders: Sequence[Recorder], features: dict[tuple[int, int], Pile]) -> list[list[Matrix]]:
    return [
        [
            Matrix.of(features[model, layer].rows(), f"{recorder.title}, {label}")
            for layer, label in enumerate(recorder.labels)
        ]
        for model, recorder in enumerate(recorders)
    ]
