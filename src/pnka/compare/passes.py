"""One pass over a loader that feeds every model, so that all see the very same inputs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Sized
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from pnka.capture.extraction import Pile
from pnka.capture.layers import first_tensor
from pnka.capture.outputs import OUTPUT_CHANGED, OUTPUT_COLUMNS, OutputChanges
from pnka.capture.reading import Recorded
from pnka.capture.recorder import Recorder, evaluating
from pnka.compare.scoring import Scoring
from pnka.compare.tokens import require_same_tokens, token_points
from pnka.errors import noted_warnings, require
from pnka.measures.matrix import Matrix
from pnka.measures.memory import CPU, require_memory
from pnka.measures.rbf import require_affordable
from pnka.points import thumbnails as pictures
from pnka.points.batches import Batch, Roster, batches_of
from pnka.points.groups import require_columns
from pnka.points.metadata import Metadata, read_metadata
from pnka.points.points import Points


def run_pass(
    recorders: Sequence[Recorder],
    loader: Iterable[Any],
    scoring: Scoring,
    metadata: Metadata | None = None,
    *,
    compared: int = 2,
    source: Points | None = None,
    tokenizer: Any = None,
    thumbnails: bool = False,
    progress: bool = False,
) -> tuple[list[list[Matrix]], Points]:
    """Feed `loader` to A, B and any others, in that order. Returns `features[model][layer]`, and the points.

    Args:
        compared: How many of the models are compared with each other. The rest are baselines.
        source: The points of a DataLoader's whole data set, if they are known. The results then have their order.
    """
    for other in recorders[1:compared]:
        _require_own_weights(recorders[0], other)
        _require_own_weights(other, recorders[0])
    collected = _Collected(recorders, compared, Roster(loader), thumbnails)
    with ExitStack() as stack, noted_warnings() as noted:
        for recorder in recorders:
            stack.enter_context(evaluating(recorder.model))
        bar = tqdm(batches_of(loader), "comparing", _batch_count(loader), disable=None if progress else True)
        for number, batch in enumerate(stack.enter_context(bar)):
            answers = [recorder.record(batch) for recorder in recorders]
            _require_paired(recorders, answers)
            _require_finite(recorders, answers, collected.roster.count)
            collected.add(batch, answers)
            if number == 0:  # so that a pass that cannot end well is not begun
                _require_room(loader, answers, scoring)
                if source is None and answers[0].rows[0].counts is None:
                    _require_columns([*collected.columns, *OUTPUT_COLUMNS], metadata, scoring)
        if source is None:
            points, order = collected.examples().described_by(metadata), None
        else:
            order = np.argsort(collected.roster.indices)
            points = source.with_columns(pd.DataFrame(collected.output_columns()).reindex(order))
    return collected.matrices(order), collected.as_points(points, order, tokenizer).noting(cautions=noted)


class _Collected:
    """What a pass keeps of its batches, in the order of their arrival.

    Where a method takes an `order`, that has the examples' places of arrival, in the order wanted, or is None.
    """

    def __init__(self, recorders: Sequence[Recorder], compared: int, roster: Roster, thumbnails: bool) -> None:
        self.roster = roster
        self.columns: dict[str, list[Any]] = defaultdict(list)
        self._recorders = recorders
        self._wants_thumbnails = thumbnails
        self._features: dict[tuple[int, int], Pile] = defaultdict(Pile)  # by model and layer
        self._changes = [OutputChanges() for _ in recorders[1:compared]]  # each against A
        self._thumbnails, self._token_counts, self._tokens = Pile(), Pile(), Pile()

    def add(self, batch: Batch, answers: Sequence[Recorded]) -> None:
        first = answers[0]
        described = batch.columns(first.size, self._recorders[0].fed(batch))
        self.roster.add(batch, first.size, described.pop("id", None))
        for name, values in described.items():
            self.columns[name] += values
        for model, answer in enumerate(answers):
            for layer, rows in enumerate(answer.rows):
                self._features[model, layer].add(rows.features)
        for changes, other in zip(self._changes, answers[1:], strict=False):
            changes.add(first, other)
        if first.rows[0].counts is not None:
            self._token_counts.add(first.rows[0].counts)
        if first.rows[0].tokens is not None:
            self._tokens.add(first.rows[0].tokens)
        if self._wants_thumbnails and (shrunk := pictures.shrink(first_tensor(batch.inputs))) is not None:
            self._thumbnails.add(shrunk)

    def examples(self) -> Points:
        """With what every batch has said of them."""
        complete = {name: values for name, values in self.columns.items() if len(values) == self.roster.count}
        return self.roster.points.with_columns(complete | self.output_columns())

    def output_columns(self) -> dict[str, list[Any]]:
        """Of two models, their predictions and whether the output changed. Of more, whether any differs from A's."""
        labels, names_its_logits = self.columns.get("label", []), self._recorders[0].names_its_logits
        of_each = [changes.columns(labels, names_its_logits) for changes in self._changes]
        if len(of_each) == 1:
            return of_each[0]
        changed = [columns[OUTPUT_CHANGED] for columns in of_each if OUTPUT_CHANGED in columns]
        return {OUTPUT_CHANGED: np.any(changed, axis=0).tolist()} if changed else {}

    def as_points(self, examples: Points, order: np.ndarray | None, tokenizer: Any) -> Points:
        """The examples themselves with their pictures, or with pooling="tokens" a point for each of their tokens."""
        if len(self._token_counts):
            counts = self._token_counts.rows()
            are_known = len(self._tokens) == counts.sum()
            tokens = self._tokens.rows()[self._rows_in(order)] if are_known else None
            return token_points(examples, (counts if order is None else counts[order]).tolist(), tokens, tokenizer)
        if len(self._thumbnails) == self.roster.count:
            return replace(examples, pictures=pictures.from_tensor(self._thumbnails.rows()))
        return examples

    def matrices(self, order: np.ndarray | None) -> list[list[Matrix]]:
        """By model and layer. They are handed over one by one, so that no more than one is ever held twice."""
        rows = self._rows_in(order)
        matrices: list[list[Matrix]] = [[] for _ in self._recorders]
        for model, layer in list(self._features):
            recorder, features = self._recorders[model], self._features.pop((model, layer)).rows()
            matrices[model].append(Matrix.of(features[rows], f"{recorder.title}, {recorder.labels[layer]}"))
        return matrices

    def _rows_in(self, order: np.ndarray | None) -> Tensor | slice:
        """The rows of features, of which an example has one, or one for each token."""
        if order is None:
            return slice(None)
        counts = self._token_counts.rows().tolist() or [1] * self.roster.count
        rows_of_examples = torch.arange(sum(counts)).split(counts)
        return torch.cat([rows_of_examples[arrival] for arrival in order])


def _require_own_weights(base: Recorder, adapted: Recorder) -> None:
    """PEFT puts its layers into the model that it is given, which then is no longer the base model."""
    is_inside = base.model is not adapted.model and any(base.model is module for module in adapted.model.modules())
    has_adapter = any(hasattr(module, "base_layer") for module in base.model.modules())
    is_called_alike = base.forward is adapted.forward  # a forward of its own may switch the adapter off
    require(
        not (is_inside and has_adapter and is_called_alike),
        f"{base.title} is the very model that {adapted.title} adapts, and PEFT has put the adapter into it, so both "
        "compute the same. Load the base model again, or deepcopy it before adapting it.",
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
                f"{earlier + answer.size - 1}. Check those inputs. If the model is in half precision, run it in "
                "float32, with model.float() or --dtype float32.",
            )


def _batch_count(loader: Iterable[Any]) -> int | None:
    with suppress(TypeError):  # a DataLoader over a stream has a __len__ that raises
        return len(loader) if isinstance(loader, Sized) else None
    return None


def _require_columns(of_batches: list[str], metadata: Metadata | None, scoring: Scoring) -> None:
    """Those that the options name must come from the batches or from the metadata."""
    table = None if metadata is None else read_metadata(metadata, Points.numbered(1).keys, None, None)
    names = [*of_batches, *(column.name for column in (table.columns if table else ()))]
    # A file without a header gets its `label` column only once the number of points is known.
    asked = [name.removesuffix(" (metadata)") for name in scoring.columns if not (table and name == "label")]
    require_columns(names, asked, "to group by")


def _require_room(loader: Iterable[Any], first: Sequence[Recorded], scoring: Scoring) -> None:
    """Going by the `first` batch."""
    batches = _batch_count(loader) or 1
    needed = 2 * batches * sum(rows.features.nbytes for answer in first for rows in answer.rows)
    way_out = "Pool the features, use fewer examples, or save them as .npy files for `pnka compare`, which streams."
    require_memory(needed, CPU, "Keeping these features", way_out)
    if scoring.kernel == "rbf":
        at_least = (batches - 1) * len(first[0].rows[0].features) + 1
        require_affordable(at_least, at_least)
