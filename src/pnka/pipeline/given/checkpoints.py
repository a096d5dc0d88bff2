"""The studies on checkpoint files, through the store and on any executor."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pnka.datasets.dataset import DATASETS, Dataset
from pnka.datasets.folder import folder_dataset
from pnka.datasets.stored import Ids, load_ids, stored_images
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Source
from pnka.engine.store import Store
from pnka.errors import InputError, noted_warnings, require, warn
from pnka.measures.memory import CPU
from pnka.models.behavior import TRIED, behaviors, computes_as_stored
from pnka.models.checkpoints import Checkpoint, read_checkpoint
from pnka.models.external import External, Wrapped
from pnka.models.stages import checkpoint, features, load_network
from pnka.models.trial import screen, takes_channels_last, traits_of
from pnka.pipeline.finished import Finished
from pnka.pipeline.given.intake import Given, computed, require_enough, save_study
from pnka.pipeline.given.outline import given_outline, paired_off
from pnka.pipeline.manifest import MANIFEST
from pnka.pipeline.publish import PAGES, rendered
from pnka.pipeline.run import log_outcome, run
from pnka.pipeline.settings import Settings
from pnka.pipeline.trained import open_dataset
from pnka.points.points import Points
from pnka.saving import require_replaceable
from pnka.studies import points
from pnka.studies.subject import Member

log = logging.getLogger(__name__)


def study_checkpoints(
    architectures: Sequence[External],
    files: Sequence[Path],
    data: str,
    metadata: Path | None,
    out: Path,
    settings: Settings,
    encoding: str | None = None,
    notes: Sequence[str] = (),
) -> Finished | None:
    """Write the study into `out`. A dry run takes in the data and the models, lists the rest, and returns None.

    Args:
        architectures: One for each of the `files`.
        data: The name of a data set, or an image folder.
        encoding: That of `metadata`, if it is not Unicode.
    """
    inputs = [*files, *filter(None, [metadata])]
    require_replaceable(out, [*PAGES, MANIFEST, points.TABLE, points.PAGE], inputs)
    resolver = Resolver(Store.under(settings.output_dir))
    with noted_warnings() as noted:
        named = dict(zip(_short_names(files), zip(architectures, files, strict=True), strict=True))
        chosen = paired_off(named, settings)
        for architecture, file in chosen.values():
            _loaded(architecture, file)  # a misfit is refused before the images are read
        dataset = _dataset(data, settings)
        log.info("Reading %s. Finished work is kept in %s", dataset.title, resolver.store.root)
        (ids,) = computed(resolver, dataset.ids)
        described = _points(load_ids(ids), metadata, encoding)
        log.info("Trying the %d models", len(chosen))
        models = [_given(name, *own, dataset, settings, resolver) for name, own in chosen.items()]
        outline = given_outline(dataset, described, models, settings, resolver, noted)
    outline.notices[:0] = notes
    finished = run(outline, settings, resolver)
    if finished:
        outputs, manifest = rendered(finished)
        try:
            save_study(out, {**outputs, MANIFEST: json.dumps(manifest, indent=1)}, finished.complete, inputs)
        except InputError as error:
            if finished.status != "stopped":
                raise InputError("\n".join([*dict.fromkeys(finished.failures.values()), str(error)])) from None
            log.warning("The time is up. %s", error)
        else:
            log_outcome(finished, out)
    return finished


def _points(ids: Ids, metadata: Path | None, encoding: str | None) -> Points:
    numbered = Points.numbered(len(ids.whole), anonymous=False)
    points = numbered if numbered.ids == ids.whole else Points.named(ids.whole)
    points = points.select(ids.rows).described_by(metadata, encoding=encoding)
    if metadata is None or "metadata" not in points.facts:
        return points
    return points.noting({"metadata": points.facts["metadata"].replace(str(metadata), metadata.name)})


def _given(
    name: str, architecture: External, file: Path, dataset: Dataset, settings: Settings, resolver: Resolver
) -> Given:
    network, read = _loaded(architecture, file)
    facts = [f"{name}: {read.choice}"] if read.choice else []
    if read.normalization:
        mean, std = read.normalization
        if architecture.mean is None:
            architecture, network = replace(architecture, mean=mean, std=std), network.renormalized(mean, std).eval()
            facts.append(f"{name}: the normalization is the checkpoint's own.")
        elif not all(map(np.allclose, (architecture.mean, architecture.std or ()), (mean, std))):
            warn(f"{name} was trained with mean {mean} and std {std}. Leave out --mean and --std to use those.")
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
