"""The files in which every data set is stored, whatever it came from."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from safetensors.torch import load_file
from torch import Tensor

from pnka.datasets.images import ImageData, Split, balanced_rows
from pnka.engine.arrays import StoredArray
from pnka.engine.job import Job
from pnka.engine.store import Artifact
from pnka.formats.cells import encodable

NO_LABEL = -1


class Ids(NamedTuple):
    """The names of a whole test set, and the rows of it that a subset keeps."""

    whole: list[str]
    rows: list[int]

    def kept(self) -> list[str]:
        return [self.whole[row] for row in self.rows]


def save_images(job: Job, images: ImageData, train_size: int | None, test_size: int | None) -> None:
    for split, whole, size in (("train", images.train, train_size), ("test", images.test, test_size)):
        job.save_arrays(split, **vars(whole.balanced_subset(size)))
    job.save_json("classes", images.classes)


def save_ids(job: Job, whole: Sequence[object], rows: Sequence[int]) -> None:
    job.save_json("ids", Ids([encodable(str(name)) for name in whole], list(rows))._asdict())


def save_positions_as_ids(job: Job, test: Split, test_size: int | None) -> None:
    save_ids(job, range(len(test)), balanced_rows(test.labels, test_size).tolist())


def save_about(job: Job, text: str, evidence: bool = True) -> None:
    """Without `evidence`, the data is a stand-in and its results get no verdicts."""
    job.save_tables({"about": pd.DataFrame({"data": [encodable(text)], "evidence": evidence})})


def has_split(data: Artifact, split: str) -> bool:
    return f"{split}.safetensors" in data.record["files"]


def stored_images(data: Artifact, split: str = "test") -> StoredArray:
    return StoredArray(data / f"{split}.safetensors", "images")


def load_labels(data: Artifact, split: str = "test") -> Tensor:
    """(N,) positions in the list of classes, or NO_LABEL throughout."""
    labels = StoredArray(data / f"{split}.safetensors", "labels")
    return labels.take(range(len(labels)))


def load_split(data: Artifact, split: str) -> Split:
    return Split(**load_file(data / f"{split}.safetensors"))


def load_ids(ids: Artifact) -> Ids:
    return Ids(**ids.json("ids"))


def labels_fit(data: Artifact, outputs: int) -> bool:
    """Whether the labels can be read as positions among a model's outputs."""
    return len(data.json("classes")) == outputs
