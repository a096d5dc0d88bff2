"""The stages that provide CIFAR, or offline the handwritten digits that scikit-learn embeds (Alpaydin and Kaynak)."""

from functools import partial
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor
from torch.nn import functional as F

from pnka.datasets import stored
from pnka.datasets.cifar import releases
from pnka.datasets.dataset import DATASETS, Dataset, DatasetSettings
from pnka.datasets.images import ImageData, Split
from pnka.engine.job import Job
from pnka.engine.stage import Source, step
from pnka.engine.store import Artifact
from pnka.errors import InputError
from pnka.saving import file_digest

TRAINING_DIGITS, TEST_DIGITS = 1300, 497  # no digit appears in both splits


@step(version=1)
def data(
    job: Job, name: str, files: Source | None, verify: bool, train_size: int | None, test_size: int | None
) -> None:
    if files and verify and (altered := _altered(name, files)):
        raise InputError(
            f"These files do not have the published checksums: {', '.join(map(str, altered))}. "
            "Remove them to download them again, or pass verify_data=false to use them as they are."
        )
    stored.save_images(job, _read(name, files), train_size, test_size)


@step(version=1)
def describe_data(job: Job, name: str, data: Artifact, files: Source | None) -> None:
    """Kept apart from the images, so that rewording it retrains nothing."""
    release = releases.RELEASES[name]
    train, test = (len(stored.stored_images(data, split)) for split in ("train", "test"))
    facts = [f"{train:,} training and {test:,} test images"]
    if files and train < releases.TRAIN_SIZE:
        facts.append(f"a {100 * train / releases.TRAIN_SIZE:.3g}% subset of the training set")
    if files and _altered(name, files):
        facts.append("files not verified")
    title = release.title if files else f"digits standing in for {release.title}"
    stored.save_about(job, f"{title} ({', '.join(facts)})", evidence=files is not None)


@step(version=1)
def number_images(job: Job, name: str, files: Source | None, test_size: int | None) -> None:
    stored.save_positions_as_ids(job, _read(name, files).test, test_size)


def _read(name: str, files: Source | None) -> ImageData:
    """Without `files`, the embedded digits stand in."""
    if files is None:
        return digit_images(int(name.removeprefix("cifar")))
    return releases.read(releases.RELEASES[name], files.files[0].parents[1])


def _altered(name: str, files: Source) -> list[Path]:
    published = releases.RELEASES[name].file_md5s
    return [path for path in files.files if file_digest(path, "md5") != published[path.name]]


def digit_images(class_count: int) -> ImageData:
    """Single digits for 10 classes, and pairs of digits side by side for 100."""
    bunch = load_digits()
    glyphs, labels = torch.tensor(bunch.images, dtype=torch.float32) / 16, torch.tensor(bunch.target)
    splits = []
    for part in (slice(TRAINING_DIGITS), slice(TRAINING_DIGITS, None)):
        left, digits = glyphs[part], labels[part]
        if class_count == 100:
            partners = torch.randperm(len(left), generator=torch.Generator().manual_seed(0))
            left, digits = torch.cat([left, left[partners]], dim=2), 10 * digits + digits[partners]
        splits.append(Split(_enlarged(left), digits))
    names = [str(number).zfill(len(str(class_count - 1))) for number in range(class_count)]
    return ImageData(splits[0], splits[1], names)


def _enlarged(glyphs: Tensor) -> Tensor:
    gray = F.interpolate(glyphs.unsqueeze(1), size=(32, 32), mode="bilinear")
    return (255 * gray).round().to(torch.uint8).repeat(1, 3, 1, 1)


def _dataset(name: str, settings: DatasetSettings, data_dir: Path, verify: bool) -> Dataset:
    release = releases.RELEASES[name]
    files, train_size, test_size = None, TRAINING_DIGITS, TEST_DIGITS
    if settings.source == "cifar":
        fetch = partial(releases.fetch, release, settings.urls[name], data_dir, verify)
        megabytes = 0 if (data_dir / release.archive).exists() else releases.ARCHIVE_MEGABYTES
        files = Source(name, tuple(release.files(data_dir)), fetch, megabytes, releases.IMAGE_MEGABYTES)
        train_size, test_size = releases.TRAIN_SIZE, releases.TEST_SIZE
    images = data.of(
        name, name=name, files=files, verify=verify, train_size=settings.train_size, test_size=settings.test_size
    )
    return Dataset(
        name,
        release.title,
        images,
        about=describe_data.of(name, name=name, data=images, files=files),
        ids=number_images.of(name, name=name, files=files, test_size=settings.test_size),
        train_size=min(train_size, settings.train_size or train_size),
        test_size=min(test_size, settings.test_size or test_size),
        side=32,
    )


for _name in releases.RELEASES:
    DATASETS.add(_name, partial(_dataset, _name), position=0)
