"""An image folder as a data set. Images are decoded once, one at a time, into the store."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from pnka.datasets import stored
from pnka.datasets.dataset import Dataset, DatasetSettings
from pnka.datasets.images import balanced_rows
from pnka.engine.job import Job
from pnka.engine.stage import Opaque, Source, step
from pnka.engine.store import digest
from pnka.errors import InputError, require
from pnka.formats.cells import encodable
from pnka.points.images import SPLITS, class_of, decode, entries, list_images, shared_levels, upright_size

LARGEST_KEPT, USUAL_SIDE = 512, 224  # pixels


@dataclass(frozen=True)
class Listing:
    """The images of one split, in torchvision's order, and the files beside them that are not images."""

    root: Path
    paths: list[Path]
    labels: list[int]
    others: list[Path]

    def ids(self) -> list[str]:
        """File names, or paths within the folder if two files share a name."""
        names = [path.name for path in self.paths]
        return names if len(set(names)) == len(names) else [p.relative_to(self.root).as_posix() for p in self.paths]


def folder_dataset(name: str, folder: Path, settings: DatasetSettings) -> Dataset:
    folder = folder.expanduser().absolute()
    roots, classes = _layout(folder)
    listings = {split: _listing(root, folder, classes) for split, root in roots.items()}
    sizes = {"train": settings.train_size, "test": settings.test_size}
    rows = {split: balanced_rows(torch.tensor(own.labels), sizes[split]).tolist() for split, own in listings.items()}
    names = {split: [listing.ids(), listing.labels, len(listing.others)] for split, listing in listings.items()}
    stage = folder_images.of(
        name,
        files=Source(name, tuple(listings[split].paths[row] for split in listings for row in rows[split])),
        listings=Opaque(listings, key=digest(names)),
        rows=Opaque(rows, key=digest(rows)),
        classes=classes,
        title=name,
        side=settings.image_size,
        channels=settings.channels,
    )
    return Dataset(name, name, stage, stage, stage, len(rows.get("train", ())), len(rows["test"]), settings.image_size)


def _layout(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The folders of the "test" split and, if it has classes, of the "train" split; and the classes."""
    train, known = folder / "train", _subfolders(folder / "train")
    tests = [folder / name for name in SPLITS if name != "train" and entries(folder / name)]
    for test in tests:
        own = _subfolders(test)
        if own & known:
            return {"test": test, "train": train}, sorted(own | known)
        if own and not known:
            return {"test": test}, sorted(own)
    require(tests or not known, f"{folder} has a train folder and no test or val. To study that one, name {train}.")
    if tests and (known or _subfolders(folder) <= set(SPLITS)):
        return {"test": tests[0]}, []
    return {"test": folder}, sorted(_subfolders(folder))


def _subfolders(folder: Path) -> set[str]:
    return {encodable(path.name) for path in entries(folder) if path.is_dir()}


def _listing(root: Path, folder: Path, classes: list[str]) -> Listing:
    images, others = list_images(root)
    if classes and (loose := [path.name for path in images if path.parent == root]):
        raise InputError(f"{root} has class folders, and also {len(loose)} images outside them, such as {loose[0]}")
    positions = {name: position for position, name in enumerate(classes)}
    return Listing(root, images, [positions.get(class_of(path, folder), stored.NO_LABEL) for path in images], others)


@step(version=2)
def folder_images(
    job: Job,
    files: Source,
    listings: dict[str, Listing],
    rows: dict[str, list[int]],
    classes: list[str],
    title: str,
    side: int | None,
    channels: int,
) -> None:
    sizes, levels = [upright_size(path) for path in files.files], shared_levels(files.files)
    size = _common_size(sizes) if side is None else (side, side)
    for split, listing in listings.items():
        pixels = (_pixels(decode(listing.paths[row], levels), size, channels) for row in rows[split])
        labels = (torch.tensor([listing.labels[row]]) for row in rows[split])
        job.save_batches(split, ({"images": image, "labels": own} for image, own in zip(pixels, labels, strict=True)))
    job.save_json("classes", classes)
    test = listings["test"]
    stored.save_ids(job, test.ids(), rows["test"])

    facts = [
        f"{_count(rows['test'], test)} images" + (f" in {len(classes)} classes" if classes else " without classes")
    ]
    if "train" in listings:
        facts = [f"{facts[0]} from {test.root.name}/", f"{_count(rows['train'], listings['train'])} from train/"]
    elif not classes and test.root.name in SPLITS:
        facts = [f"{facts[0]} from {test.root.name}/"]
    facts.append(f"{'' if set(sizes) == {size} else 'resized and cropped to '}{size[0]} x {size[1]} pixels")
    if test.others:
        facts.append(f"{len(test.others):,} other files skipped, such as {test.others[0].name}")
    stored.save_about(job, f"the folder {title} ({', '.join(facts)})")


def _count(kept: list[int], listing: Listing) -> str:
    return f"{len(kept):,}" if len(kept) == len(listing.paths) else f"{len(kept):,} of {len(listing.paths):,}"


def _common_size(sizes: list[tuple[int, int]]) -> tuple[int, int]:
    """Images of one moderate size stay as they are. Others become squares, no larger than most of them allow."""
    if len(set(sizes)) == 1 and max(sizes[0]) <= LARGEST_KEPT:
        return sizes[0]
    side = min(USUAL_SIDE, median_low(map(min, sizes)))
    return side, side


def _pixels(image: Image.Image, size: tuple[int, int], channels: int) -> Tensor:
    """(1, channels, H, W) bytes."""
    fitted = ImageOps.fit(image if channels == 3 else image.convert("L"), size, Image.Resampling.BILINEAR)
    return torch.from_numpy(np.atleast_3d(np.array(fitted))).permute(2, 0, 1).unsqueeze(0)
