"""The texts or images that two models are compared on."""

import csv
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pnka.errors import require, warn
from pnka.formats.columns import Column, text_by_name
from pnka.formats.files import guessed_encoding, is_text, read_table
from pnka.formats.text import read_lines
from pnka.hub.sources import Medium
from pnka.points import images, thumbnails
from pnka.points.points import Points, require_distinct_ids

_TABLES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet"}
_TITLES_AT_MOST = 5


@dataclass(frozen=True)
class Examples:
    """`items` are the points' texts, or the paths of their images."""

    kind: Medium
    items: list[Any]
    points: Points

    def batches(self, size: int) -> list[list[int]]:
        """Positions. Texts of like length go together, since padding costs as much as text; the longest go first."""
        order = list(range(len(self.items)))
        if self.kind == "texts":
            order.sort(key=lambda position: -len(self.items[position]))
        return [order[start : start + size] for start in range(0, len(order), size)]

    def load(self, positions: list[int]) -> list[Any]:
        items = [self.items[position] for position in positions]
        return items if self.kind == "texts" else [images.decode(path, self._levels) for path in items]

    @cached_property
    def _levels(self) -> images.Levels:
        return images.shared_levels(self.items)


def read_texts(path: Path, column: str, encoding: str | None = None) -> Examples:
    """The lines of a file that are not blank, numbered from 0, or a table's column, with the others as metadata."""
    if guess := guessed_encoding(path, encoding):
        warn(f"{path}{guess} is not Unicode, and a wrong guess garbles the texts. For stray bytes, name utf-8.")
    if is_text(path) and not _TABLES & {suffix.lower() for suffix in path.suffixes}:
        texts = [line for line in read_lines(path, encoding) if line.strip()]
        points, source = Points.numbered(len(texts), anonymous=False).with_columns({"text": texts}), "the lines"
    else:
        points, source = _table_of_texts(path, column, encoding)
    points = points.noting({"texts": f"{source} of {path}{guess}"}, files=[path])
    return Examples("texts", points.columns["text"].tolist(), points)


def _table_of_texts(path: Path, column: str, encoding: str | None) -> tuple[Points, str]:
    table = _only_column(read_lines(path, encoding), column) if is_text(path) else None
    table = table or text_by_name(read_table(path, header=True, encoding=encoding))
    in_any_case = {name.casefold(): name for name in table}
    column, id_name = (name if name in table else in_any_case.get(name.casefold(), name) for name in (column, "id"))
    require(
        column in table,
        f"{path} has no column {column!r}, only {', '.join(repr(name[:40]) for name in table)}. Name one with "
        "--text-column, or give a .txt file with a text on each line.",
    )
    texts, ids = table.pop(column), table.pop(id_name, None)
    filled = [row for row, text in enumerate(texts) if text.strip()]
    require(filled, f"{path} has no text in the column {column!r}")
    if empty := len(texts) - len(filled):
        warn(f"{empty:,} rows of {path} have no text, and are left out")
    points = Points.numbered(len(texts), anonymous=False) if ids is None else Points.named(ids)
    others = [Column.of_text("text (metadata)" if name == "text" else name, cells) for name, cells in table.items()]
    points = points.with_file_columns([Column.of_text("text", texts), *others]).select(filled)
    require_distinct_ids(points.ids, f"The column {id_name!r} of {path}")
    return points, f"column {column!r}"


def _only_column(lines: list[str], name: str) -> dict[str, list[str]] | None:
    """Under a header that is only the column's name, nothing separates cells, so commas need not be quoted."""
    top = [line.strip(' "').casefold() for line in lines[: _TITLES_AT_MOST + 1]]
    start = next((number for number, line in enumerate(top) if name.casefold() in line), 0)
    if top[start] != name.casefold():
        return None
    fences = [number for number, line in enumerate(lines) if line.startswith("```")]
    if fences and fences[0] < start < fences[-1]:  # a table in a Markdown block ends with the block
        lines = lines[: fences[-1]]
    csv.field_size_limit(1 << 30)
    try:
        rows = list(csv.reader((f"{line}\n" for line in lines[start + 1 :]), delimiter="\0", strict=True))
        return {name: [row[0].strip() for row in rows if row and row[0].strip()]}
    except csv.Error:  # the quotes are the texts' own
        return {name: [line.strip() for line in lines[start + 1 :] if line.strip()]}


def read_images(folder: Path) -> Examples:
    """Every image under `folder`, in the order of their paths, which are the ids."""
    paths, _ = images.list_images(folder)
    for path in paths:
        images.upright_size(path)  # a damaged file is refused before any model is loaded
    labels = [images.class_of(path, folder) for path in paths]
    points = Points.named(path.relative_to(folder).as_posix() for path in paths)
    points = points.with_columns({"label": labels} if len(set(labels)) > 1 else {}).noting({"images": str(folder)})
    return Examples("images", paths, replace(points, pictures=thumbnails.from_files(paths)))
