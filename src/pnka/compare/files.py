"""Compare features in files, joining their rows by id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

import numpy as np

from pnka.compare.comparison import compare
from pnka.compare.result import Comparison
from pnka.compare.scoring import Scoring
from pnka.errors import InputError, noted_warnings
from pnka.formats.columns import without
from pnka.formats.files import read_features, read_table
from pnka.formats.format import format_of
from pnka.formats.limits import USE_NPY
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.tables.roles import matching
from pnka.measures.matrix import Matrix
from pnka.measures.memory import CPU, require_memory
from pnka.points.pairing import Evidence, pair_rows
from pnka.points.points import Points
from pnka.points.thumbnails import from_folder


def compare_files(
    *paths: Path,
    baselines: Sequence[Path] = (),
    metadata: Path | None = None,
    images: Path | None = None,
    reading: Reading | None = None,
    scoring: Scoring | None = None,
) -> Comparison:
    """What `pnka compare` does. The points are those that every file has, in A's order."""
    with noted_warnings() as noted:
        _require_room([*paths, *baselines, *filter(None, [metadata])])
        matrices, points = _read_points([*paths, *baselines], len(paths), metadata, reading or Reading())
        points = replace(points, pictures=from_folder(images, points.ids) if images else None)
    models, seeds = matrices[: len(paths)], matrices[len(paths) :]
    return compare(models, points.noting(cautions=noted), scoring or Scoring(), seeds)


def _read_points(
    paths: list[Path], models: int, metadata: Path | None, reading: Reading
) -> tuple[list[Matrix], Points]:
    """The first `models` of the paths are compared, and the rest are baselines."""
    for_b = replace(reading, key=reading.key_b or reading.key, column=reading.column_b or reading.column)
    files = [read_features(path, **vars(for_b if number == 1 else reading)) for number, path in enumerate(paths)]
    table = []
    if metadata and reading.id_column:
        table = read_table(metadata, header=True, encoding=reading.encoding)
    _require_names([*(file.names for file in files), [column.name for column in table]], reading)
    matrices = [Matrix.of(file.values, str(path)) for file, path in zip(files, paths, strict=True)]
    titles = [f"{path}{file.guess}" for file, path in zip(files, paths, strict=True)]
    pairing = pair_rows(files, titles, reading.id_column)

    facts = {
        f"features of {side}": file.source
        for side, file in zip(ascii_uppercase, files[:models], strict=False)
        if file.source
    }
    if guessed := [title for title, file in zip(titles, files, strict=True) if file.guess]:
        facts["encoding"] = "; ".join(guessed)
    if pairing.present and pairing.evidence is Evidence.POSITION:
        facts["ids"] = pairing.titles
    ids = pairing.present[:1]
    points = Points.of(ids, ids[0].is_index and ids[0].is_position) if ids else Points.numbered(pairing.lengths[0])
    points = points.with_file_columns(without(files[0].labels, pairing.keys[:1])).select(pairing.rows[0])
    points = replace(points, missing=pairing.missing).noting(facts | {"rows": str(pairing)}, files=paths)
    aligned = [
        matrix if np.array_equal(rows, np.arange(len(matrix))) else matrix.select(rows)
        for matrix, rows in zip(matrices, pairing.rows, strict=True)
    ]
    return aligned, points.described_by(metadata, reading.id_column, reading.encoding)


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
    needed = [format_of(path).memory * path.stat().st_size for path in paths]
    loaded = ", ".join(str(path) for path, size in zip(paths, needed, strict=True) if size)
    require_memory(sum(needed), CPU, f"Reading {loaded}", USE_NPY)
