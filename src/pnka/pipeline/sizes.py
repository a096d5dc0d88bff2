"""Notices that a data set has fewer images than the settings ask for."""

from collections.abc import Iterator, Mapping

from pnka.datasets.stored import has_split, stored_images
from pnka.engine.stage import Stage
from pnka.engine.store import Artifact
from pnka.pipeline.settings import Settings
from pnka.studies.subject import Need, Subject


def size_notices(subjects: list[Subject], settings: Settings, artifacts: Mapping[Stage, Artifact]) -> Iterator[str]:
    """Sizes are read from the stored images, so that one rule holds for every kind of data set."""
    for subject in {subject.dataset.name: subject for subject in subjects}.values():
        data = artifacts.get(subject.dataset.images)
        sizes = {"train": settings.dataset.train_size, "test": settings.dataset.test_size}
        for split, asked in sizes.items():
            if data is None or asked is None:
                continue
            found = len(stored_images(data, split)) if has_split(data, split) else 0
            # For a user's own models, no more training images are read than the probes take.
            capped = split == "train" and Need.TRAINING in subject.lacks and found == settings.ablation.probe_images
            if found < asked and not capped:
                used = f"only {found:,} {split} images, and all are used" if found else f"no {split} images"
                yield f"dataset.{split}_size is {asked:,}, but the data for {subject.dataset.title} has {used}."
