"""The studies on checkpoint files, through the store and on any executor."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from hydra.core.override_parser.types import Quote, QuotedString

from pnka.compare.command import shown_warnings
from pnka.datasets.dataset import DATASETS, Dataset
from pnka.datasets.folder import folder_dataset
from pnka.datasets.stored import Ids, load_ids, stored_images
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Source
from pnka.engine.store import Store
from pnka.errors import InputError, noted_warnings, require
from pnka.measures.memory import CPU
from pnka.models.behavior import TRIED, behaviors, computes_as_stored
from pnka.models.checkpoints import Checkpoint, read_checkpoint
from pnka.models.external import External, Wrapped
from pnka.models.stages import checkpoint, features, load_network
from pnka.models.trial import screen, takes_channels_last, traits_of
from pnka.pipeline.config import quoted
from pnka.pipeline.finished import Finished
from pnka.pipeline.given.intake import Given, StudyOptions, computed, require_enough, save_study
from pnka.pipeline.given.outline import Inputs, given_outline, paired_off, require_study_keys, require_study_target
from pnka.pipeline.maintenance import note_published
from pnka.pipeline.manifest import MANIFEST
from pnka.pipeline.multirun import under_hydra
from pnka.pipeline.outline import Outline
from pnka.pipeline.publish import INCOMPLETE, planned_paths, rendered, require_outside_data
from pnka.pipeline.run import log_outcome, run
from pnka.pipeline.settings import Settings
from pnka.pipeline.sweeps import STUDY_FILES
from pnka.pipeline.trained import open_dataset
from pnka.points.points import Points
from pnka.saving import require_replaceable
from pnka.studies.subject import Member

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckpointStudy:
    """What `pnka study` is given, besides the settings.

    Attributes:
        architectures: One for each of the `files`.
        data: The name of a data set, or an image folder.
        encoding: That of `metadata`, if it is not Unicode.
    """

    architectures: Sequence[External]
    files: Sequence[Path]
    data: str
    metadata: Path | None
    encoding: str | None
    options: StudyOptions

    def run(self, settings: Settings, out: Path, job: str | None = None) -> Finished | None:
        """Write the study into `out`. A dry run takes in the data and the models, lists the rest, and returns None.

        Args:
            job: In a sweep, the settings that set this job apart.
        """
        resolver = Resolver(Store.under(settings.output_dir))
        sources = [*self.files, *filter(None, [self.metadata])]
        self._require_outside_data(out, resolver.store.root)
        require_replaceable(out, STUDY_FILES, sources, kind="study")
        outline = replace(self._outline(settings, resolver), job=job)
        # Only the models and the data tell which figures there will be.
        require_replaceable(out, planned_paths(outline, settings), sources, kind="study")

        finished = run(outline, settings, resolver)
        if finished is None:
            return None
        outputs, manifest = rendered(finished)
        try:
            save_study(out, {**outputs, MANIFEST: json.dumps(manifest, indent=1)}, finished.complete, sources)
        except InputError as error:
            if finished.status != "stopped":
                raise InputError("\n".join([*dict.fromkeys(finished.failures.values()), str(error)])) from None
            log.warning("The time is up. %s", error)
        else:
            note_published(resolver.store, out)
            log_outcome(finished, out)
        return finished

    def sweep(self, overrides: Sequence[str], out: Path) -> int:
        """A study for each combination of settings, and a report on them all. Returns the exit status.

        The jobs run in `out/incomplete`, so that an earlier sweep in `out` stays whole until this one has ended.
        """

        def runner(settings: Settings, folder: Path, job: str | None) -> Finished | None:
            require_study_target(settings)
            with shown_warnings():
                finished = self.run(settings, folder, job)
            if finished:
                note_published(Store.under(settings.output_dir), out)
            return finished

        require_study_keys(overrides)
        self._require_outside_data(out)
        workplace = QuotedString(str(out / INCOMPLETE).replace("${", r"\${"), Quote.single).with_quotes()
        command = ["pnka study", "-m", "profile=study", *map(quoted, overrides), f"hydra.sweep.dir={workplace}"]
        return under_hydra(command, runner, destination=out)

    def _require_outside_data(self, *outputs: Path) -> None:
        if self.data not in DATASETS:
            require_outside_data(Path(self.data), *outputs)

    def _outline(self, settings: Settings, resolver: Resolver) -> Outline:
        named = dict(zip(_short_names(self.files), zip(self.architectures, self.files, strict=True), strict=True))
        with noted_warnings() as on_files:
            chosen = paired_off(named, settings)
            for architecture, file in chosen.values():
                _loaded(architecture, file)  # a misfit is refused before the images are read
        inputs = self._inputs(settings, resolver)
        log.info("Trying the %d models", len(chosen))
        with noted_warnings() as on_models:
            models = [
                _given(name, architecture, file, inputs.dataset, settings, self.options, resolver)
                for name, (architecture, file) in chosen.items()
            ]
        return given_outline(inputs, models, settings, self.options, resolver, on_files + on_models)

    def _inputs(self, settings: Settings, resolver: Resolver) -> Inputs:
        with noted_warnings() as noted:
            dataset = _dataset(self.data, settings)
            log.info("Reading %s. Finished work is kept in %s", dataset.title, resolver.store.root)
            (ids,) = computed(resolver, dataset.ids)
            points = _points(load_ids(ids)).described_by(self.metadata, encoding=self.encoding)
        if self.metadata is not None:  # the report is passed on
            noted = [warning.replace(str(self.metadata), self.metadata.name) for warning in noted]
        return Inputs(dataset, points, noted)


def _points(ids: Ids) -> Points:
    numbered = Points.numbered(len(ids.whole), anonymous=False)
    points = numbered if numbered.ids == ids.whole else Points.named(ids.whole)
    return points.select(ids.rows)


def _given(
    name: str,
    architecture: External,
    file: Path,
    dataset: Dataset,
    settings: Settings,
    options: StudyOptions,
    resolver: Resolver,
) -> Given:
    network, read = _loaded(architecture, file)
    facts = [read.choice[:1].upper() + read.choice[1:]] if read.choice else []
    if read.normalization:
        mean, std = read.normalization
        if architecture.mean is None:
            architecture, network = replace(architecture, mean=mean, std=std), network.renormalized(mean, std).eval()
            facts.append("The normalization is the checkpoint's own.")
        elif not all(map(np.allclose, (architecture.mean, architecture.std or ()), (mean, std))):
            options.doubt(
                f"{name} was trained with mean {mean} and std {std}. Leave out --mean and --std to use those."
            )
    (data,) = computed(resolver, dataset.images)
    images = stored_images(data)
    require_enough(len(images))
    on_shapes = "\nFor a folder, dataset.image_size and dataset.channels set the shape."
    traits = traits_of(network, images.take(range(TRIED)), name, on_shapes)
    channels_last = takes_channels_last(network, images.take([0, 0]))
    known = replace(architecture, channels_last=channels_last, probabilities=network.probabilities or None).identified()

    for numbered in behaviors(known):
        stage = checkpoint.of(name, file=Source("checkpoint", (file.absolute(),)), architecture=numbered)
        (model,) = computed(resolver, stage)
        inputs = {"data": dataset.images, "model": stage}
        records = [screen.of(name, **inputs), features.of(name, **inputs, weights=settings.for_studies.weights)]
        resolver.find_cached(records)
        record = next((resolver.artifacts[own] for own in records if own in resolver.artifacts), None)
        if record is None or computes_as_stored(load_network(model, "best", CPU), data, record):
            break
    if numbered is not known and record is None:
        log.info("%s no longer computes what the store holds for it, so its work is done again", name)
    return Given(Member(name, stage), architecture.name, replace(traits, facts=[*traits.facts, *facts]))


def _loaded(architecture: External, file: Path) -> tuple[Wrapped, Checkpoint]:
    network = architecture.build(class_count=0)
    read = read_checkpoint(file, network.model)
    network.model.load_state_dict(read.weights)
    return network.eval(), read


def _short_names(files: Sequence[Path]) -> list[str]:
    """Paths from the folder that all share, since runs often give their checkpoints the same name."""
    paths = [file.absolute() for file in files]
    shared = os.path.commonpath([path.parent for path in paths])
    names = [path.relative_to(shared).as_posix() for path in paths]
    return [f"{name} ({at})" if name in names[:at] else name for at, name in enumerate(names)]


def _dataset(data: str, settings: Settings) -> Dataset:
    if data in DATASETS:
        return open_dataset(data, settings)
    folder = Path(data).expanduser().resolve()
    require(folder.is_dir(), f"--data must be a folder of images or one of {', '.join(DATASETS)}, not {data!r}")
    # Only the probes use training images.
    sizes = [size for size in (settings.dataset.train_size, settings.ablation.probe_images) if size]
    return folder_dataset(folder.name, folder, replace(settings.dataset, train_size=min(sizes, default=None)))
