"""Compare features in files, joining their rows by id."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from pnka.compare.comparison import Comparison, compare
from pnka.compare.noise import FALSE_ALARM_RATE, require_rate
from pnka.compare.thumbnails import from_folder
from pnka.errors import InputError, PnkaWarning, require
from pnka.formats.features import read_features
from pnka.formats.rows import NamedRows
from pnka.formats.streams import first_bytes
from pnka.formats.tables import read_metadata
from pnka.measures.alignment import require_kernel
from pnka.measures.matrix import Matrix, require_paired
from pnka.measures.memory import require_memory


@dataclass(frozen=True)
class Reading:
    """Settles what a file leaves open. `key_b` is B's array if it is not named as A's is."""

    key: str | None = None
    key_b: str | None = None
    id_column: str | None = None
    header: bool | None = None


def require_folder(path: Path) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    require(nearest.is_dir(), f"Cannot write to {path}: {nearest} is a file, not a folder")


def compare_files(
    a: Path,
    b: Path,
    *,
    baselines: Sequence[Path] = (),
    metadata: Path | None = None,
    group_by: Sequence[str] | None = None,
    images: Path | None = None,
    reading: Reading | None = None,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    standardize: bool = False,
    neighbors: int | None = None,
    aligned_cosine: bool = False,
) -> Comparison:
    """What `pnka compare` does. The points are those that every file has, in A's order."""
    require_kernel(kernel, bandwidth)
    require_rate(false_alarm_rate)
    reading, paths = reading or Reading(), [a, b, *baselines]
    _require_room(paths)
    keys = [reading.key, reading.key_b or reading.key, *[reading.key] * len(baselines)]
    files = [read_features(path, key, reading.id_column, reading.header) for path, key in zip(paths, keys, strict=True)]
    notes = read_metadata(metadata, reading.id_column) if metadata else None
    matrices = [Matrix.of(file.values, str(path)) for file, path in zip(files, paths, strict=True)]

    all_ids = _ids_of_a(files, matrices, notes)
    rows = _shared_rows(all_ids, files, matrices)
    ids = [all_ids[row] for row in rows[0]]
    first, second, *seeds = (
        matrix if np.array_equal(chosen, np.arange(len(matrix))) else matrix.select(chosen)
        for matrix, chosen in zip(matrices, rows, strict=True)
    )
    annotations = {name: [column[row] for row in rows[0]] for name, column in files[0].annotations.items()}
    if notes and metadata:
        annotations |= _metadata_columns(notes, metadata, all_ids, rows[0])
    return compare(
        first,
        second,
        seeds,
        ids,
        annotations,
        kernel=kernel,
        bandwidth=bandwidth,
        false_alarm_rate=false_alarm_rate,
        group_by=group_by,
        standardize=standardize,
        neighbors=neighbors,
        aligned_cosine=aligned_cosine,
        thumbnails=from_folder(images, ids) if images else None,
    )


def _require_room(paths: list[Path]) -> None:
    loaded = [path for path in paths if not first_bytes(path).startswith(b"\x93NUMPY")]
    needed = 2 * sum(path.stat().st_size for path in loaded)
    way_out = "Save the features as .npy files, which are streamed."
    require_memory(needed, torch.device("cpu"), f"Reading {', '.join(map(str, loaded))}", way_out)


def _warn(message: str) -> None:
    warnings.warn(message, PnkaWarning, stacklevel=4)


def _index(ids: list[str], name: str) -> dict[str, int]:
    index = {value: row for row, value in enumerate(ids)}
    if len(index) < len(ids):
        repeated, count = Counter(ids).most_common(1)[0]
        raise InputError(
            f"{name} has the id {repeated!r} {count} times. Make the ids unique, or name a table's id column with "
            "--id-column (none pairs rows by position)."
        )
    return index


def _ids_of_a(files: list[NamedRows], matrices: list[Matrix], notes: NamedRows | None) -> list[str]:
    """A's own ids; failing that, those of a file with the same rows; failing that, row numbers."""
    numbers = [str(row) for row in range(len(matrices[0]))]
    named = [(file.ids, matrix) for file, matrix in zip(files, matrices, strict=True) if file.ids]
    if named:
        require_paired(matrices[0], named[0][1])
        return named[0][0]
    # Metadata whose ids are row numbers is joined by them; other ids can only be in A's order.
    return (
        notes.ids
        if notes and notes.ids and len(notes.ids) == len(numbers) and set(notes.ids) != set(numbers)
        else numbers
    )


def _shared_rows(ids: list[str], files: list[NamedRows], matrices: list[Matrix]) -> list[np.ndarray]:
    """For each file, its rows for the points that all have."""
    if not any(file.ids for file in files):
        for matrix in matrices:
            require_paired(matrices[0], matrix)
        return [np.arange(len(ids))] * len(files)
    for file, matrix in zip(files, matrices, strict=True):
        if file.ids is None:
            require_paired(matrices[0], matrix)
            _warn(f"{matrix.name} has no ids, so its rows are paired by position")
    indices = [_index(file.ids or ids, matrix.name) for file, matrix in zip(files, matrices, strict=True)]
    shared = [value for value in ids if all(value in index for index in indices)]
    examples = "; ".join(
        f"{matrix.name} starts with {next(iter(index))!r}" for matrix, index in zip(matrices, indices, strict=True)
    )
    require(len(shared) >= 3, f"The files have {len(shared)} ids in common, and at least 3 are needed ({examples})")
    kept = set(shared)
    for matrix, index in zip(matrices, indices, strict=True):
        if len(index) > len(shared):
            example = next(value for value in index if value not in kept)
            _warn(
                f"{len(index) - len(shared):,} ids of {matrix.name} are not in every file and are left out, "
                f"such as {example!r}"
            )
    return [np.array([index[value] for value in shared]) for index in indices]


def _metadata_columns(notes: NamedRows, path: Path, ids: list[str], rows: np.ndarray) -> dict[str, list[str]]:
    if notes.ids is None:
        require(
            len(notes.values) == len(ids),
            f"{path} has no id column and {len(notes.values)} rows, but there are {len(ids)} points",
        )
        notes = replace(notes, ids=ids)
    index = _index(notes.ids or [], str(path))
    found = [index.get(ids[row]) for row in rows]
    require(found.count(None) < len(found), f"{path} has none of the points' ids, such as {ids[rows[0]]!r}")
    if None in found:
        _warn(f"{found.count(None):,} points have no row in {path}")
    return {name: ["" if row is None else column[row] for row in found] for name, column in notes.annotations.items()}
