"""The texts or images that two models are compared on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from pnka.errors import InputError, require, warn
from pnka.formats.columns import text_by_name
from pnka.formats.tables import read_table, require_known_format
from pnka.formats.text import read_lines
from pnka.models.hub.sources import Kind
from pnka.points import thumbnails
from pnka.points.amounts import typed
from pnka.points.points import Points, require_distinct_ids

_TABLES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet"}
_IMAGES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Examples:
    """`items` are the points' texts, or the paths of their images."""

    kind: Kind
    items: list[Any]
    points: Points

    def batches(self, size: int) -> list[list[int]]:
        """Positions. Texts of like length go together, since padding costs as much as text; the longest go first."""
        order = list(range(len(self.items)))
        if self.kind == "texts":
            order.sort(key=lambda position: -len(self.items[position]))
        return [order[start : start + size] for start in range(0, len(order), size)]

    def load(self, positions: list[int]) -> list[Any]:
        return [self.items[at] if self.kind == "texts" else _picture(self.items[at]) for at in positions]


def read_texts(path: Path, column: str) -> Examples:
    """The lines of a file that are not blank, numbered from 0, or a table's column, with the others as annotations."""
    require(not path.is_dir(), f"{path} is a folder. --texts takes a file with a text on each line.")
    if not _TABLES & {suffix.lower() for suffix in path.suffixes}:
        require_known_format(path)
        texts = [line for line in read_lines(path) if line.strip()]
        points = Points.numbered(len(texts), anonymous=False).with_columns({"text": texts})
        return Examples("texts", texts, points.noting({"texts": f"the lines of {path}"}, files=[path]))
    table = text_by_name(read_table(path, header=True, as_text=True))
    require(
        column in table,
        f"{path} has no column {column!r}, only {', '.join(repr(name[:40]) for name in table)}. Name one with "
        "--text-column, or give a .txt file with a text on each line.",
    )
    filled = [row for row, text in enumerate(table[column]) if text.strip()]
    if empty := len(table[column]) - len(filled):
        warn(f"{empty:,} rows of {path} have no text, and are left out")
    texts, ids = table.pop(column), table.pop("id", None)
    points = Points.numbered(len(texts), anonymous=False) if ids is None else Points.named(ids)
    others = {"text (metadata)" if name == "text" else name: typed(name, cells) for name, cells in table.items()}
    points = points.with_columns({"text": texts} | others).select(filled)
    require_distinct_ids(points.ids, f"The column 'id' of {path}")
    facts = {"texts": f"column {column!r} of {path}"}
    return Examples("texts", [texts[row] for row in filled], points.noting(facts, files=[path]))


def read_images(folder: Path) -> Examples:
    """Every image under `folder`, in the order of their paths, which are the ids."""
    require(folder.is_dir(), f"{folder} is not a folder of images")
    walk = os.walk(folder, followlinks=True)
    found = (Path(parent, name).relative_to(folder) for parent, _, names in walk for name in names)
    # Hidden files are what file managers leave behind, such as ._photo.jpg.
    visible = (path for path in found if not any(part.startswith(".") for part in path.parts))
    relative = sorted(path for path in visible if path.suffix.lower() in _IMAGES)
    require(relative, f"{folder} has no images, whose names end in one of {', '.join(sorted(_IMAGES))}")
    for path in relative:
        with _opened(folder / path) as image:
            require(image.mode not in ("I", "F"), f"{folder / path} has 32-bit pixels. Save it with 8 or 16 bits.")
    labels = [path.parent.as_posix() for path in relative]
    paths, points = [folder / path for path in relative], Points.named(path.as_posix() for path in relative)
    points = points.with_columns({"label": labels} if len(set(labels)) > 1 else {}).noting({"images": str(folder)})
    return Examples("images", paths, replace(points, pictures=thumbnails.from_files(paths)))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image ({error}). Replace it or move it away.") from None


def _picture(path: Path) -> Image.Image:
    with _opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # converting would clip it at 255
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return upright.convert("RGB")
