"""`pnka store`: list, verify and prune the artifacts."""

import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pnka.engine.store import Artifact, DamagedArtifact, Store
from pnka.errors import InputError, require
from pnka.pipeline.manifest import MANIFEST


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
        elif not re.search("[0-9a-f]{64}", str(value)):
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
    """Unused means: in no manifest under the output folder, and not needed by any run for `days` days."""
    require(days >= 0, f"--days must be at least 0, not {days}")
    listed, cutoff = _keys_in_manifests(store.root.parent), time.time() - 86400 * days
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


def _keys_in_manifests(output_dir: Path) -> set[str]:
    keys = set()
    for path in output_dir.rglob(MANIFEST):
        try:
            keys |= {stage["key"] for stage in json.loads(path.read_bytes())["stages"]}
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is unreadable, so what it uses is unknown. Rerun or remove it first.") from None
    return keys


def _title(store: Store, key: str) -> str:
    try:
        return "{step} {label}".format(**Artifact.open(store.folder(key)).record)
    except DamagedArtifact:
        return "damaged" if store.folder(key).exists() else "unfinished"


def _size(store: Store, key: str) -> int:
    paths = [*store.folder(key).rglob("*"), *store.work_folder(key).rglob("*")]
    return sum(path.stat().st_size for path in paths if path.is_file())
