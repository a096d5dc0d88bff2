"""The studies on models that the caller holds in memory."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from pnka.capture.layers import Layer
from pnka.capture.recorder import evaluating
from pnka.datasets.loader import inputs_of, loader_dataset
from pnka.engine.resolver import Resolver
from pnka.engine.runtime import Runtime
from pnka.engine.stage import Opaque
from pnka.engine.store import Store
from pnka.errors import InputError, noted_warnings, require, warn
from pnka.models.behavior import TRIED
from pnka.models.external import Wrapped
from pnka.models.trial import are_pixels, traits_of
from pnka.pipeline.finished import CLAIM_COLUMNS, Finished
from pnka.pipeline.given.intake import Given, StudyOptions, computed, here, save_study
from pnka.pipeline.given.outline import Inputs, given_outline, paired_off, study_settings
from pnka.pipeline.manifest import MANIFEST
from pnka.pipeline.publish import rendered
from pnka.pipeline.run import run
from pnka.points.batches import Batch, Roster, batches_of
from pnka.points.metadata import Metadata
from pnka.studies import points
from pnka.studies.subject import Member


@dataclass(frozen=True, eq=False)
class StudyResult:
    """What `study_models` found.

    Attributes:
        claims: A row for each claim: its `statistic`, that statistic's `value` and 95% interval (`low`, `high`), the
            `rule` that it must meet, the `verdict`, and a `note`, which says why if the claim could not be tested.
        points: A row for each input, in the loader's order: `id`, `pnka` (`score` under another measure), the
            predictions and more.
    """

    claims: pd.DataFrame
    points: pd.DataFrame
    _files: dict[str, bytes] = field(repr=False)
    _complete: bool = field(repr=False)

    def save(self, folder: str | Path) -> None:
        """Write what `pnka study` writes: report.html, claims.csv, points.csv, figures/, tables/ and more.

        To keep ids, pictures or columns off the pages, pass `omit` to `study_models`, which draws them.

        Args:
            folder: Made if it does not exist. An earlier study in it is replaced.

        Raises:
            InputError: A file that pnka did not write, or that was edited since, is in the way; or this study has
                holes and the folder holds a whole one. Nothing is written.
        """
        save_study(folder, self._files, self._complete)

    def __repr__(self) -> str:
        verdicts = ", ".join(f"{count} {name}" for name, count in self.claims.verdict.value_counts().items())
        column, title = ("pnka", "PNKA") if "pnka" in self.points else ("score", "score")
        mean = f"{title} {self.points[column].mean():.3f}"
        return f"StudyResult({len(self.points):,} points, mean {mean}; claims: {verdicts})"


def study_models(
    models: Sequence[nn.Module] | Mapping[str, nn.Module],
    loader: Iterable[Any],
    *overrides: str,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    layer: str | Layer | None = None,
    train_loader: Iterable[Any] | None = None,
    metadata: Metadata | None = None,
    omit: str | Sequence[str] = (),
    note: str | Sequence[str] = (),
    as_given: bool = False,
) -> StudyResult:
    """Run the paper's studies on your own classifiers.

    The models run in eval mode on their own devices, and are left as they were found. The inputs and their perturbed
    versions go through a temporary folder, and not through memory. A study that cannot run says why in `claims`.

    Args:
        models: Two or more, each mapping a batch to (B, classes) logits. They pair off as (0, 1), (2, 3) and so on.
            A dict names them.
        loader: Is read once. Yields (B, ...) inputs, (inputs, labels), (inputs, labels, ids), or dicts. The
            perturbations need (B, channels, H, W) pixels in [0, 1].
        overrides: Settings, such as "perturbation.attack.steps=10".
        mean: Of each channel. With `std`, normalizes the pixels on their way into the models.
        std: Of each channel.
        layer: The representation. By default, the input of the last linear layer to run.
        train_loader: Inputs to fit the probes on. By default, half of `loader`'s.
        metadata: A table or a file with a row for each input, by id or in order. Each column is related to the scores.
        omit: Columns, "id" or "pictures", to keep off the pages and figures. The table of points keeps them.
        note: One or more remarks to open the report with.
        as_given: Go on even if the labels seem to be in another order than the models' outputs, or if another
            normalization makes a model clearly more accurate.

    Returns:
        The verdicts and each input's scores. Its `save` writes the report.

    Raises:
        InputError: The models, the inputs or a setting cannot be used. The message says why.
    """
    options = StudyOptions(_several(note), _several(omit), as_given)
    settings = study_settings(*overrides)
    require(not settings.dry_run, "dry_run has no effect on study_models")
    for override in overrides:
        require(
            not override.lstrip("+~").startswith(("dataset.", "executor", "output_dir", "data_dir")),
            f"{override} has no effect here: study_models takes all that the loader gives, and runs in this process",
        )
    require(not isinstance(models, nn.Module) or isinstance(models, nn.ModuleList), "models must be a list of models")
    named = dict(models) if isinstance(models, Mapping) else {f"model {i}": model for i, model in enumerate(models)}
    for name, model in named.items():
        require(isinstance(model, nn.Module), f"{name} must be a torch.nn.Module, not a {type(model).__name__}")
    sample, batches = _peek(batches_of(loader))
    require(mean is None or are_pixels(sample), "mean and std are for pixels in [0, 1], and the loader gives others")

    with ExitStack() as stack, torch.random.fork_rng(devices=[]):
        given = []
        with noted_warnings() as on_models:
            for position, (name, model) in enumerate(paired_off(named, settings).items()):
                network = Wrapped(model, mean, std, layer)
                stack.enter_context(evaluating(network))
                member = Member(str(name), Opaque(network, key=position))
                given.append(Given(member, type(model).__name__, traits_of(network, sample, member.name)))

        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="pnka-"))
        resolver, roster = Resolver(Store.under(scratch)), Roster(loader)
        with noted_warnings() as on_inputs:
            dataset = loader_dataset(batches, roster, train_loader, _class_names(loader), given[0].traits.outputs)
            computed(resolver, dataset.ids)
            described = replace(roster.points, anonymous=False).described_by(metadata)

        outline = given_outline(Inputs(dataset, described, on_inputs), given, settings, options, resolver, on_models)
        device = _device(settings.device, next(iter(named.values())))
        finished = run(outline, settings, resolver, here(device, settings.progress))
        assert finished is not None
        return _result(finished)


def _several(texts: str | Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def _peek(batches: Iterator[Batch]) -> tuple[Tensor, Iterator[Batch]]:
    """A few inputs, and all the batches, without reading the loader twice."""
    first = [next(batches)]
    first += islice(batches, (TRIED - 1) // len(inputs_of(first[0])))
    inputs = [inputs_of(batch).cpu() for batch in first]
    return torch.cat([own for own in inputs if own.shape[1:] == inputs[0].shape[1:]])[:TRIED], chain(first, batches)


def _class_names(loader: Any) -> list[str] | None:
    while loader is not None and not hasattr(loader, "classes"):
        loader = getattr(loader, "dataset", None)  # through loaders and subsets
    return None if loader is None else list(map(str, loader.classes))


def _device(choice: str, model: nn.Module) -> str:
    """The scores are computed where the first model is, unless the settings say otherwise."""
    own = next((parameter.device for parameter in model.parameters() if parameter.is_cuda), "cpu")
    return str(Runtime.choose(str(own) if choice == "auto" else choice).device)


def _result(finished: Finished) -> StudyResult:
    failures = [f"{stage} failed: {message}" for stage, message in finished.failures.items()]
    listed = finished.artifacts.get(finished.outline.files[points.TABLE].stage)
    if listed is None:
        raise InputError(failures[0])
    for failure in failures:
        warn(failure)
    files, manifest = rendered(finished)
    files[MANIFEST] = json.dumps(manifest, indent=1).encode()
    return StudyResult(finished.claims()[CLAIM_COLUMNS], listed.table("points"), files, finished.complete)
