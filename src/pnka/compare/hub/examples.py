"""The texts or images that two models are compared on."""

import os
from collections import Counter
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
from pnka.points.metadata import Metadata, read_metadata

_TABLES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet"}
_IMAGES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Examples:
    """`items` are texts or the paths of images; `ids` and each of `annotations` have an entry for each."""

    kind: Kind
    items: list[Any]
    ids: list[str]
    annotations: dict[str, Any]
    compared: dict[str, str]

    def described_by(self, table: Path) -> "Examples":
        metadata = read_metadata(table, self.ids)
        compared = self.compared | {"metadata": f"{table}, {metadata.pairing}"}
        return replace(self, annotations=self.annotations | _columns(metadata), compared=compared)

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
        ids = [str(position) for position in range(len(texts))]
        return Examples("texts", texts, ids, {"text": texts}, {"texts": f"the lines of {path}"})
    table = text_by_name(read_table(path, header=True, as_text=True))
    require(
        column in table,
        f"{path} has no column {column!r}, only {', '.join(repr(name[:40]) for name in table)}. Name one with "
        "--text-column, or give a .txt file with a text on each line.",
    )
    filled = [row for row, text in enumerate(table[column]) if text.strip()]
    if empty := len(table[column]) - len(filled):
        warn(f"{empty:,} rows of {path} have no text, and are left out")
    table = {name: [cells[row] for row in filled] for name, cells in table.items()}
    texts = table.pop(column)
    ids = table.pop("id", [str(row) for row in filled])
    for repeated, times in Counter(ids).most_common(1):
        require(times == 1, f"{path} has the id {repeated[:60]!r} {times} times. Make the ids unique.")
    annotations = {"text": texts} | _columns(Metadata(table, "by position"))
    return Examples("texts", texts, ids, annotations, {"texts": f"column {column!r} of {path}"})


def _columns(metadata: Metadata) -> dict[str, Any]:
    """`text` is kept for what the models read."""
    return dict(metadata.frame.rename(columns={"text": "text (metadata)"}))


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
    annotations = {"label": labels} if len(set(labels)) > 1 else {}
    paths, ids = [folder / path for path in relative], [path.as_posix() for path in relative]
    return Examples("images", paths, ids, annotations, {"images": str(folder)})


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
