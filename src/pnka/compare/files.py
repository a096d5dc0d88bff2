"""Compare features in files, joining their rows by id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pnka.compare.comparison import compare
from pnka.compare.result import Comparison, ManyComparison
from pnka.compare.scoring import Scoring
from pnka.compare.sides import side_by_side
from pnka.errors import InputError, noted_warnings
from pnka.formats.cells import encodable
from pnka.formats.files import memory_to_read, read_features, read_table
from pnka.formats.format import NamedRows
from pnka.formats.limits import USE_NPY
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.roles import matching, spelled_as_in
from pnka.measures.matrix import Matrix
from pnka.measures.memory import CPU, require_memory
from pnka.points.lookup import Evidence
from pnka.points.pairing import Pairing, pair_rows
from pnka.points.thumbnails import from_folder


def compare_files(
    *paths: Path,
    baselines: Sequence[Path] = (),
    metadata: Path | None = None,
    images: Path | None = None,
    reading: Reading | None = None,
    scoring: Scoring | None = None,
    against: str | None = None,
) -> Comparison | ManyComparison:
    """What `pnka compare` does. The points are those that every file has, in A's order."""
    reading, scoring = reading or Reading(), scoring or Scoring()
    # Baselines are other seeds of A, and are read as A is.
    as_b = replace(reading, key=reading.key_b or reading.key, column=reading.column_b or reading.column)
    readings = [reading, *[as_b] * (len(paths) - 1), *[reading] * len(baselines)]
    all_paths = [*paths, *baselines]
    _require_room(all_paths, readings, metadata)

    with noted_warnings() as noted:
        files = [read_features(path, **vars(own)) for path, own in zip(all_paths, readings, strict=True)]
        _require_names(files, metadata, reading)
        matrices = [Matrix.of(file.values, encodable(str(path))) for file, path in zip(files, all_paths, strict=True)]
        titles = [f"{path}{file.guess}" for file, path in zip(files, all_paths, strict=True)]
        pairing = pair_rows(files, titles, reading.id_column)
        points = pairing.points(files[0]).noting(_facts(files, titles, len(paths), pairing), files=all_paths)
        points = pairing.described(points, metadata, reading.id_column, reading.encoding)
        if images:
            points = replace(points, pictures=from_folder(images, points.ids))

    matrices = pairing.aligned(matrices)
    models, seeds = matrices[: len(paths)], matrices[len(paths) :]
    scoring = replace(scoring, unit=scoring.unit or files[0].unit)
    return compare(models, points.noting(cautions=noted), scoring, seeds, against=against)


def _facts(files: list[NamedRows], titles: list[str], models: int, pairing: Pairing) -> dict[str, str]:
    """How the files were made and read. The first `models` of them are compared, and the rest are baselines."""
    facts = side_by_side(*(file.made for file in files[:models]))
    for place, file in enumerate(files[:models]):
        if file.source:
            facts[f"features of {chr(ord('A') + place)}"] = file.source
    if guessed := [title for title, file in zip(titles, files, strict=True) if file.guess]:
        facts["encoding"] = "; ".join(guessed)
    if pairing.present and pairing.evidence is Evidence.POSITION:
        facts["ids"] = pairing.titles
    return facts | {"rows": str(pairing)}


def _require_names(files: list[NamedRows], metadata: Path | None, reading: Reading) -> None:
    """A column that the user names need not be in every file, but a name that is in none is a slip."""
    names = [file.names for file in files]
    if metadata and reading.id_column:
        names.append([column.name for column in read_table(metadata, header=True, encoding=reading.encoding)])
    known = list(dict.fromkeys(name for columns in names for name in columns))
    single = (reading.column, reading.column_b, reading.id_column)
    missing = [name for name in single if name and name != NO_ID and spelled_as_in(known, name) not in known]
    patterns = (*reading.features, *reading.exclude)
    missing += [pattern for pattern in patterns if not any(matching(columns, pattern) for columns in names)]
    if missing:
        present = f"Their first columns are: {', '.join(map(repr, known[:8]))}" if known else "They are plain arrays."
        raise InputError(f"The files have no column {missing[0]!r}. {present}")


def _require_room(paths: list[Path], readings: list[Reading], metadata: Path | None) -> None:
    needed = [(path, memory_to_read(path, own.key)) for path, own in zip(paths, readings, strict=True)]
    if metadata:
        needed.append((metadata, memory_to_read(metadata)))
    loaded = ", ".join(str(path) for path, size in needed if size)
    require_memory(sum(size for _, size in needed), CPU, f"Reading {loaded}", USE_NPY)
