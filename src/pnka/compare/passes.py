"""One pass over a loader that feeds every model, so that all see the very same inputs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Sized
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from pnka.capture.layers import first_tensor
from pnka.capture.modes import evaluating
from pnka.capture.piles import Pile
from pnka.capture.recorder import Recorded, Recorder
from pnka.compare.scoring import Scoring
from pnka.compare.tokens import require_same_tokens, token_points
from pnka.errors import noted_warnings, require, warn
from pnka.measures.matrix import Matrix
from pnka.measures.memory import CPU, require_memory
from pnka.measures.rbf import require_affordable
from pnka.points import thumbnails as pictures
from pnka.points.batches import batches_of
from pnka.points.groups import require_columns
from pnka.points.metadata import Metadata, read_metadata
from pnka.points.points import Points
from pnka.points.roster import Roster


def run_pass(
    recorders: Sequence[Recorder],
    loader: Iterable[Any],
    scoring: Scoring,
    metadata: Metadata | None = None,
    *,
    source: Points | None = None,
    tokenizer: Any = None,
    thumbnails: bool = False,
    progress: bool = False,
) -> tuple[list[list[Matrix]], Points]:
    """Feed `loader` to A, B and any others, in that order. Returns `features[model][layer]`, and the points.

    Args:
        source: The points of a DataLoader's whole data set, if they are known. The results then have their order.
    """
    features: dict[tuple[int, int], Pile] = defaultdict(Pile)  # by model and layer
    images, token_counts, tokens = Pile(), Pile(), Pile()
    roster, columns = Roster(loader), defaultdict[str, list[Any]](list)
    with ExitStack() as stack, noted_warnings() as noted:
        _warn_of_shared_adapter(*recorders[:2])
        for recorder in recorders:
            stack.enter_context(evaluating(recorder.model))
        bar = tqdm(batches_of(loader), "comparing", _batch_count(loader), disable=None if progress else True)
        for batch in stack.enter_context(bar):
            answers = [recorder.record(batch) for recorder in recorders]
            _require_paired(recorders, answers)
            _require_finite(recorders, answers, roster.count)
            size, first = answers[0].size, answers[0].rows[0]
            described = batch.columns(size, recorders[0].fed(batch)) | _predictions(*answers[:2])
            if not roster.count:
                _require_room(loader, answers, scoring)
                if source is None and first.counts is None:
                    _require_columns([*described], metadata, scoring)
            roster.add(batch, size, described.pop("id", None))
            for name, values in described.items():
                columns[name] += values
            for model, answer in enumerate(answers):
                for layer, rows in enumerate(answer.rows):
                    features[model, layer].add(rows.features)
            shrunk = pictures.shrink(first_tensor(batch.inputs)) if thumbnails else None
            for pile, part in ((token_counts, first.counts), (tokens, first.tokens), (images, shrunk)):
                if part is not None:
                    pile.add(part)
        if source is None:
            complete = {name: values for name, values in columns.items() if len(values) == roster.count}
            points = roster.points.with_columns(complete).described_by(metadata)

    counts = token_counts.rows().tolist()
    order: Tensor | slice = slice(None)
    if source is not None:
        points, arrivals = source, np.argsort(roster.indices)
        rows_of = torch.arange(len(features[0, 0])).split(counts or 1)
        order, counts = torch.cat([rows_of[at] for at in arrivals]), counts and [counts[at] for at in arrivals]
    if counts:
        known = tokens.rows()[order] if len(tokens) == len(features[0, 0]) else None
        points = token_points(points, counts, known, tokenizer)
    elif len(images) == roster.count:
        points = replace(points, pictures=pictures.from_tensor(images.rows()))
    matrices: list[list[Matrix]] = [[] for _ in recorders]
    for model, layer in list(features):
        name = f"{recorders[model].title}, {recorders[model].labels[layer]}"
        matrices[model].append(Matrix.of(features.pop((model, layer)).rows()[order], name))
    return matrices, points.noting(cautions=noted)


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


def _batch_count(loader: Iterable[Any]) -> int | None:
    with suppress(TypeError):  # a DataLoader over a stream has a __len__ that raises
        return len(loader) if isinstance(loader, Sized) else None
    return None


def _require_columns(of_batches: list[str], metadata: Metadata | None, scoring: Scoring) -> None:
    """After the first batch, so that a mistaken name does not cost the whole pass."""
    table = None if metadata is None else read_metadata(metadata, Points.numbered(1).keys, None, None)
    names = [*of_batches, *(column.name for column in (table.columns if table else ()))]
    # A file without a header gets its `label` column only once the number of points is known.
    asked = [name.removesuffix(" (metadata)") for name in scoring.group_by or () if not (table and name == "label")]
    require_columns(names, asked, "to group by")


def _require_room(loader: Iterable[Any], first: Sequence[Recorded], scoring: Scoring) -> None:
    """After the first batch, so that a pass that cannot end is not begun."""
    batches = _batch_count(loader) or 1
    needed = 2 * batches * sum(rows.features.nbytes for answer in first for rows in answer.rows)
    way_out = "Pool the features, use fewer examples, or save them as .npy files for `pnka compare`, which streams."
    require_memory(needed, CPU, "Keeping these features", way_out)
    if scoring.kernel == "rbf":
        at_least = (batches - 1) * len(first[0].rows[0].features) + 1
        require_affordable(at_least, at_least)


def _predictions(first: Recorded, second: Recorded) -> dict[str, list[Any]]:
    if first.logits is None or second.logits is None:
        return {}
    a, b = first.logits.argmax(dim=1), second.logits.argmax(dim=1)
    return {"same_prediction": (a == b).tolist(), "prediction_a": a.tolist(), "prediction_b": b.tolist()}
