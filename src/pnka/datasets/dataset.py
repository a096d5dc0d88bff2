"""A data set as stages, and the registry of those that have a name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field

from pnka.datasets import stored
from pnka.datasets.images import ImageData
from pnka.engine.job import Job
from pnka.engine.stage import Opaque, Source, Stage, step
from pnka.errors import require, require_choice
from pnka.registry import Registry
from pnka.user_code import code_of

ReadImages = Callable[..., ImageData]
SubsetSize = Annotated[int, Field(ge=20)]


@dataclass
class DatasetSettings:
    """configs/dataset/all.yaml explains each field."""

    names: list[str]
    source: Literal["cifar", "digits"]
    train_size: SubsetSize | None
    test_size: SubsetSize | None
    urls: dict[str, str | list[str]]
    folders: dict[str, str] = field(default_factory=dict)
    image_size: Annotated[int, Field(ge=8)] | None = None
    channels: Literal[1, 3] = 3

    def __post_init__(self) -> None:
        require(len(set(self.names)) == len(self.names), "names must list each data set once")
        for name in self.names:
            require_choice("names", name, [*DATASETS, *self.folders])


@dataclass(frozen=True)
class Dataset:
    """The stages that provide a data set. `datasets.stored` describes their files.

    Attributes:
        images: The images, their labels and the names of the classes.
        about: A sentence on the data, which every output repeats.
        ids: The names of the test images.
        train_size, test_size: For the time estimate; 0 if unknown.
        side: The shorter side of the images, if it is known before they are read.
    """

    name: str
    title: str
    images: Stage
    about: Stage
    ids: Stage
    train_size: int = 0
    test_size: int = 0
    side: int | None = None


# Each entry takes the settings, the data folder and whether to verify checksums.
DATASETS: Registry[Callable[[DatasetSettings, Path, bool], Dataset]] = Registry("pnka.datasets")


def register_dataset(name: str, title: str, files: Sequence[str] = ()) -> Callable[[ReadImages], ReadImages]:
    """Make the decorated function the reader of a data set, for `dataset.names=[NAME]` and `pnka study --data NAME`.

    Args:
        title: What readers of the report see.
        files: Paths under `data_dir`, which the function gets as its arguments. Their content and the function's
            source decide when it is called again.
    """

    def register(reader: ReadImages) -> ReadImages:
        def dataset(settings: DatasetSettings, data_dir: Path, verify: bool) -> Dataset:
            stage = read_data.of(
                name,
                reader=Opaque(reader, code_of(reader) or name),
                files=Source(name, tuple(data_dir / file for file in files)),
                title=title,
                train_size=settings.train_size,
                test_size=settings.test_size,
            )
            return Dataset(name, title, images=stage, about=stage, ids=stage)

        DATASETS.add(name, dataset)
        return reader

    return register


@step(version=1)
def read_data(
    job: Job, reader: ReadImages, files: Source, title: str, train_size: int | None, test_size: int | None
) -> None:
    images = reader(*files.files)
    for split in (images.train, images.test):
        pixels, labels = split.images, split.labels
        require(
            pixels.ndim == 4 and pixels.dtype == torch.uint8 and labels.shape == pixels.shape[:1],
            f"{title} must give (N, channels, H, W) uint8 images and (N,) labels, not {tuple(pixels.shape)} "
            f"{pixels.dtype} and {tuple(labels.shape)}",
        )
        require(
            labels.dtype == torch.int64 and 0 <= labels.min() <= labels.max() < len(images.classes),
            f"{title} must give int64 labels from 0 to {len(images.classes) - 1}",
        )
    stored.save_images(job, images, train_size, test_size)
    stored.save_positions_as_ids(job, images.test, test_size)
    train, test = len(images.train.balanced_subset(train_size)), len(images.test.balanced_subset(test_size))
    stored.save_about(job, f"{title} ({train:,} training and {test:,} test images)")
