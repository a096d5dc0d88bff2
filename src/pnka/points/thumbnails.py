"""Small pictures for the page, from image files or from a model's inputs."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from pnka.errors import InputError, require, warn
from pnka.formats.cells import encodable
from pnka.points.images import decode, list_images, shared_levels
from pnka.points.lookup import look_up

Thumbnails = Callable[[int], str | None]  # a point's row to a data URL, or to None if it has no picture
SIZE = 48  # about 1.4 kB of the page for each photo
INPUT_SIZE = 32  # what is kept of every input while the models run


def from_files(paths: Sequence[Path | None]) -> Thumbnails:
    """Pictures that are read when the page is made.

    Args:
        paths: Each point's image file, or None. An unreadable file gives no picture, and the first one a warning.
    """
    levels = cache(lambda: shared_levels(filter(None, paths)))
    warned = False

    def thumbnail(row: int) -> str | None:
        nonlocal warned
        path = paths[row]
        if path is None:
            return None
        try:
            return data_url(decode(path, levels(), least_side=2 * SIZE))
        except InputError:
            if not warned:
                warn(f"{path.name} is not a readable image. The page counts any others.")
            warned = True
            return None

    return thumbnail


def from_folder(folder: Path, ids: list[str]) -> Thumbnails:
    """Pictures named after the ids. Those are only ever looked up, so none can lead outside the folder."""
    paths, _ = list_images(folder)
    rows = look_up(ids, [encodable(path.relative_to(folder).as_posix()) for path in paths])
    lacking = [name for name, row in zip(ids, rows, strict=True) if row is None]
    require(len(lacking) < len(ids), f"No image in {folder} is named after an id, such as {ids[0]!r}")
    if lacking:
        warn(f"{len(lacking):,} ids have no image in {folder.absolute().name}, such as {lacking[0]!r}")
    return from_files([None if row is None else paths[row] for row in rows])


def from_tensor(images: Tensor) -> Thumbnails:
    """Pictures in their true colors, from (N, 3, H, W) or (N, 1, H, W) bytes."""
    return lambda row: data_url(as_image(images[row]))


def as_image(pixels: Tensor) -> Image.Image:
    """From (3, H, W) or (1, H, W) bytes."""
    colors_last = pixels.cpu().expand(3, -1, -1).permute(1, 2, 0)
    return Image.fromarray(colors_last.contiguous().numpy())


def shrink(inputs: Any) -> Tensor | None:
    """(B, 3, h, w) bytes if `inputs` are images, each stretched to the full range to undo its normalization."""
    if not isinstance(inputs, Tensor) or inputs.ndim != 4:
        return None
    _, channels, height, width = inputs.shape
    if channels not in (1, 3) or min(height, width) < 8:
        return None
    small = F.adaptive_avg_pool2d(inputs.detach().float(), INPUT_SIZE)
    low, high = small.amin(dim=(1, 2, 3), keepdim=True), small.amax(dim=(1, 2, 3), keepdim=True)
    stretched = (255 * (small - low) / (high - low)).nan_to_num().to(torch.uint8)
    return stretched.expand(-1, 3, -1, -1).cpu()


def data_url(image: Image.Image) -> str:
    """A small JPEG, as text that a page can hold."""
    image.thumbnail((SIZE, SIZE))
    image.info.clear()  # or the file's comment would be shared with the page
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=80, optimize=True)  # WebP is a tenth smaller, and takes four times as long
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
