"""The one rule for writing results: replace or delete only what the folder's record lists, and only if it is unchanged.

A save that fails or is interrupted leaves all the old results or all the new. One that is killed outright may leave
some of them aside in a hidden folder, and the next use of the folder puts those back.
"""

import hashlib
import json
import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from pnka.errors import InputError, require

Kind = Literal["comparison", "study", "run", "sweep"]
Contents = Mapping[str, bytes | str]  # by path within a folder

RECORD = ".pnka-files.json"
_SCRATCH, _LOCK = ".saving-", ".pnka-saving.lock"
_SECONDS_TO_WAIT = 60  # for another save, which takes a few at most


@dataclass(frozen=True)
class Record:
    """What pnka wrote into a folder, with the checksum of each file.

    Attributes:
        kind: Of the results.
        results: The files that belong together, and that the next results replace.
        single_files: Those that were written on their own, and that other saves leave alone.
    """

    kind: Kind | None = None
    results: dict[str, str] = field(default_factory=dict)
    single_files: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path) -> "Record":
        """A record that is missing or unreadable lists nothing."""
        try:
            stored = json.loads((folder / RECORD).read_bytes())
            if "results" not in stored:  # version 0.1 kept only the checksums
                kind = "sweep" if "sweep.csv" in stored else "study" if "manifest.json" in stored else "comparison"
                stored = {"kind": kind, "results": stored, "single_files": {}}
            return cls(stored["kind"], _within_folder(stored["results"]), _within_folder(stored["single_files"]))
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return cls()

    def text(self) -> str:
        return json.dumps(asdict(self), indent=1)


def _within_folder(checksums: dict[str, str]) -> dict[str, str]:
    return {name: own for name, own in checksums.items() if not Path(name).anchor and ".." not in Path(name).parts}


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def content_digest(content: bytes | str) -> str:
    """The checksum that a file with this content will have."""
    return hashlib.sha256(_encoded(content)).hexdigest()


def write_atomically(path: Path, content: bytes | str) -> None:
    """Leave `path` with either its old content or all of the new. This asks no record, so it is for pnka's own data."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        _write(partial, content, succeeding=path)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_replaceable(
    folder: str | Path, names: Iterable[str], inputs: Iterable[str | Path] = (), kind: Kind = "comparison"
) -> None:
    """Refuse what `write_together` would refuse, so that a caller can learn it before long work."""
    folder = Path(folder)
    _require_writable(folder)
    if folder.exists():
        with _opened(folder) as record:
            _require_kind(folder, record, kind)
            _require_ours(folder, names, record.results, inputs)


def write_together(
    folder: str | Path,
    files: Contents,
    inputs: Collection[str | Path] = (),
    kind: Kind = "comparison",
    remove: Collection[str] | None = None,
) -> None:
    """Replace the results in `folder`. A file that is replaced passes its permissions on.

    Args:
        folder: Made if it does not exist.
        files: The content of each file, by its path relative to `folder`.
        inputs: The files that the results were computed from.
        kind: Results replace only results of their own kind.
        remove: The earlier results that go even without a successor. By default, all of them. Edited ones stay.

    Raises:
        InputError: The folder holds results of another kind, or a name is taken by an input or by a file that is not
            as pnka wrote it. Nothing is written.
    """
    folder = Path(folder)
    _require_writable(folder)
    with _opened(folder) as record:
        _require_kind(folder, record, kind)
        _require_ours(folder, files, record.results, inputs)
        outdated = [name for name in record.results if remove is None or name in remove or name in files]
        leaving = [name for name in outdated if is_unchanged(folder / name, record.results[name])]
        leaving = [name for name in leaving if not _is_among(folder / name, inputs)]
        staying = {name: checksum for name, checksum in record.results.items() if name not in outdated}
        _exchange(folder, leaving, files, replace(record, kind=kind, results=staying | _checksums(files)))


def require_file_replaceable(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse what `write_file` would refuse, so that a caller can learn it before long work."""
    _require_writable(path.parent)
    if path.parent.exists():
        with _opened(path.parent) as record:
            _require_ours(path.parent, [path.name], record.single_files, inputs)


def write_file(path: Path, content: bytes | str, inputs: Iterable[str | Path] = ()) -> None:
    """Save one file by the rule of `write_together`, and leave all else in its folder alone."""
    folder, files = path.parent, {path.name: content}
    _require_writable(folder)
    with _opened(folder) as record:
        _require_ours(folder, files, record.single_files, inputs)
        leaving = [path.name] if path.exists() else []
        _exchange(folder, leaving, files, replace(record, single_files=record.single_files | _checksums(files)))


def adopt(folder: Path, names: Iterable[str], kind: Kind) -> None:
    """Add files to the record as they are now. The caller has other proof that pnka wrote them."""
    with _opened(folder) as record:
        _require_kind(folder, record, kind)
        adopted = {name: file_digest(folder / name) for name in names}
        write_atomically(folder / RECORD, replace(record, kind=kind, results=record.results | adopted).text())


def is_unchanged(path: Path, checksum: str | None) -> bool:
    return checksum is not None and path.is_file() and not path.is_symlink() and file_digest(path) == checksum


@contextmanager
def locked(path: Path, seconds: float, busy: str) -> Iterator[None]:
    """Hold a lock file, which a killed process releases too. After waiting `seconds`, refuse with the words `busy`."""
    import filelock  # slow to import, and the commands' help needs this module

    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=seconds)
    except filelock.Timeout:
        raise InputError(busy) from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()  # while it is held: a process that waits for it then makes a new one
        lock.release()


def _require_writable(folder: Path) -> None:
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(place))
    require(nearest.is_dir(), f"Cannot write to {folder}: {nearest} is a file, not a folder")
    require(os.access(nearest, os.W_OK), f"Cannot write to {folder}: there is no permission to change {nearest}")


def _require_kind(folder: Path, record: Record, kind: Kind) -> None:
    holds_results = any((folder / name).exists() for name in record.results)
    require(
        record.kind == kind or not holds_results,
        f"{folder} holds a {record.kind}, which a {kind} does not replace. Choose another folder.",
    )


def _require_ours(folder: Path, names: Iterable[str], checksums: dict[str, str], inputs: Iterable[str | Path]) -> None:
    inputs = list(inputs)
    for name in names:
        path = folder / name
        _require_writable(path.parent)
        require(not _is_among(path, inputs), f"Saving would overwrite the input {path}. Choose another folder.")
        if os.path.lexists(path) and not is_unchanged(path, checksums.get(name)):
            if name in checksums:
                fault = "has been changed since pnka wrote it"
            else:
                fault = f"was not written by pnka, as far as {RECORD} shows"
            raise InputError(f"Saving would overwrite {path}, which {fault}. Move it, or choose another folder.")


def _is_among(path: Path, others: Iterable[str | Path]) -> bool:
    return path.exists() and any(Path(other).exists() and path.samefile(other) for other in others)


@contextmanager
def _opened(folder: Path) -> Iterator[Record]:
    """The folder's record, while no other process saves there and no signal can end this one halfway."""
    busy = f"Another process has been saving into {folder} for too long. Wait for it, or choose another folder."
    folder.mkdir(parents=True, exist_ok=True)
    with _signals_put_off(), locked(folder / _LOCK, _SECONDS_TO_WAIT, busy):
        for scratch in folder.glob(f"{_SCRATCH}*/"):
            if {path.name for path in scratch.iterdir()} <= {"old", "new"}:
                _recover(folder, scratch)
        yield Record.of(folder)


@contextmanager
def _signals_put_off() -> Iterator[None]:
    """A request to stop takes effect when the block ends. Python lets only the main thread arrange that."""
    is_main = threading.current_thread() is threading.main_thread()
    requests = [number for number in signal.Signals if is_main and number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    handlers = {number: handler for number in requests if (handler := signal.getsignal(number)) is not None}
    received = []
    for number in handlers:
        signal.signal(number, lambda caught, frame: received.append(caught))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in received:
            signal.raise_signal(caught)


def _exchange(folder: Path, leaving: list[str], files: Contents, record: Record) -> None:
    """Every old file leaves before a new one arrives, so not even a killed process can mix the two."""
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
        old, new = Path(scratch, "old"), Path(scratch, "new")
        is_listing = record.results or record.single_files
        arriving = {RECORD: record.text(), **files} if is_listing else {}
        for name, content in arriving.items():
            _write(new / name, content, succeeding=folder / name)
        departures = [(folder / name, old / name) for name in (*leaving, RECORD) if (folder / name).exists()]
        arrivals = [(new / name, folder / name) for name in arriving]
        _move_all_or_none(departures + arrivals)
    subfolders = {parent for name in leaving for parent in Path(name).parents[:-1]}
    for subfolder in sorted(subfolders, reverse=True):
        with suppress(OSError):  # it is not empty
            (folder / subfolder).rmdir()


def _recover(folder: Path, scratch: Path) -> None:
    """Complete the results that the record lists from what a killed save left aside, and clear the rest."""
    if (scratch / "old" / RECORD).exists() and not (folder / RECORD).exists():
        _move(scratch / "old" / RECORD, folder / RECORD)
    record = Record.of(folder)
    for name, checksum in (record.results | record.single_files).items():
        for aside in (scratch / "old" / name, scratch / "new" / name):
            if not os.path.lexists(folder / name) and is_unchanged(aside, checksum):
                _move(aside, folder / name)
    shutil.rmtree(scratch)


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            _move(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _write(path: Path, content: bytes | str, succeeding: Path) -> None:
    """Write a file that will take the place of `succeeding`, and that only the same people can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        with suppress(OSError, AttributeError):  # there is no such file, or no groups, or we are not in its group
            os.chown(path, -1, succeeding.stat().st_gid)
        with suppress(OSError):  # there is no such file, or its file system has no modes
            shutil.copymode(succeeding, path)
        stream.write(_encoded(content))
        stream.flush()
        os.fsync(stream.fileno())


def _checksums(files: Contents) -> dict[str, str]:
    return {name: content_digest(content) for name, content in files.items()}


def _encoded(content: bytes | str) -> bytes:
    # A file name that is not UTF-8 reaches Python as text that cannot be encoded.
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content
