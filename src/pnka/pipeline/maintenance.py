"""`pnka store`: list, verify and prune the artifacts."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pnka.engine.store import Artifact, DamagedArtifact, Store, digest
from pnka.errors import InputError, require
from pnka.pipeline.manifest import MANIFEST, manifest_in
from pnka.saving import RECORD, Record, file_digest, write_atomically

PUBLISHED = "published"  # within a store: a file for each folder of results, which holds its path
_CHECKSUM = re.compile("[0-9a-f]{64}")


def open_store(output_dir: Path) -> Store:
    store = Store.under(output_dir)
    require(store.root.is_dir(), f"There is no store in {output_dir}. Give the output_dir of a run with --output-dir.")
    return store


def list_artifacts(store: Store, step: str | None) -> int:
    rows = []
    for key in store.stored_keys():
        try:
            record = Artifact.open(store.folder(key)).record
            rows.append((record["step"], record["label"], key, " ".join(_flattened(record["settings"]))))
        except DamagedArtifact:
            rows.append(("damaged", "", key, ""))
    rows += [("unfinished", "", key, "") for key in store.stored_keys("work")]
    rows = sorted(row for row in rows if step in (None, row[0]))
    for name, label, key, settings in rows:
        print(f"{key}  {_size(store, key) / 1e6:8.1f} MB  {name} {label}  {settings}".rstrip())
    print(f"{len(rows)} artifacts, {sum(_size(store, row[2]) for row in rows) / 1e6:,.1f} MB")
    return 0


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """As key=value, without the inputs' checksums."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not _CHECKSUM.search(str(value)):
            yield f"{prefix}{name}={value}"


def verify(store: Store) -> int:
    keys, damaged = store.stored_keys(), 0
    for key in keys:
        try:
            Artifact.open(store.folder(key)).verify()
        except DamagedArtifact as damage:
            print(f"{key}  damaged: {damage}")
            damaged += 1
    print(f"{len(keys) - damaged} artifacts intact, {damaged} damaged")
    if damaged:
        print("A run that needs them computes them again.")
    return int(damaged > 0)


def prune(store: Store, days: float, delete: bool) -> int:
    """Unused means that no published file rests on it, and that no run has needed it for `days` days."""
    require(days >= 0, f"--days must be at least 0, not {days}")
    listed, cutoff = _keys_in_use(store), time.time() - 86400 * days
    candidates = dict.fromkeys(store.stored_keys() + store.stored_keys("work"))
    count = size = 0
    for key in candidates:
        if key in listed or store.last_used(key) >= cutoff or store.is_locked(key):
            continue
        own_size = _size(store, key)
        print(f"{key}  {own_size / 1e6:8.1f} MB  {_title(store, key)}")
        if delete:
            store.remove(key)
        count, size = count + 1, size + own_size
    outcome = "removed" if delete else "would be removed. Pass --delete to remove them"
    print(f"{count} unused artifacts ({size / 1e6:,.1f} MB) {outcome}.")
    return 0


def note_published(store: Store, folder: Path) -> None:
    """Results may lie anywhere, so the store keeps their places for `prune`."""
    place = os.fsencode(folder.resolve())
    with suppress(OSError):  # a colleague's store may be read-only
        write_atomically(store.root / PUBLISHED / digest(place.hex()), place)


def drawn_checksums(store: Store) -> set[str]:
    """Those of all the files of the figures and tables in the store."""
    drawn = (artifact for artifact in _intact_records(store) if artifact.record["step"] in ("figure", "table"))
    return {checksum for artifact in drawn for checksum in artifact.record["files"].values()}


def _intact_records(store: Store) -> Iterator[Artifact]:
    for key in store.stored_keys():
        with suppress(DamagedArtifact):
            yield Artifact.open(store.folder(key))


def _keys_in_use(store: Store) -> set[str]:
    """What a manifest lists, what a published file was copied from, and all that those were computed from."""
    keys, published = set(), set()
    for folder in _result_folders(store):
        keys |= _keys_in_manifest(folder)
        published |= set(Record.of(folder).results.values())
        if not (folder / RECORD).exists():  # version 0.1 kept none for a run
            drawn = [*folder.glob("figures/*"), *folder.glob("tables/*")]
            published |= {file_digest(path) for path in drawn if path.is_file()}

    artifacts = list(_intact_records(store))
    by_checksum: dict[str, list[Artifact]] = {}
    for artifact in artifacts:
        by_checksum.setdefault(artifact.checksum, []).append(artifact)
    pending = [artifact for artifact in artifacts if published.intersection(artifact.record["files"].values())]
    while pending:
        artifact = pending.pop()
        keys.add(artifact.record["key"])
        for checksum in _CHECKSUM.findall(json.dumps(artifact.record["settings"])):  # those of its inputs
            pending += by_checksum.pop(checksum, [])
    return keys


def _result_folders(store: Store) -> Iterator[Path]:
    """Every folder under the output folder, also behind links, and those elsewhere that the store was told of."""
    seen = {store.root.resolve()}
    for folder, subfolders, _ in os.walk(store.root.parent, followlinks=True):
        place = Path(folder).resolve()
        if place in seen:
            subfolders.clear()
        else:
            seen.add(place)
            yield place
    for note in store.root.glob(f"{PUBLISHED}/*"):
        place = Path(os.fsdecode(note.read_bytes()))
        jobs = {(place / name).parent for name in Record.of(place).results if Path(name).name == MANIFEST}
        yield from {place, place / "incomplete", *jobs} - seen


def _keys_in_manifest(folder: Path) -> set[str]:
    if manifest := manifest_in(folder):
        return {stage["key"] for stage in manifest["stages"]}
    path = folder / MANIFEST
    try:
        if path.exists():
            json.loads(path.read_bytes())  # another program's manifest uses nothing
    except ValueError:
        raise InputError(f"{path} is unreadable, so what it uses is unknown. Rerun or remove it first.") from None
    return set()


def _title(store: Store, key: str) -> str:
    try:
        return "{step} {label}".format(**Artifact.open(store.folder(key)).record)
    except DamagedArtifact:
        return "damaged" if store.folder(key).exists() else "unfinished"


def _size(store: Store, key: str) -> int:
    paths = [*store.folder(key).rglob("*"), *store.work_folder(key).rglob("*")]
    return sum(path.stat().st_size for path in paths if path.is_file())
