"""Which images a folder holds, and their pixels. Models and pages get theirs from here, so both see the same."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from pnka.errors import InputError, require
from pnka.formats.cells import encodable

ENDINGS = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
SPLITS = ("test", "val", "valid", "validation", "train")
Levels = tuple[float, float]  # the values that stand for black and for white
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations


def list_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images at any depth, in the order of their paths, and the other files."""
    require(folder.is_dir(), f"{folder} is not a folder of images")
    files = list(_files(folder))
    images = [path for path in files if path.suffix.lower() in ENDINGS]
    require(images, f"{folder} holds no images. Their names must end in one of {', '.join(sorted(ENDINGS))}.")
    return images, [path for path in files if path.suffix.lower() not in ENDINGS]


def class_of(image: Path, folder: Path) -> str:
    """The first folder on the way to the image, as in torchvision, unless that is a split. Empty if there is none."""
    folders = image.relative_to(folder).parts[:-1]
    if len(folders) > 1 and folders[0] in SPLITS:
        return encodable(folders[1])
    return encodable(folders[0]) if folders else ""


def entries(folder: Path) -> list[Path]:
    """Without what file managers, notebooks and archivers leave behind."""
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if not path.name.startswith(".") and path.name != "__MACOSX"]


def upright_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def shared_levels(paths: Iterable[Path]) -> Levels:
    """The range that the images with more than 8 bits use, up to a power of two: 12 bits are often stored in 16.

    One range serves them all, so that a dark image stays darker than a bright one.
    """
    black = white = 0.0
    for path in paths:
        with suppress(InputError), _opened(path) as image:  # `decode` names a damaged file
            if (values := _deep_values(image)) is not None:
                black, white = min(black, values.min()), max(white, values.max())
    return black, 2 ** np.ceil(np.log2(white or 1))


def decode(path: Path, levels: Levels, least_side: int | None = None) -> Image.Image:
    """An RGB image, upright and on white. With `least_side`, a JPEG may come smaller, and many times faster."""
    with _opened(path) as image:
        if least_side:
            image.draft(None, (least_side, least_side))
        if (values := _deep_values(image)) is not None:
            black, white = levels
            return Image.fromarray((256 * (values - black) / (white - black)).clip(0, 255).astype("u1")).convert("RGB")
        upright = ImageOps.exif_transpose(image)
        if upright.has_transparency_data:
            upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
        return upright.convert("RGB")


def _deep_values(image: Any) -> np.ndarray | None:
    """The upright pixels of an image with more than 8 bits, which Pillow's conversions would clip or cut."""
    if image.mode.startswith(("I", "F")):
        return np.nan_to_num(_array(image), posinf=0, neginf=0)
    if image.format == "PNG" and image.tile[0].args == "RGB;16B":
        # Pillow keeps only each value's upper byte. In the other byte order, that is the lower one.
        with Image.open(image.filename) as swapped:
            swapped.tile = [swapped.tile[0]._replace(args="RGB;16L")]
            return 256 * _array(image) + _array(swapped)
    return None


def _array(image: Image.Image) -> np.ndarray:
    return np.asarray(ImageOps.exif_transpose(image), dtype=np.float64)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is damaged or not a readable image ({error}). Replace or remove it.") from None


def _files(folder: Path) -> Iterator[Path]:
    for path in entries(folder):  # not rglob, which skips linked folders
        yield from _files(path) if path.is_dir() else [path]
