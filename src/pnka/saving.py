"""Checksums, and writes that a crash cannot leave half done."""

import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pnka.errors import InputError, require

RECORD = ".pnka-files.json"  # the checksum of each file that `write_together` last wrote into a folder
# How our files begin, for results that were copied without their record.
_OUR_OPENINGS = {
    "scores.csv": re.compile(rb'"?id"?,"?pnka"?[,\n]'),
    "report.html": re.compile(rb"<!doctype html>.*<title>PNKA: ", re.DOTALL),
}
# Each kind of result: the file that tells it, and how that begins. A run's manifest has any other profile.
_KINDS = {
    "sweep": {"sweep.csv": rb'"?job"?,.*status', "*/job.json": rb'\{"overrides": '},
    "study": {"manifest.json": rb'\{\s*"format": \d+,\s*"profile": "study"'},
    "comparison": {"scores.csv": _OUR_OPENINGS["scores.csv"].pattern},
    "run": {"manifest.json": rb'\{\s*"format": \d+,\s*"profile": '},
}


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def write_atomically(path: Path, content: bytes | str) -> None:
    """Leave `path` with either its old content or all of the new."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        _write(partial, content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_together(folder: str | Path, files: Mapping[str, bytes | str], inputs: Iterable[str | Path] = ()) -> None:
    """Replace the results in `folder`, so that an error or an interruption leaves all the old ones or all the new.

    Earlier results that `files` has no successor for are removed. Other files are left alone.

    Args:
        folder: Made if it does not exist.
        files: The content of each file, by its path relative to `folder`.
        inputs: The files that the results were computed from.

    Raises:
        InputError: The folder holds results of another kind, or a name is taken by an input or by a file that is not
            as we wrote it. Nothing is written.
    """
    folder, inputs = Path(folder), [Path(path) for path in inputs]
    require_replaceable(folder, files, inputs)
    record = _record(folder)
    earlier = {*files, *(record or _OUR_OPENINGS)}
    old = [name for name in earlier if _is_ours(folder / name, record.get(name))]
    old = [name for name in old if not _is_among(folder / name, inputs)]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
        staged, retired = Path(scratch, "new"), Path(scratch, "old")
        for name, content in files.items():
            _write(staged / name, content)
        _write(staged / RECORD, json.dumps({name: file_digest(staged / name) for name in files}, indent=1))
        # Every old file leaves before a new one arrives, so not even a killed process can mix the two.
        leaving = [(folder / name, retired / name) for name in (*old, RECORD) if (folder / name).exists()]
        _move_all_or_none([*leaving, *((staged / name, folder / name) for name in (RECORD, *files))])
    for emptied in sorted({parent for name in old for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / emptied).rmdir()


def require_replaceable(folder: str | Path, names: Iterable[str], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse what `write_together` would refuse, so that a caller can learn it before long work."""
    folder, names, sources = Path(folder), list(names), [Path(path) for path in inputs]
    if kind := _kind_of(names):
        require_own_kind(folder, kind)
    record = _record(folder)
    for name in names:
        path = folder / name
        nearest = next(place for place in path.absolute().parents if place.exists())
        require(nearest.is_dir(), f"Cannot write to {folder}: {nearest} is a file, not a folder")
        require(not _is_among(path, sources), f"Saving would overwrite the input {path}. Choose another folder.")
        if os.path.lexists(path) and not _is_ours(path, record.get(name)):
            fault = "has been changed since pnka wrote it" if name in record else "was not written by pnka"
            raise InputError(f"Saving would overwrite {path}, which {fault}. Move it, or choose another folder.")


def require_own_kind(folder: Path, kind: str) -> None:
    """Results replace only results of their own kind: a "comparison", a "study", a "run" or a "sweep"."""
    # The record goes first: a run opens its log before it can ask.
    held = _kind_of(_record(folder)) or next((own for own in _KINDS if _shows(folder, own)), kind)
    require(held == kind, f"{folder} holds a {held}, which a {kind} does not replace. Choose another folder.")


def _kind_of(names: Collection[str]) -> str | None:
    return next((kind for kind, signs in _KINDS.items() if any(name in names for name in signs)), None)


def _shows(folder: Path, kind: str) -> bool:
    found = ((path, opening) for name, opening in _KINDS[kind].items() for path in folder.glob(name))
    return any(path.is_file() and re.match(opening, _opening(path)) for path, opening in found)


def _write(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        # A file name that is not UTF-8 reaches Python as text that cannot be encoded.
        stream.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        stream.flush()
        os.fsync(stream.fileno())


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise


def _is_among(path: Path, others: list[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def _record(folder: Path) -> dict[str, str]:
    try:
        record = dict(json.loads((folder / RECORD).read_bytes()))
        return {name: record[name] for name in record if folder.resolve() in (folder / name).resolve().parents}
    except (OSError, ValueError, TypeError):
        return {}


def _is_ours(path: Path, recorded_digest: str | None) -> bool:
    if not path.is_file():
        return False
    if recorded_digest:
        return file_digest(path) == recorded_digest
    return path.name in _OUR_OPENINGS and _OUR_OPENINGS[path.name].match(_opening(path)) is not None


def _opening(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4096)
