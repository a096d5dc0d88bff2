"""A data set as stages, and the registry of those that have a name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from pnka.engine.stage import Stage
from pnka.errors import require, require_choice
from pnka.registry import Registry

SubsetSize = Annotated[int, Field(ge=20)]


@dataclass
class DatasetSettings:
    """configs/dataset/all.yaml explains each field."""

    names: list[str]
    source: Literal["cifar", "digits"]
    train_size: SubsetSize | None
    test_size: SubsetSize | None
    urls: dict[str, str]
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
