"""A folder of parts: which of its files are the parts, in what order they go, and their rows as one table."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pnka.errors import InputError, require
from pnka.formats.arrays import concatenated
from pnka.formats.cells import common_start, numbering
from pnka.formats.columns import Column
from pnka.formats.format import NamedRows

_LITTER = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_\d+|\..*\.crc"  # of Spark, Dask and Databricks
    r"|(readme|licen[sc]e)(\.\w+)?|\.git\w*|\.cache|\.pnka-files\.json"
    r"|\.DS_Store|\._.*|__MACOSX|Thumbs\.db|desktop\.ini|\.directory|\.ipynb_checkpoints",
    re.IGNORECASE,
)
_NUMBERED_MODELS = re.compile(r"(layer|epoch|seed|checkpoint|model)[\W_]?$", re.IGNORECASE)


@dataclass(frozen=True)
class Parts:
    """The files of a folder that hold its rows.

    Attributes:
        paths: In natural order, with part 2 before part 10.
        disorder: Why that need not be the order of the rows. Empty if the names settle it.
    """

    folder: Path
    paths: list[Path]
    disorder: str = ""


def parts_of(folder: Path, split: str | None = None) -> Parts:
    """A folder is read only if all that it holds is understood: anything else may say which parts still count."""
    if (folder / "dataset_dict.json").exists() or _is_saved_dataset(folder):
        return _listed_parts(folder, split)
    names = sorted((path.relative_to(folder).as_posix() for path in _files(folder)), key=_natural)
    require(names, f"{folder} is a folder without any file of features")
    _require_only_parts(folder, names)
    return Parts(folder, [folder / name for name in names], _disorder(folder, names))


def one_table(tables: list[list[Column]], parts: Parts) -> list[Column]:
    """The rows of each part's columns, one after another. A column that a part lacks is empty there."""
    named = [_by_name([*_partition_columns(path, parts, len(own[0])), *own]) for path, own in _filled(tables, parts)]
    require(named, f"{parts.folder} has no rows")
    require(set.intersection(*map(set, named)), f"{parts.folder} holds files that do not make one table")
    lengths = [len(next(iter(own.values()))) for own in named]
    columns = []
    for name in dict.fromkeys(name for own in named for name in own):
        pieces = [own.get(name) for own in named]
        cells = [np.full(rows, None) if own is None else own.cells for own, rows in zip(pieces, lengths, strict=True)]
        present = [piece for piece in pieces if piece is not None]
        if not _restarts_in_each_part(present):
            is_implied = all(piece.is_implied for piece in present)
            columns.append(replace(present[0], cells=np.concatenate(cells), is_implied=is_implied))
    return columns


def one_array(arrays: list[NamedRows], parts: Parts) -> NamedRows:
    """The rows of each part's array, one after another. Parts of one vector each are points, named by their files."""
    first = arrays[0]
    if len(arrays) == 1:
        return first
    layouts = {(own.source, tuple(own.made.items()), *(column.name for column in own.labels)) for own in arrays}
    require(len(layouts) == 1, f"{parts.folder} holds files that do not have the same arrays. Name one of the files.")
    values = concatenated([own.values for own in arrays], parts.folder)
    labels = []
    for pieces in zip(*(own.labels for own in arrays), strict=True):
        text = [cell for piece in pieces for cell in piece.text]
        require(len(text) == len(values), f"{parts.folder}: {pieces[0].title} does not have one value for each point")
        labels.append(Column.of_text(pieces[0].name, text, is_output=pieces[0].is_output))
    if first.id_column is not None:
        return replace(first, values=values, id_column=labels[0], others=labels[1:])
    if len(values) != len(arrays):
        return replace(first, values=values, others=labels)
    stems = [path.relative_to(parts.folder).with_suffix("").as_posix() for path in parts.paths]
    ids = Column.of_text("file", stems, is_index=True)
    return replace(first, values=values, id_column=ids, others=labels, names=[*first.names, "file"])


def _is_saved_dataset(folder: Path) -> bool:
    return (folder / "dataset_info.json").exists() and (folder / "state.json").exists()


def _listed_parts(folder: Path, split: str | None) -> Parts:
    """`datasets.save_to_disk` lists a folder's splits in one JSON file, and a split's parts in another."""
    try:
        if not _is_saved_dataset(folder):
            splits = json.loads((folder / "dataset_dict.json").read_bytes())["splits"]
            require(
                split in splits or len(splits) == 1,
                f"{folder} holds the splits {', '.join(splits)}. Name one, such as {folder / splits[-1]}.",
            )
            folder /= str(split) if split in splits else splits[0]
        state = json.loads((folder / "state.json").read_bytes())
        return Parts(folder, [folder / part["filename"] for part in state["_data_files"]])
    except (json.JSONDecodeError, LookupError, TypeError, FileNotFoundError):
        raise InputError(f"{folder} is a damaged data set. Save it again.") from None


def _files(folder: Path) -> Iterator[Path]:
    entries = list(folder.iterdir())
    for marker in ("_started_", "_committed_"):
        require(
            sum(path.name.startswith(marker) for path in entries) < 2,
            f"{folder} was written to by several jobs, and some of its parts may no longer count. Export it afresh.",
        )
    is_from_spark = (folder / "_SUCCESS").exists()  # which writes an empty file for an empty partition
    for path in entries:
        if _LITTER.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from _files(path)
        elif not is_from_spark or path.stat().st_size:
            yield path


def _natural(name: str) -> list[str | int]:
    pieces = re.split(r"(\d+)", name)
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def _require_only_parts(folder: Path, names: list[str]) -> None:
    """Parts have one ending, and no name on their way that starts with a dot or an underscore."""
    endings = {name: re.sub(r"\d+", "", Path(name).suffix.lower()) for name in names}
    visible = [name for name in names if not re.search(r"(^|/)[._]", name)]
    usual = Counter(endings[name] for name in visible).most_common(1)
    parts = {name for name in visible if endings[name] == usual[0][0]}
    for name in names:
        require(
            name in parts,
            f"{folder} holds {name}, which is not one of its parts and may say which of them count. Name one file, "
            "or export the table to a folder that holds only its parts.",
        )


def _disorder(folder: Path, names: list[str]) -> str:
    if len(names) == 1:
        return ""
    prefix = common_start(names).rstrip("0123456789")
    numbers = numbering(names)
    # A name such as label=3 groups rows by their value.
    if numbers is None or len(set(numbers)) < len(numbers) or prefix.endswith("="):
        return f"the names of its parts, such as {names[0]} and {names[-1]}, give no order"
    require(
        not _NUMBERED_MODELS.search(prefix),
        f"{folder} holds {names[0]} and {names[-1]}, which are named as models or layers are, and not as parts. "
        "Name the files to compare, or call them part_0, part_1 and so on.",
    )
    steps = np.diff(numbers)
    if steps.min() == 1 and steps.max() > 1:
        return f"the part after {names[int(np.argmax(steps > 1))]} is missing"
    return ""


def _filled(tables: list[list[Column]], parts: Parts) -> list[tuple[Path, list[Column]]]:
    return [(path, table) for path, table in zip(parts.paths, tables, strict=True) if table and len(table[0])]


def _partition_columns(path: Path, parts: Parts, rows: int) -> list[Column]:
    """A partitioned table keeps some columns in the names of its folders, as in label=cat."""
    settings = [name.partition("=") for name in path.relative_to(parts.folder).parent.parts]
    return [Column(name, np.full(rows, value, dtype=object)) for name, is_set, value in settings if is_set]


def _by_name(columns: list[Column]) -> dict[tuple[str, int], Column]:
    """By each name and how often it has come so far, since names can repeat."""
    seen: Counter[str] = Counter()
    named = {}
    for column in columns:
        seen[column.name] += 1
        named[column.name, seen[column.name]] = column
    return named


def _restarts_in_each_part(pieces: list[Column]) -> bool:
    """Such an index tells nothing of the whole table's rows."""
    return len(pieces) > 1 and all(piece.is_row_number and piece.is_position for piece in pieces)
