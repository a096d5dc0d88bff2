"""The artifact store: finished work by key. docs/formats.md describes the layout."""

import hashlib
import json
import logging
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from pnka.errors import InputError, require
from pnka.saving import file_digest, write_atomically

FORMAT = 1
RECORD = "artifact.json"

log = logging.getLogger(__name__)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class DamagedArtifact(Exception):
    pass


@dataclass(frozen=True)
class Artifact:
    folder: Path
    record: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Artifact":
        """Read the record and check it; `verify` checks the files."""
        try:
            record = json.loads((folder / RECORD).read_bytes())
            intact = record.pop("seal") == digest(record) and record["key"] == folder.name
        except (FileNotFoundError, ValueError, KeyError, AttributeError, TypeError):
            intact = False
        if not intact:
            raise DamagedArtifact(f"{RECORD} is missing or altered")
        require(
            record["format"] <= FORMAT, f"{folder} was written by a newer pnka (format {record['format']}). Upgrade."
        )
        return cls(folder, record)

    def verify(self) -> "Artifact":
        for name, expected in self.record["files"].items():
            if not (self / name).is_file() or file_digest(self / name) != expected:
                raise DamagedArtifact(f"{name} is missing or altered")
        return self

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    @property
    def checksum(self) -> str:
        return digest(self.record["files"])

    def json(self, name: str) -> Any:
        return json.loads((self / f"{name}.json").read_bytes())

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self / f"{name}.parquet")

    def table_names(self) -> list[str]:
        return [name.removesuffix(".parquet") for name in self.record["files"] if name.endswith(".parquet")]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: self.table(name) for name in self.table_names()}


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def under(cls, output_dir: str | Path) -> "Store":
        return cls(Path(output_dir).absolute() / "store")

    def folder(self, key: str) -> Path:
        return self.root / "artifacts" / key

    def work_folder(self, key: str) -> Path:
        return self.root / "work" / key

    def checkpoints(self, key: str) -> Path:
        return self.work_folder(key) / "checkpoint"

    def stored_keys(self, area: str = "artifacts") -> list[str]:
        return sorted(path.name for path in self.root.glob(f"{area}/*") if path.is_dir())

    def find(self, key: str, quiet: bool = False) -> Artifact | None:
        """The artifact, if it is there and every byte of it is as it was written."""
        if not self.folder(key).exists():
            return None
        try:
            return Artifact.open(self.folder(key)).verify()
        except DamagedArtifact as damage:
            if not quiet:
                log.warning("%s is damaged (%s) and must be computed again.", self.folder(key), damage)
            return None

    def build(self, key: str, write: Callable[[Path, Path], dict[str, Any]]) -> bool:
        """Make the artifact unless another process has; return whether this one did.

        `write(folder, checkpoints)` fills the folder and returns the record's fields. `checkpoints` outlives a crash.
        """
        with self.locked(key):
            if self.find(key, quiet=True):
                return False
            work = self.work_folder(key)
            building = work / "building"
            self._discard(building)
            building.mkdir(parents=True)
            try:
                record = write(building, self.checkpoints(key))
                files = {path.name: file_digest(path) for path in sorted(building.iterdir())}
                record |= {"format": FORMAT, "key": key, "files": files}
                write_atomically(building / RECORD, json.dumps(record | {"seal": digest(record)}, indent=1))
                self._discard(self.folder(key))
                self.folder(key).parent.mkdir(exist_ok=True)
                building.rename(self.folder(key))
            finally:
                shutil.rmtree(building, ignore_errors=True)
                with suppress(OSError):
                    work.rmdir()  # stays if it holds a checkpoint
            self._discard(work)
            return True

    @contextmanager
    def locked(self, key: str, wait: bool = True) -> Iterator[None]:
        """The kernel drops a dead holder's lock. Without `wait`, a held lock raises TimeoutError."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        # A marker file in place of flock would outlive a holder that was killed on another node.
        lock = filelock.FileLock(self.root / "locks" / key, blocking=wait, fallback_to_soft=False)
        try:
            lock.acquire()
        except TimeoutError:
            raise
        except (OSError, NotImplementedError) as error:
            raise InputError(
                f"Cannot lock {lock.lock_file} ({error}). The store needs a writable file system with flock."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self, key: str) -> bool:
        try:
            with self.locked(key, wait=False):
                return False
        except TimeoutError:
            return True

    def remove(self, key: str) -> None:
        with self.locked(key, wait=False):
            self._discard(self.folder(key))
            self._discard(self.work_folder(key))

    def _discard(self, folder: Path) -> None:
        """Renamed first, so that no half-deleted folder is ever found under its name."""
        if folder.exists():
            trash = self.root / "work" / f"trash-{uuid.uuid4().hex}"
            trash.parent.mkdir(exist_ok=True)
            shutil.rmtree(folder.rename(trash), ignore_errors=True)

    def mark_used(self, key: str) -> None:
        with suppress(OSError):  # a colleague's store may be read-only
            (self.folder(key) / RECORD).touch()

    def last_used(self, key: str) -> float:
        paths = [self.folder(key), self.folder(key) / RECORD, self.work_folder(key), *self.work_folder(key).glob("*")]
        return max((path.stat().st_mtime for path in paths if path.exists()), default=0)

    def recall(self, source: str) -> str | None:
        """The checksum that a downloadable source had when it was last seen."""
        path = self.root / "sources" / source
        return path.read_text(errors="replace") if path.exists() else None

    def remember(self, source: str, checksum: str) -> None:
        if self.recall(source) != checksum:
            write_atomically(self.root / "sources" / source, checksum)
