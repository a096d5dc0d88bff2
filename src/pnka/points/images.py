"""Which images a folder holds, and their pixels. Models and pages get theirs from here, so both see the same."""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION

from pnka.errors import InputError, require
from pnka.formats.cells import encodable

ENDINGS = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
SPLITS = ("test", "val", "valid", "validation", "train")
Levels = tuple[float, float]  # the values that stand for black and for white
OUTLIER_SHARE = 0.001  # of an image's pixels, at each end: enough for a sensor's defects or a glint
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations


def list_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images at any depth, in the order of their paths, and the other files."""
    require(folder.is_dir(), f"{folder} is not a folder of images")
    files = list(_files(folder))
    images = [path for path in files if path.suffix.lower() in ENDINGS]
    others = [path for path in files if path.suffix.lower() not in ENDINGS]
    require(images, f"{folder} holds no images. Their names must end in one of {', '.join(sorted(ENDINGS))}.")
    return images, others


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
    """Also refuses a file that no model could be given whole."""
    with _opened(path) as image:
        size = image.size
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        # A smaller page is a preview.
        is_stack = image.format == "TIFF" and [page.size for page in ImageSequence.Iterator(image)].count(size) > 1
    require(not is_stack, f"{path} is a stack of several pages. Save each as an image of its own.")
    width, height = size
    return (height, width) if is_turned else size


def shared_levels(paths: Iterable[Path]) -> Levels:
    """The range that the images with more than 8 bits use, up to a power of two: 12 bits are often stored in 16.

    One range serves them all, so that a dark image stays darker than a bright one.
    """
    black = white = 0.0
    for path in paths:
        with suppress(InputError), _opened(path) as image:  # `decode` names a damaged file
            values = _deep_values(image)
            if values is not None:
                darkest, brightest = _range_without_outliers(values)
                black, white = min(black, darkest), max(white, brightest)
    return black, 2 ** np.ceil(np.log2(white or 1))


def decode(path: Path, levels: Levels, least_side: int | None = None) -> Image.Image:
    """An RGB image, upright and on white. With `least_side`, a JPEG may come smaller, and many times faster."""
    with _opened(path) as image:
        if least_side:
            image.draft(None, (least_side, least_side))
        values = _deep_values(image)
        upright = ImageOps.exif_transpose(image) if values is None else _in_bytes(values, levels, image)
        if upright.has_transparency_data:
            upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
        return upright.convert("RGB")


def _range_without_outliers(values: np.ndarray) -> Levels:
    """A few hot or saturated pixels must not set the range for a whole folder. An empty background does not count."""
    pixels = values.reshape(*values.shape[:2], -1)
    pixels = pixels[pixels.any(axis=2)]
    if not len(pixels):
        return 0.0, 0.0
    outliers = min(math.ceil(OUTLIER_SHARE * len(pixels)), (len(pixels) - 1) // 2)
    darkest = np.partition(pixels.min(axis=1), outliers)[outliers]
    brightest = np.partition(pixels.max(axis=1), -1 - outliers)[-1 - outliers]
    return darkest, brightest


def _in_bytes(values: np.ndarray, levels: Levels, original: Image.Image) -> Image.Image:
    black, white = levels
    scaled = 256 * (values - black) / (white - black)
    image = Image.fromarray(scaled.clip(0, 255).astype(np.uint8))
    if original.mode == "RGBA":
        image.putalpha(ImageOps.exif_transpose(original).getchannel("A"))
    return image


def _deep_values(image: Any) -> np.ndarray | None:
    """The upright pixels of an image with more than 8 bits, which Pillow's conversions would clip or cut."""
    if image.mode.startswith(("I", "F")):
        return np.nan_to_num(_array(image), posinf=0, neginf=0)
    if image.format not in ("PNG", "TIFF", "PPM") or not image.mode.startswith("RGB"):
        return None
    if image.format == "TIFF" and image.tag_v2.get(PLANAR_CONFIGURATION) == 2 and 16 in image.tag_v2[BITSPERSAMPLE]:
        raise ValueError("its 16-bit colors are stored plane by plane, and only interleaved ones are read")
    # Of a 16-bit color, Pillow keeps only the upper byte. Read in the other byte order, that is the lower one.
    tiles = [_as_16_bit_ppm(tile) for tile in image.tile]
    layout = _layout(tiles[0])
    if layout == "LA;16B":  # which has no other order, but is as long as four bytes
        planes = _read_as(image, tiles, "RGBA")
        return 256 * planes[..., 0] + planes[..., 1]
    if not re.fullmatch(r"RGB[AX]?;16[LBN]", layout):
        return None
    is_big_endian = layout.endswith("B") or (layout.endswith("N") and sys.byteorder == "big")
    swapped = layout[:-1] + ("L" if is_big_endian else "B")
    return (256 * _read_as(image, tiles, layout) + _read_as(image, tiles, swapped))[..., :3]


def _as_16_bit_ppm(tile: Any) -> Any:
    """Pillow has a decoder of its own for those, which scales them to bytes."""
    is_deep_ppm = tile.codec_name == "ppm" and tile.args[1] > 255
    return tile._replace(codec_name="raw", args="RGB;16B") if is_deep_ppm else tile


def _layout(tile: Any) -> str:
    """How the file's bytes make pixels, in Pillow's words."""
    return tile.args if isinstance(tile.args, str) else tile.args[0]


def _read_as(image: Any, tiles: list[Any], layout: str) -> np.ndarray:
    with Image.open(image.filename) as again:
        again.tile = [
            own._replace(args=layout if isinstance(own.args, str) else (layout, *own.args[1:])) for own in tiles
        ]
        return _array(again)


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
