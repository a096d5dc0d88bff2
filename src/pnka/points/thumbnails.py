"""Small pictures for the page, from image files or from a model's inputs."""

import base64
import io
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from pnka.errors import PnkaWarning, require

Thumbnails = Callable[[int], str | None]  # a point's row to a data URL, or to None if it has no picture
SIZE = 48  # about 1.4 kB of the page for each photo
INPUT_SIZE = 32  # what is kept of every input while the models run


def from_files(paths: Sequence[Path | None]) -> Thumbnails:
    """Pictures that are read when the page is made.

    Args:
        paths: Each point's image file, or None. An unreadable file gives no picture, and the first one a warning.
    """
    warned = False

    def thumbnail(row: int) -> str | None:
        nonlocal warned
        if (path := paths[row]) is None:
            return None
        try:
            with Image.open(path) as image:
                image.draft(None, (2 * SIZE, 2 * SIZE))  # a JPEG decodes many times faster at a fraction of its size
                return _data_url(ImageOps.exif_transpose(image))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            if not warned:
                warnings.warn(f"{path} is not a readable image. The page counts any others.", PnkaWarning, stacklevel=2)
            warned = True
            return None

    return thumbnail


def from_folder(folder: Path, ids: list[str]) -> Thumbnails:
    """Pictures named after the ids: by their path in the folder or their name, with or without the ending."""
    require(folder.is_dir(), f"{folder} is not a folder of images")
    endings = Image.registered_extensions()
    # Ids are only ever looked up, so none can lead outside the folder.
    names = [
        (name, path)
        for path in folder.rglob("*")
        if path.suffix.lower() in endings
        for relative in [path.relative_to(folder)]
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), path.name, path.stem}
    ]
    uses = Counter(name for name, _ in names)
    paths = {name: path for name, path in names if uses[name] == 1}
    lacking = [name for name in ids if name not in paths]
    require(len(lacking) < len(ids), f"No image in {folder} is named after an id, such as {ids[0]!r}")
    if lacking:
        warnings.warn(
            f"{len(lacking):,} ids have no image in {folder}, such as {lacking[0]!r}", PnkaWarning, stacklevel=2
        )
    return from_files([paths.get(name) for name in ids])


def from_tensor(images: Tensor) -> Thumbnails:
    """Pictures in their true colors.

    Args:
        images: (N, 3, H, W) or (N, 1, H, W), as bytes or as floats from 0 to 1.
    """

    def thumbnail(row: int) -> str:
        image = images[row].cpu()
        if image.is_floating_point():
            image = (255 * image.float()).round().clamp(0, 255).to(torch.uint8)
        return _data_url(Image.fromarray(image.expand(3, -1, -1).permute(1, 2, 0).contiguous().numpy()))

    return thumbnail


def from_pixels(pixels: Tensor) -> Thumbnails:
    """Pictures from (N, h, w, 3) bytes, such as the batches of `shrink` joined."""
    return from_tensor(pixels.permute(0, 3, 1, 2))


def shrink(inputs: Any) -> Tensor | None:
    """(B, h, w, 3) bytes if `inputs` are images, each stretched to the full range to undo its normalization."""
    if not isinstance(inputs, Tensor) or inputs.ndim != 4 or inputs.shape[1] not in (1, 3) or min(inputs.shape[2:]) < 8:
        return None
    small = F.adaptive_avg_pool2d(inputs.detach().float(), INPUT_SIZE)
    low, high = small.amin(dim=(1, 2, 3), keepdim=True), small.amax(dim=(1, 2, 3), keepdim=True)
    stretched = (255 * (small - low) / (high - low)).nan_to_num().to(torch.uint8)
    return stretched.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).cpu()


def _data_url(image: Image.Image) -> str:
    small = _in_bytes(image).convert("RGBA" if image.has_transparency_data else "RGB")
    small.thumbnail((SIZE, SIZE))
    if small.mode == "RGBA":
        small = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB")
    small.info.clear()  # or the file's comment would be shared with the page
    encoded = io.BytesIO()
    # WebP is a tenth smaller, and takes four times as long.
    small.save(encoded, "JPEG", quality=80, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _in_bytes(image: Image.Image) -> Image.Image:
    """Pillow would clip 16-bit and float pixels at 255, so their own range is stretched over a byte's."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.nan_to_num(np.asarray(image, dtype=np.float64), posinf=0, neginf=0)
    return Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).round().astype(np.uint8))
