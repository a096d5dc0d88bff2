"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009) in the layout that their archives unpack to and torchvision uses."""

import codecs
import gzip
import pickle
import tarfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pnka.datasets.downloads import Urls, download
from pnka.datasets.images import ImageData, Split
from pnka.errors import InputError, require
from pnka.saving import file_digest, write_atomically

# Of either release.
TRAIN_SIZE, TEST_SIZE = 50_000, 10_000
ARCHIVE_MEGABYTES, IMAGE_MEGABYTES = 170, 185


@dataclass(frozen=True)
class Release:
    title: str
    folder: str
    archive: str
    archive_md5: str
    file_md5s: dict[str, str]  # the training batches, then the test batch, then the class names
    labels_key: str
    classes_key: str

    def files(self, data_dir: Path) -> list[Path]:
        return [data_dir / self.folder / name for name in self.file_md5s]


RELEASES = {
    "cifar10": Release(
        "CIFAR-10",
        "cifar-10-batches-py",
        "cifar-10-python.tar.gz",
        "c58f30108f718f92721af3b95e74349a",
        {
            "data_batch_1": "c99cafc152244af753f735de768cd75f",
            "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
            "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
            "data_batch_4": "634d18415352ddfa80567beed471001a",
            "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
            "test_batch": "40351d587109b95175f43aff81a1287e",
            "batches.meta": "5ff9c542aee3614f3951f8cda6e48888",
        },
        "labels",
        "label_names",
    ),
    "cifar100": Release(
        "CIFAR-100",
        "cifar-100-python",
        "cifar-100-python.tar.gz",
        "eb9058c3a382ffc7106e4002c42a8d85",
        {
            "train": "16019d7e3df5f24257cddd939b257f8d",
            "test": "f0ef6b0ae62326f3e7ffdfab6717acfc",
            "meta": "7973b15100ade9c7d40fb424638fde48",
        },
        "fine_labels",
        "fine_label_names",
    ),
}


def fetch(release: Release, urls: Urls, data_dir: Path, verify: bool = True) -> None:
    """Put the missing files in place, from the archive in `data_dir` if it is there. No file is overwritten."""
    missing = {f"{release.folder}/{path.name}": path for path in release.files(data_dir) if not path.exists()}
    by_hand = (
        f"Fetch it another way and unpack it in {data_dir.absolute()}, which lacks: {', '.join(missing)}. "
        "Or point data_dir at a copy."
    )
    archive = data_dir / release.archive
    if verify and archive.exists() and file_digest(archive, "md5") != release.archive_md5:
        archive = data_dir / f"verified-{release.archive}"  # the other is not ours to replace
    downloaded = not archive.exists()
    if downloaded:
        download(urls, archive, f"md5:{release.archive_md5}" if verify else None, by_hand)
    try:
        contents = _unpacked(archive, missing)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
        if downloaded:
            archive.unlink()
        origin = "The download" if downloaded else archive
        raise InputError(f"{origin} is not a whole archive of {release.title} ({error}). {by_hand}") from None
    for name, path in missing.items():
        write_atomically(path, contents[name])


def _unpacked(archive: Path, names: Collection[str]) -> dict[str, bytes]:
    contents = {}
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
        for member in members:
            if member.name in names and (content := members.extractfile(member)):
                contents[member.name] = content.read()
        stream.read()  # gzip's own checksum comes last
    return {name: contents[name] for name in names}


def read(release: Release, data_dir: Path) -> ImageData:
    *train_files, test_file, classes_file = release.files(data_dir)
    classes = [str(name) for name in _unpickle(classes_file, release.classes_key)[0]]
    batches = [_read_batch(path, release, len(classes)) for path in train_files]
    train = Split(torch.cat([batch.images for batch in batches]), torch.cat([batch.labels for batch in batches]))
    return ImageData(train, _read_batch(test_file, release, len(classes)), classes)


def _read_batch(path: Path, release: Release, class_count: int) -> Split:
    pixels, labels = map(np.asarray, _unpickle(path, "data", release.labels_key))
    require(
        labels.ndim == 1 and len(labels) and pixels.dtype == np.uint8 and pixels.shape == (len(labels), 3072),
        f"{path} must hold one row of 3,072 bytes for each label, but holds {pixels.shape} {pixels.dtype}",
    )
    require(np.isin(labels, range(class_count)).all(), f"{path} has labels outside 0 to {class_count - 1}")
    return Split(torch.tensor(pixels).view(-1, 3, 32, 32), torch.tensor(labels, dtype=torch.int64))


class _ArrayUnpickler(pickle.Unpickler):
    """Admits plain containers and numpy arrays, and nothing that can run code."""

    def find_class(self, module: str, name: str) -> Any:
        empty = np.empty(0)
        admitted = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy._core.multiarray", "_reconstruct"): empty.__reduce__()[0],
            ("numpy._core.numeric", "_frombuffer"): empty.__reduce_ex__(5)[0],
            ("_codecs", "encode"): codecs.encode,
        }
        found = admitted.get((module.replace("numpy.core", "numpy._core"), name))
        if found is None:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only numpy arrays are admitted")
        return found


def _unpickle(path: Path, *keys: str) -> list[Any]:
    try:
        with path.open("rb") as stream:
            record = _ArrayUnpickler(stream, encoding="latin1").load()
        return [record[key] for key in keys]
    except (pickle.UnpicklingError, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a readable CIFAR file ({type(error).__name__}: {error})") from None
