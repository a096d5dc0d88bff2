"""Compare features in files, joining their rows by id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from pnka.compare.comparison import Comparison, compare
from pnka.compare.noise import FALSE_ALARM_RATE
from pnka.compare.settings import Settings
from pnka.errors import InputError
from pnka.formats.columns import Column, text_by_name
from pnka.formats.features import bytes_to_load, read_features
from pnka.formats.limits import USE_NPY
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.tables import read_table
from pnka.formats.tables.roles import matching
from pnka.measures.matrix import Matrix
from pnka.measures.memory import require_memory
from pnka.points.metadata import align_metadata
from pnka.points.pairing import Evidence, Pairing, pair_rows
from pnka.points.thumbnails import from_folder


@dataclass(frozen=True)
class _Points:
    """The points that every file has, in A's order."""

    matrices: list[Matrix]
    ids: list[str]
    annotations: dict[str, list[str]]
    compared: dict[str, str]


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
    Settings(kernel=kernel, bandwidth=bandwidth, false_alarm_rate=false_alarm_rate, neighbors=neighbors)
    paths = [a, b, *baselines]
    inputs = [*paths, metadata] if metadata else paths
    _require_room(inputs)
    points = _read_points(paths, metadata, reading or Reading())
    first, second, *seeds = points.matrices
    return compare(
        first,
        second,
        seeds,
        points.ids,
        points.annotations,
        kernel=kernel,
        bandwidth=bandwidth,
        false_alarm_rate=false_alarm_rate,
        group_by=group_by,
        standardize=standardize,
        neighbors=neighbors,
        aligned_cosine=aligned_cosine,
        thumbnails=from_folder(images, points.ids) if images else None,
        compared=points.compared,
        inputs=inputs,
    )


def _read_points(paths: list[Path], metadata: Path | None, reading: Reading) -> _Points:
    for_b = replace(reading, key=reading.key_b or reading.key, column=reading.column_b or reading.column)
    files = [read_features(path, **vars(for_b if number == 1 else reading)) for number, path in enumerate(paths)]
    table = read_table(metadata, header=True, as_text=True) if metadata and reading.id_column else []
    _require_names([*(file.names for file in files), [column.name for column in table]], reading)
    matrices = [Matrix.of(file.values, str(path)) for file, path in zip(files, paths, strict=True)]
    pairing = pair_rows(files, paths, reading.id_column)

    kept = pairing.rows[0].tolist()
    ids = [pairing.ids[0][row] for row in kept]
    others = [column for column in files[0].labels if column is not pairing.keys[0]]
    annotations = {name: [cells[row] for row in kept] for name, cells in text_by_name(others).items()}
    compared = {f"features of {side}": file.source for side, file in zip("AB", files, strict=False) if file.source}
    if pairing.present and pairing.evidence is Evidence.POSITION:
        compared["ids"] = pairing.titles
    compared["rows"] = str(pairing)
    if metadata:
        keys = _metadata_keys(pairing, others)
        notes = align_metadata(metadata, keys, reading.id_column, kept)
        annotations |= notes.text
        compared["metadata"] = f"{metadata}, {notes.pairing}"
        if notes.id_name and keys[0].is_index and keys[0].is_position:
            ids = annotations.pop(notes.id_name)
    aligned = [
        matrix if np.array_equal(rows, np.arange(len(matrix))) else matrix.select(rows)
        for matrix, rows in zip(matrices, pairing.rows, strict=True)
    ]
    return _Points(aligned, ids, annotations, compared)


def _metadata_keys(pairing: Pairing, others: list[Column]) -> list[Column]:
    """What names A's rows: the ids first, and then any other column of distinct values."""
    ids = pairing.present[0] if pairing.present else Column("", np.arange(pairing.lengths[0]), is_index=True)
    return [ids, *(column for column in others if column.could_be_ids and column.distinct_share == 1)]


def _require_names(names: list[list[str]], reading: Reading) -> None:
    """A column that the user names need not be in every file, but a name that is in none is a slip."""
    known = list(dict.fromkeys(name for columns in names for name in columns))
    single = (reading.column, reading.column_b, reading.id_column)
    missing = [name for name in single if name not in (None, NO_ID) and name not in known]
    patterns = (*reading.features, *reading.exclude)
    missing += [pattern for pattern in patterns if not any(matching(columns, pattern) for columns in names)]
    if missing:
        present = f"Their first columns are: {', '.join(map(repr, known[:8]))}" if known else "They are plain arrays."
        raise InputError(f"The files have no column {missing[0]!r}. {present}")


def _require_room(paths: list[Path]) -> None:
    needed = [bytes_to_load(path) for path in paths]
    loaded = ", ".join(str(path) for path, size in zip(paths, needed, strict=True) if size)
    require_memory(sum(needed), torch.device("cpu"), f"Reading {loaded}", USE_NPY)
