"""The studies on checkpoint files, through the store and on any executor."""

import json
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pnka.datasets import DATASETS, Dataset
from pnka.datasets.folder import folder_dataset
from pnka.datasets.stored import load_ids, stored_images
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Source
from pnka.engine.store import Store
from pnka.errors import InputError, require
from pnka.models.checkpoints import fitted_weights
from pnka.models.external import External, Wrapped
from pnka.models.stages import checkpoint
from pnka.models.trial import takes_channels_last, traits_of
from pnka.pipeline.finished import Finished
from pnka.pipeline.given.intake import Given, computed
from pnka.pipeline.given.outline import given_outline, normalization_fact, paired_off
from pnka.pipeline.manifest import MANIFEST
from pnka.pipeline.publish import PAGES, rendered
from pnka.pipeline.run import log_outcome, run
from pnka.pipeline.settings import Settings
from pnka.pipeline.trained import open_dataset
from pnka.points.points import Points
from pnka.saving import require_replaceable, write_together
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
) -> Finished | None:
    """Write the study into `out`. A dry run takes in the data and the models, lists the rest, and returns None.

    Args:
        architectures: One for each of the `files`.
        data: The name of a data set, or an image folder.
    """
    inputs = [*files, *filter(None, [metadata])]
    require_replaceable(out, [*PAGES, MANIFEST, points.TABLE, points.PAGE], inputs)
    names = _short_names(files)
    chosen, doubts = paired_off(list(zip(names, architectures, files, strict=True)), names)
    for _, architecture, file in chosen:
        _loaded(architecture, file)  # a misfit is refused before the images are read

    resolver, dataset = Resolver(Store.under(settings.output_dir)), _dataset(data, settings)
    log.info("Reading %s. Finished work is kept in %s", dataset.title, resolver.store.root)
    images, ids = computed(resolver, dataset.images, dataset.ids)
    facts, table = [normalization_fact(architectures[0].mean, architectures[0].std)], None
    if metadata is not None:
        whole, rows = load_ids(ids)
        described = Points.named(whole).select(rows).described_by(metadata)
        table = described.columns
        facts.append(f"The metadata: {described.facts['metadata'].replace(str(metadata), metadata.name)}.")

    log.info("Trying the %d models", len(chosen))
    sample, models = stored_images(images).take([0, 0]), []
    for name, architecture, file in chosen:
        network = _loaded(architecture, file)
        try:
            traits = traits_of(network, sample, name)
        except InputError as error:
            raise InputError(f"{error}\nFor a folder, dataset.image_size and dataset.channels set the shape.") from None
        known = replace(architecture, channels_last=takes_channels_last(network, sample)).identified()
        stage = checkpoint.of(name, file=Source("checkpoint", (file.absolute(),)), architecture=known)
        models.append(Given(name, Member(name, stage), traits))

    title = " and ".join(dict.fromkeys(architecture.name for architecture in architectures))
    finished = run(given_outline(title, dataset, models, table, settings, resolver, doubts, facts), settings, resolver)
    if finished:
        outputs, manifest = rendered(finished)
        write_together(out, {**outputs, MANIFEST: json.dumps(manifest, indent=1)}, inputs)
        log_outcome(finished, out)
    return finished


def architecture_name(builder: str) -> str:
    return re.split(r"[:.]", builder)[-1]


def _loaded(architecture: External, file: Path) -> Wrapped:
    network = architecture.build(class_count=0)
    network.model.load_state_dict(fitted_weights(file, network.model))
    return network.eval()


def _short_names(files: Sequence[Path]) -> list[str]:
    """Paths from the folder that all share, since runs often give their checkpoints the same name."""
    paths = [file.absolute() for file in files]
    shared = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(shared).as_posix() for path in paths]


def _dataset(data: str, settings: Settings) -> Dataset:
    if data in DATASETS:
        return open_dataset(data, settings)
    folder = Path(data).expanduser().resolve()
    require(folder.is_dir(), f"--data must be a folder of images or one of {', '.join(DATASETS)}, not {data!r}")
    # Only the probes use training images.
    sizes = [size for size in (settings.dataset.train_size, settings.ablation.probe_images) if size]
    return folder_dataset(folder.name, folder, replace(settings.dataset, train_size=min(sizes, default=None)))
