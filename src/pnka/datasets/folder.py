"""An image folder as a data set. Images are decoded once, one at a time, into the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from pnka.datasets import stored
from pnka.datasets.dataset import Dataset, DatasetSettings
from pnka.datasets.images import balanced_rows
from pnka.datasets.listing import Listing, list_folder
from pnka.engine.job import Job
from pnka.engine.stage import Opaque, Source, step
from pnka.engine.store import digest
from pnka.errors import InputError, require

LARGEST_KEPT, USUAL_SIDE = 512, 224  # pixels
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations


def folder_dataset(name: str, folder: Path, settings: DatasetSettings) -> Dataset:
    listings, classes = list_folder(folder.expanduser().absolute())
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


@step(version=1)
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
    sizes = [_upright_size(path) for path in files.files]
    size = _common_size(sizes) if side is None else (side, side)
    for split, listing in listings.items():
        job.save_batches(
            split,
            (
                {"images": _pixels(listing.paths[row], size, channels), "labels": torch.tensor([listing.labels[row]])}
                for row in rows[split]
            ),
        )
    job.save_json("classes", classes)
    test = listings["test"]
    stored.save_ids(job, test.ids(), rows["test"])

    facts = [f"{len(rows['test']):,} images" + (f" in {len(classes)} classes" if classes else " without classes")]
    if "train" in listings:
        facts = [f"{facts[0]} from {test.root.name}/", f"{len(rows['train']):,} from train/"]
    facts.append(f"{'' if set(sizes) == {size} else 'resized and cropped to '}{size[0]} x {size[1]} pixels")
    if test.others:
        facts.append(f"{len(test.others):,} other files skipped, such as {test.others[0].name}")
    stored.save_about(job, f"the folder {title} ({', '.join(facts)})")


def _common_size(sizes: list[tuple[int, int]]) -> tuple[int, int]:
    """Images of one moderate size stay as they are. Others become squares, no larger than most of them allow."""
    if len(set(sizes)) == 1 and max(sizes[0]) <= LARGEST_KEPT:
        return sizes[0]
    side = min(USUAL_SIDE, median_low(map(min, sizes)))
    return side, side


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is damaged or not a usable image ({error}). Replace or remove it.") from None


def _upright_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def _pixels(path: Path, size: tuple[int, int], channels: int) -> Tensor:
    """(1, channels, H, W) bytes."""
    with _opened(path) as image:
        require(image.mode not in ("I", "F"), "its 32-bit pixels have no fixed range")
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # converting would clip these at 255
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        fitted = ImageOps.fit(upright.convert("RGB" if channels == 3 else "L"), size, Image.Resampling.BILINEAR)
    return torch.from_numpy(np.atleast_3d(np.array(fitted))).permute(2, 0, 1).unsqueeze(0)
